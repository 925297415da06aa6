/** The API's limit on a Messages request, before and after decompression. */
export const MAX_BODY_BYTES: number = 128 * 2 ** 20;
