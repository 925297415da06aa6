import { open } from 'node:fs/promises';
import type { Writable } from 'node:stream';
import { fileError } from '../file-errors.ts';
import { LINE_START } from './format.ts';

const OWNER_ONLY = 0o600;
const PEEK_BYTES = 64;

/** Opens a capture to add to it, and refuses any other file. */
export async function openCaptureFile(path: string): Promise<Writable> {
  const file = await open(path, 'a+', OWNER_ONLY).catch((error: unknown) => {
    throw fileError('write the capture', path, error);
  });
  try {
    const stats = await file.stat();
    if (stats.isFile() && stats.size > 0) {
      const { buffer, bytesRead } = await file.read(Buffer.alloc(PEEK_BYTES), 0, PEEK_BYTES, 0);
      const opening = buffer.toString('utf8', 0, bytesRead).trimStart().slice(0, LINE_START.length);
      if (!LINE_START.startsWith(opening)) throw new Error('it holds something other than a capture');
      // The last process may have died in the middle of a line.
      await file.write('\n');
    }
    if (stats.isFile()) await file.chmod(OWNER_ONLY);
    return file.createWriteStream();
  } catch (error) {
    await file.close();
    throw fileError('write the capture', path, error);
  }
}
