import { randomBytes } from 'node:crypto';
import type { DestinationStream } from 'pino';
import { inspectorLink, isLoopback } from './admin/access.ts';
import { History } from './admin/history.ts';
import { createAdmin } from './admin/server.ts';
import { type Clock, systemClock } from './clock.ts';
import { enabledFeatures } from './config/features.ts';
import { type Settings, withDefaults } from './config/settings.ts';
import { Engine } from './engine/engine.ts';
import { describeFault } from './fault.ts';
import { listen, pointsAt } from './listen.ts';
import { pingTransport } from './proxy/ping.ts';
import { Proxy } from './proxy/proxy.ts';
import { Upstream } from './proxy/upstream.ts';
import { Capture } from './replay/capture.ts';
import { openCaptureFile } from './replay/capture-file.ts';
import { openStore } from './store/open.ts';
import { Backlog } from './telemetry/backlog.ts';
import { createLogger, logRecord } from './telemetry/log.ts';
import { Metrics } from './telemetry/metrics.ts';
import type { Sink } from './telemetry/record.ts';
import { VERSION } from './version.ts';

export interface ProxyOptions {
  clock?: Clock;
  /** Gets every record at once. */
  onRecord?: Sink;
  logTo?: DestinationStream;
  /** The inspector's built page, when it is not in dist/. */
  pageFolder?: URL;
}

export interface RunningProxy {
  url: string;
  adminUrl: string;
  /** With the token, if one was made up. */
  inspectorUrl: string;
  history: History;
  /** Brings the history and the log up to date now, rather than within a moment. */
  flush(): void;
  /** Finishes what is in flight, for up to `graceMs`, and stops. */
  close(graceMs?: number): Promise<void>;
}

/** Wires the parts together and listens on both ports. */
export async function startProxy(given: Partial<Settings>, options: ProxyOptions = {}): Promise<RunningProxy> {
  const settings = withDefaults(given);
  const { clock = systemClock, onRecord, logTo, pageFolder } = options;
  const { host, port, adminHost, adminPort, mode } = settings;
  if (pointsAt(settings.upstream, host, port) || pointsAt(settings.upstream, adminHost, adminPort)) {
    throw new Error(
      `the upstream ${settings.upstream} is this proxy itself: set --upstream to the API or your gateway`,
    );
  }

  const logger = await createLogger(settings, logTo);
  const capture =
    settings.capture === undefined
      ? undefined
      : new Capture(await openCaptureFile(settings.capture), clock, (message) => logger.warn(message));
  const history = new History();
  const store = await openStore(settings, clock, logger);
  const upstream = new Upstream(settings.upstream, settings.upstreamTimeout * 1000);
  const backlog = new Backlog(
    [(record) => metrics.add(record), (record) => history.add(record), (record) => logRecord(logger, record)],
    (error) => logger.error(`a request is missing from the metrics, the inspector or the log: ${describeFault(error)}`),
  );
  const report: Sink = (record) => {
    backlog.add(record);
    onRecord?.(record);
  };
  const engine = new Engine({ settings, clock, store, report, ping: pingTransport(upstream) });
  const proxy = new Proxy(engine, upstream, capture);
  const metrics: Metrics = new Metrics(
    engine.models,
    { version: VERSION, mode },
    {
      inFlightRequests: () => proxy.inFlight,
      inFlightBytes: () => proxy.budget.used,
      stateBytes: () => store.bytes,
      forgotten: () => store.forgotten,
      storeErrors: () => store.errors,
      storeDegraded: () => Number(store.degraded),
    },
  );

  let url = '';
  let isReady = false;
  const madeUpToken = settings.adminToken || isLoopback(adminHost) ? undefined : randomBytes(18).toString('base64url');
  const admin = createAdmin({
    history,
    pageFolder,
    host: adminHost,
    token: settings.adminToken ?? madeUpToken,
    allowedHosts: settings.adminAllowedHosts,
    metrics: async () => ({ contentType: metrics.registry.contentType, body: await metrics.registry.metrics() }),
    ready: () => isReady,
    endSession: async (session) => {
      engine.keepAlive.endSession(session);
      capture?.endSession(session);
    },
    info: {
      version: VERSION,
      mode,
      upstream: settings.upstream,
      proxyUrl: () => url,
      showDiffs: settings.showDiffs,
      replica: settings.redis !== undefined,
      enabled: enabledFeatures(settings),
    },
  });

  const flush = (): void => backlog.flush();
  admin.addHook('onRequest', async () => flush());

  const close = async (graceMs = settings.drainTimeout * 1000): Promise<void> => {
    isReady = false;
    await proxy.drain(graceMs);
    engine.keepAlive.close();
    await Promise.all([admin.close(), upstream.close(), store.close(), capture?.close()]);
    flush();
    await new Promise((resolve) => logger.flush(resolve));
  };
  try {
    url = await listen(proxy.app, host, port, '--port or --host');
    const adminUrl = await listen(admin, adminHost, adminPort, '--admin-port or --admin-host');
    isReady = true;
    return { url, adminUrl, inspectorUrl: inspectorLink(adminUrl, madeUpToken), history, flush, close };
  } catch (error) {
    await close(0);
    throw error;
  }
}
