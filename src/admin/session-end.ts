import type { FastifyInstance } from 'fastify';
import { z } from 'zod';
import { Refusal } from './refusal.ts';

const payload = z.object({ session_id: z.string().trim().min(1).max(1024) });

function parseJson(body: Buffer | undefined): unknown {
  try {
    return JSON.parse(new TextDecoder().decode(body));
  } catch {
    throw new Refusal(400, 'The body is not JSON. Send {"session_id": "ID"}.');
  }
}

export function sessionEndRoute(app: FastifyInstance, endSession: (sessionId: string) => Promise<void>): void {
  // A hook pipes its payload to curl, which calls it a form.
  app.removeAllContentTypeParsers();
  app.addContentTypeParser('*', { parseAs: 'buffer' }, (_request, body, done) => done(null, body));

  app.post<{ Body: Buffer | undefined }>('/sessions/end', async (request, reply) => {
    // Browsers put an Origin on every POST, and the inspector makes none.
    if (request.headers.origin !== undefined) throw new Refusal(403, 'A web page may not end a session.');
    await endSession(payload.parse(parseJson(request.body)).session_id);
    return reply.code(204).send();
  });
}
