import Fastify, { type FastifyError, type FastifyInstance } from 'fastify';
import { ZodError } from 'zod';
import { type AccessOptions, isLoopback, restrictAccess } from './access.ts';
import { type InspectorOptions, inspectorRoutes } from './inspector-routes.ts';
import { sessionEndRoute } from './session-end.ts';

const SECURITY_HEADERS = {
  'content-security-policy': [
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "form-action 'self'",
    "base-uri 'none'",
    "frame-ancestors 'none'",
  ].join('; '),
  'cache-control': 'no-store',
  'cross-origin-resource-policy': 'same-origin',
  'referrer-policy': 'no-referrer',
  'x-content-type-options': 'nosniff',
};

export interface AdminOptions extends AccessOptions, InspectorOptions {
  metrics: () => Promise<{ contentType: string; body: string }>;
  ready: () => boolean;
  endSession: (sessionId: string) => Promise<void>;
}

const explain = ({ issues }: ZodError): string =>
  issues.map(({ path, message }) => (path.length > 0 ? `${path.join('.')}: ${message}` : message)).join('; ');

export function createAdmin(options: AdminOptions): FastifyInstance {
  const { host, token, metrics, ready, endSession } = options;
  if (!token && !isLoopback(host)) throw new Error(`The admin server needs a token to listen on ${host}.`);

  // An open inspector must not hold up a shutdown.
  const app = Fastify({ forceCloseConnections: true, routerOptions: { maxParamLength: 1024 } });
  app.setErrorHandler<FastifyError | ZodError>((error, _request, reply) =>
    error instanceof ZodError
      ? reply.code(400).send({ error: explain(error) })
      : reply.code(error.statusCode ?? 500).send({ error: error.message }),
  );
  app.setNotFoundHandler(({ method }, reply) =>
    reply.code(404).send({ error: `The admin port has no such ${method} route. Agents use the proxy's port.` }),
  );
  app.addHook('onRequest', async (_request, reply) => {
    reply.headers(SECURITY_HEADERS);
  });

  app.get('/healthz', () => 'ok\n');
  app.get('/readyz', (_request, reply) => (ready() ? reply.send('ready\n') : reply.code(503).send('not ready\n')));
  app.get('/metrics', async (_request, reply) => {
    const { contentType, body } = await metrics();
    return reply.type(contentType).send(body);
  });

  app.register(async (guarded) => {
    restrictAccess(guarded, options);
    inspectorRoutes(guarded, options);
    sessionEndRoute(guarded, endSession);
  });
  return app;
}
