import { existsSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { shipped } from '../ops/support.ts';
import { run } from './support/programs.ts';

interface ComposeService {
  command?: string[];
  networks: Record<string, { aliases?: string[] } | null>;
  ports?: { host_ip: string; published: string }[];
  volumes?: { type: string; source: string }[];
}

async function compose(...profiles: string[]) {
  const flags = profiles.flatMap((profile) => ['--profile', profile]);
  return JSON.parse(await run('docker-compose', [...flags, 'config', '--format', 'json'])) as {
    services: Record<string, ComposeService>;
    networks: Record<string, { internal?: boolean }>;
  };
}

it.each([
  'check config config/prometheus/prometheus.yml',
  'check rules --lint-fatal config/prometheus/rules.yml',
  'test rules config/prometheus/rules.test.yml',
])('promtool %s', async (command) => {
  expect(await run('promtool', command.split(' '))).toContain('SUCCESS');
});

it.each([
  ['job=cachelatch severity=critical', 'page'],
  ['job=cachelatch-fleet severity=warning', 'ticket'],
  ['job=cachelatch-demo severity=critical', 'nobody'],
])('Alertmanager routes %s to %s', async (labels, receiver) => {
  const config = '--config.file=config/alertmanager/alertmanager.yml';
  expect((await run('amtool', ['config', 'routes', 'test', config, ...labels.split(' ')])).trim()).toBe(receiver);
});

describe('docker-compose.yml', () => {
  it.each([
    { profiles: [], proxies: ['proxy'] },
    { profiles: ['demo'], proxies: ['demo-proxy', 'proxy'] },
    { profiles: ['fleet'], proxies: ['proxy', 'replica-1', 'replica-2'] },
    { profiles: ['demo', 'fleet'], proxies: ['demo-proxy', 'proxy', 'replica-1', 'replica-2'] },
  ])('with profiles $profiles publishes on loopback only, and scrapes $proxies', async ({ profiles, proxies }) => {
    const { services } = await compose(...profiles);
    const all = Object.values(services);
    const ports = all.flatMap((service) => service.ports ?? []);
    expect(new Set(ports.map(({ host_ip }) => host_ip))).toEqual(new Set(['127.0.0.1']));
    expect(new Set(ports.map(({ published }) => published)).size).toBe(ports.length);
    const mounts = all.flatMap(({ volumes = [] }) => volumes).filter(({ type }) => type === 'bind');
    expect(mounts.filter(({ source }) => !existsSync(source))).toEqual([]);

    const watched = Object.keys(services.prometheus?.networks ?? {});
    const aliases = all.flatMap(({ networks }) => watched.flatMap((name) => networks[name]?.aliases ?? []));
    const jobs: { static_configs?: [{ targets: string[] }]; dns_sd_configs?: [{ names: string[] }] }[] = parse(
      shipped('config/prometheus/prometheus.yml'),
    ).scrape_configs;
    const scraped = jobs
      .flatMap(
        (job) =>
          job.static_configs?.[0].targets ??
          job.dns_sd_configs?.[0].names.filter((name) => aliases.includes(name)) ??
          [],
      )
      .map((target) => target.replace(/[.:].*/, ''));
    expect(scraped.sort()).toEqual(proxies);
    for (const name of proxies)
      expect(watched.some((network) => network in (services[name]?.networks ?? {}))).toBe(true);
  });

  it("keeps the demo's traffic from the real API, by address and by network", async () => {
    const { services, networks } = await compose('demo');
    expect(services['demo-traffic']?.command).toEqual(['demo', '--target', 'http://demo-proxy:8484']);
    expect(services['demo-proxy']?.command?.slice(0, 3)).toEqual(['serve', '--upstream', 'http://emulator:8485']);
    expect(networks.demo?.internal).toBe(true);
    for (const name of ['demo-traffic', 'demo-proxy', 'emulator']) {
      expect(Object.keys(services[name]?.networks ?? {})).toEqual(['demo']);
    }
    expect(services.proxy?.networks).not.toHaveProperty('demo');
  });
});
