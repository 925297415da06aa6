import { fastify } from 'fastify';
import { parse, stringify } from 'yaml';
import { shipped } from '../../ops/support.ts';
import { type Service, startService } from './programs.ts';

const SECONDS = { s: 1, m: 60, h: 3600, d: 86_400 };

/** Makes every duration 60 times shorter, so that a minute passes in a second. Thresholds stay as they are. */
export const spedUp = (text: string): string =>
  text.replace(
    /(?<=\[|offset |(?:for|_interval|_wait): )(\d+)([smhd])\b/g,
    (_, count, unit: keyof typeof SECONDS) => `${Math.round((count * SECONDS[unit] * 1000) / 60)}ms`,
  );

export interface Notification {
  receiver: string;
  labels: Record<string, string>;
  annotations: Record<string, string>;
}

/** The shipped Alertmanager config with its example webhooks uncommented, and a server that stands in for them. */
export async function startAlertmanager(): Promise<Service & { notifications: Notification[] }> {
  const notifications: Notification[] = [];
  const webhook = fastify({ forceCloseConnections: true });
  webhook.post<{ Body: { alerts: Notification[] }; Params: { receiver: string } }>('/:receiver', ({ body, params }) => {
    notifications.push(...body.alerts.map((alert) => ({ ...alert, receiver: params.receiver })));
    return {};
  });
  const config = spedUp(shipped('config/alertmanager/alertmanager.yml'))
    .replace(/# (?=webhook_configs| {2}- url)/g, '')
    .replaceAll('https://hooks.example.com', await webhook.listen({ host: '127.0.0.1', port: 0 }));

  const service = await startService('prometheus-alertmanager', (address) => ({
    args: [
      '--config.file=config.yml',
      '--storage.path=data',
      '--cluster.listen-address=',
      `--web.listen-address=${address}`,
    ],
    files: { 'config.yml': config },
    ready: '/-/ready',
  }));
  const close = async () => {
    await service.close();
    await webhook.close();
  };
  return { ...service, notifications, close };
}

export interface Sample {
  labels: Record<string, string>;
  values: number[];
}

export interface Prometheus extends Service {
  api<Data>(path: string, params?: Record<string, string>): Promise<Data>;
  /** At this instant, or every second of the last `seconds`. */
  query(expr: string, seconds?: number): Promise<Sample[]>;
}

type Point = [time: number, value: string];

/** Prometheus with the shipped rules and intervals, sped up. `jobs` gives each job's admin addresses. */
export async function startPrometheus(jobs: Record<string, string[]>, alertmanager: Service): Promise<Prometheus> {
  const config = {
    ...parse(spedUp(shipped('config/prometheus/prometheus.yml'))),
    alerting: { alertmanagers: [{ static_configs: [{ targets: [alertmanager.address] }] }] },
    scrape_configs: Object.entries(jobs).map(([job_name, targets]) => ({ job_name, static_configs: [{ targets }] })),
  };
  const service = await startService('prometheus', (address) => ({
    args: ['--config.file=config.yml', '--storage.tsdb.path=data', `--web.listen-address=${address}`],
    files: { 'config.yml': stringify(config), 'rules.yml': spedUp(shipped('config/prometheus/rules.yml')) },
    ready: '/-/ready',
  }));

  async function api<Data>(path: string, params: Record<string, string> = {}): Promise<Data> {
    const reply = await fetch(`${service.url}/api/v1/${path}?${new URLSearchParams(params).toString()}`);
    const { data, error } = (await reply.json()) as { data: Data; error?: string };
    if (error) throw new Error(`${error} in ${JSON.stringify(params)}`);
    return data;
  }

  async function query(expr: string, seconds?: number): Promise<Sample[]> {
    const now = Date.now() / 1000;
    const { result } = await api<{ result: { metric: Sample['labels']; value: Point; values?: Point[] }[] }>(
      seconds ? 'query_range' : 'query',
      { query: expr, ...(seconds ? { start: `${now - seconds}`, end: `${now}`, step: '1' } : {}) },
    );
    return result.map(({ metric, value, values = [value] }) => ({
      labels: metric,
      values: values.map(([, text]) => Number(text)),
    }));
  }
  return { ...service, api, query };
}
