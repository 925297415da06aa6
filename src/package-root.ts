/** The installed package's folder, from which config/ and package.json are read. */
export const PACKAGE_ROOT: URL = new URL('../', import.meta.url);
