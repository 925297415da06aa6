import { readFileSync } from 'node:fs';
import { z } from 'zod';

const amount = z.number().nonnegative();

const requestSchema = z
  .object({
    at: amount,
    input: amount.positive(),
    reusable: amount,
    seconds: amount.nullish(),
    stop: z.string().nullish(),
  })
  .refine(({ input, reusable }) => reusable <= input, 'reusable is more than input');

const conversationSchema = z.object({
  toolTokens: amount.default(0),
  systemTokens: amount.default(0),
  requests: z
    .array(requestSchema)
    .min(1)
    .refine(
      (requests) => requests.every(({ at }, index) => at >= (requests[index - 1]?.at ?? 0)),
      'not in order of time',
    ),
});

export type TracedRequest = z.infer<typeof requestSchema>;
export type Conversation = z.infer<typeof conversationSchema>;

function parseLine(line: string, place: string): Conversation {
  let json: unknown;
  try {
    json = JSON.parse(line);
  } catch {
    throw new Error(`${place}: not JSON; expected one conversation a line, in UTF-8`);
  }
  const { data, error } = conversationSchema.safeParse(json);
  if (data) return data;
  const [issue] = error.issues;
  throw new Error(`${place}: ${issue?.path.join('.') || 'conversation'}: ${issue?.message}`);
}

export function readTrace(file: string): Conversation[] {
  const conversations = new TextDecoder()
    .decode(readFileSync(file))
    .split('\n')
    .flatMap((line, index) => (line.trim() ? [parseLine(line, `line ${index + 1}`)] : []));
  if (conversations.length === 0) throw new Error('no conversations');
  return conversations;
}
