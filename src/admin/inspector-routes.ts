import { readFile } from 'node:fs/promises';
import type { FastifyInstance } from 'fastify';
import { z } from 'zod';
import { PACKAGE_ROOT } from '../package-root.ts';
import type { History } from './history.ts';
import { Refusal } from './refusal.ts';
import type { Info } from './views.ts';

const BUILT_PAGE = new URL('dist/inspector/', PACKAGE_ROOT);
const ASSETS = [
  { url: '/', file: 'index.html', type: 'text/html' },
  { url: '/main.js', file: 'main.js', type: 'text/javascript' },
  { url: '/style.css', file: 'style.css', type: 'text/css' },
  { url: '/icon.svg', file: 'icon.svg', type: 'image/svg+xml' },
];

const text = z.string().optional();
const paging = {
  offset: z.coerce.number().int().min(0).default(0),
  limit: z.coerce.number().int().min(1).max(200).default(25),
};
const lossQuery = z.strictObject({
  client: text,
  cause: text,
  model: text,
  sort: z.enum(['recent', 'cost']).default('recent'),
  ...paging,
});
const familyQuery = z.strictObject({
  search: text,
  family: text,
  sort: z.enum(['recent', 'cost', 'lost']).default('recent'),
  ...paging,
});

export interface InspectorOptions {
  history: History;
  info: Omit<Info, 'proxyUrl'> & { proxyUrl: () => string };
  /** The folder of the built page, when it is not dist/inspector/. */
  pageFolder?: URL;
}

function remembered<View>(view: View | undefined, what: string): View {
  if (view) return view;
  throw new Refusal(404, `This ${what} is not in memory: newer ones took its place, or another process served it.`);
}

/** An upstream's URL may carry a gateway's password or key. */
function withoutSecrets(upstream: string): string {
  const { origin, pathname } = new URL(upstream);
  return origin + pathname.replace(/\/$/, '');
}

export function inspectorRoutes(app: FastifyInstance, options: InspectorOptions): void {
  const { history, info, pageFolder = BUILT_PAGE } = options;

  for (const { url, file, type } of ASSETS) {
    app.get(url, async (_request, reply) => {
      const body = await readFile(new URL(file, pageFolder)).catch((error: Error) => {
        throw new Refusal(500, `The inspector's page cannot be read; "npm run build" makes it. ${error.message}`);
      });
      return reply.type(`${type}; charset=utf-8`).send(body);
    });
  }

  app.get('/api/info', (): Info => ({ ...info, upstream: withoutSecrets(info.upstream), proxyUrl: info.proxyUrl() }));
  app.get('/api/overview', () => history.overview());
  app.get('/api/breaks', ({ query }) => history.losses(lossQuery.parse(query)));
  app.get<{ Params: { id: string } }>('/api/breaks/:id', ({ params }) =>
    remembered(history.loss(Number(params.id)), 'break'),
  );
  app.get('/api/conversations', ({ query }) => history.families(familyQuery.parse(query)));
  app.get<{ Params: { id: string } }>('/api/conversations/:id', ({ params }) =>
    remembered(history.conversation(params.id), 'conversation'),
  );
}
