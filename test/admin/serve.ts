import { onTestFinished } from 'vitest';
import { History } from '../../src/admin/history.ts';
import { type AdminOptions, createAdmin } from '../../src/admin/server.ts';

export const INFO: AdminOptions['info'] = {
  version: '1.2.3',
  mode: 'enforce',
  upstream: 'http://127.0.0.1:8485',
  proxyUrl: () => 'http://127.0.0.1:8484',
  showDiffs: false,
  replica: false,
  enabled: [],
};

/** An admin server with no proxy behind it. It listens on loopback whatever `host` it is told. */
export async function serveAdmin(options: Partial<AdminOptions> = {}) {
  const history = new History();
  const ended: string[] = [];
  const app = createAdmin({
    history,
    host: '127.0.0.1',
    info: INFO,
    metrics: async () => ({ contentType: 'text/plain; version=0.0.4', body: 'up 1\n' }),
    ready: () => true,
    endSession: async (id) => void ended.push(id),
    ...options,
  });
  const url = await app.listen({ host: '127.0.0.1', port: 0 });
  onTestFinished(() => app.close());
  return { app, url, history, ended };
}
