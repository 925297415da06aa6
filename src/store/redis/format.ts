import { POLICY_VERSION } from '../../warmth/policy/counters.ts';

/** Raise it when the layout below changes, or when a stored record of the old shape would be misread. */
const FORMAT_VERSION = 1;

/**
 * Starts every key, and names the channel of signals.
 *
 *     r:SCOPE:KEY    a record        c:CREDENTIAL   the scope that a credential's fingerprint is tied to
 *     t:SCOPE:KEY    a tally         m:REPLICA      that replica's mark: how far Redis has taken its writes
 */
export const PREFIX: string = `cachelatch:${FORMAT_VERSION}.${POLICY_VERSION}:`;

export const markKey = (replica: string): string => `${PREFIX}m:${replica}`;

/** Starts the value of every record and tally. A tally's counters follow it, as MessagePack. */
export const VERSION_BYTES: Buffer = Buffer.of(FORMAT_VERSION, POLICY_VERSION);

/** Offsets in a record's header: all that the script needs to know. Its links follow as text, then its body. */
export const AT = { flags: 2, stamp: 3, expires: 11, linksLength: 19, nonce: 23, links: 27 } as const;
export const CLAIMABLE = 1;
export const SEALED = 2;
