import type { IncomingHttpHeaders } from 'node:http';
import { finished } from 'node:stream/promises';
import type { Reply } from '../api/reply.ts';
import { encodingOf } from './encodings.ts';

/** Reads a copy of a response for its usage. Nothing that it does can change or delay the response. */
export interface Tap {
  write(chunk: Buffer): void;
  end(): void | Promise<void>;
}

/** A longer reply, or a longer line of a stream, is relayed but not read. */
const MAX_BYTES = 32 * 2 ** 20;
/** Inside a JSON string the quotes would be escaped, so this finds only events. */
const NOTABLE = /"type"\s*:\s*"(?:message_|error"|content_block_start"|signature_delta")/g;

function parsed(json: string): unknown {
  try {
    return JSON.parse(json);
  } catch {
    return undefined;
  }
}

/** Parses only the few events that matter. Latin-1 maps bytes to characters one to one, so a chunk may end anywhere. */
function eventTap(reply: Reply, onEvent: () => void): Tap {
  let partial = '';
  let isEmpty = true;
  const scan = (text: string): void => {
    NOTABLE.lastIndex = 0;
    for (let match = NOTABLE.exec(text); match; match = NOTABLE.exec(text)) {
      const lineEnd = text.indexOf('\n', match.index);
      const line = text.slice(text.lastIndexOf('\n', match.index) + 1, lineEnd);
      if (line.startsWith('data:')) reply.event(parsed(Buffer.from(line.slice(5), 'latin1').toString()));
      NOTABLE.lastIndex = lineEnd;
      isEmpty = false;
    }
  };
  return {
    write(chunk) {
      const end = chunk.lastIndexOf(0x0a) + 1;
      if (end > 0) {
        const { started, hasContent } = reply;
        const text = partial + chunk.toString('latin1', 0, end);
        partial = '';
        scan(text);
        if (reply.started !== started || reply.hasContent !== hasContent) onEvent();
      }
      if (end < chunk.length && partial.length < MAX_BYTES) partial += chunk.toString('latin1', end);
    },
    end() {
      // Lines may also end in a bare carriage return, and are then all still here.
      scan(`${partial.replaceAll('\r', '\n')}\n`);
      reply.cutShort = isEmpty;
    },
  };
}

function messageTap(reply: Reply, decode: (bytes: Buffer) => Buffer): Tap {
  const chunks: Buffer[] = [];
  let length = 0;
  return {
    write(chunk) {
      if ((length += chunk.length) <= MAX_BYTES) chunks.push(chunk);
    },
    end() {
      if (length > MAX_BYTES) return;
      let json: string;
      try {
        json = decode(Buffer.concat(chunks)).toString();
      } catch {
        // The client has the same bytes, and will say what is wrong with them.
        return;
      }
      const message = parsed(json);
      reply.message(message);
      reply.cutShort = message === undefined && json.startsWith('{');
    },
  };
}

export function tapFor(headers: IncomingHttpHeaders, reply: Reply, onEvent: () => void): Tap | undefined {
  const encoding = encodingOf(headers['content-encoding']);
  if (encoding === 'unknown') return undefined;
  if (!String(headers['content-type']).toLowerCase().startsWith('text/event-stream')) {
    return messageTap(reply, (bytes) =>
      encoding === 'identity' ? bytes : encoding.whole(bytes, { maxOutputLength: MAX_BYTES }),
    );
  }
  const events = eventTap(reply, onEvent);
  if (encoding === 'identity') return events;
  const decoder = encoding.stream().on('data', (chunk: Buffer) => events.write(chunk));
  const done = finished(decoder).catch(() => {});
  return {
    write: (chunk) => void decoder.write(chunk),
    async end() {
      decoder.end();
      await done;
      await events.end();
      // What we cannot decode may still be whole.
      if (decoder.errored) reply.cutShort = false;
    },
  };
}
