import type { ComponentChildren } from 'preact';
import type { Cause } from '../../admin/views.ts';
import type { Tokens } from '../../api/pricing.ts';
import { hitRate } from '../../telemetry/totals.ts';
import type { Loaded } from '../api.ts';
import { CAUSES, severity } from '../causes.ts';
import { percent } from '../format.ts';

interface Parent {
  children?: ComponentChildren;
}

export const SERIES = [
  { key: 'read', name: 'Read' },
  { key: 'write5m', name: 'Written, 5m' },
  { key: 'write1h', name: 'Written, 1h' },
  { key: 'uncached', name: 'Uncached' },
] as const;

export const Notice = ({ tone, children }: Parent & { tone?: 'error' }) => (
  <p class={`notice ${tone ?? ''}`} role={tone ? 'alert' : 'note'}>
    {children}
  </p>
);

export const Pending = ({ loaded: { error } }: { loaded: Loaded<unknown> }) =>
  error ? <Notice tone="error">{error}</Notice> : <p class="muted">Loading…</p>;

export const Card = ({ title, aside, children }: Parent & { title: string; aside?: ComponentChildren }) => (
  <section class="card" aria-label={title}>
    <header>
      <h2>{title}</h2>
      {aside}
    </header>
    {children}
  </section>
);

export const Stat = ({ name, value, tone, children }: Parent & { name: string; value: string; tone?: string }) => (
  <div class="stat">
    <dt>{name}</dt>
    <dd class={`figure ${tone ?? ''}`}>{value}</dd>
    <dd class="muted">{children}</dd>
  </div>
);

export const toneOf = (net: number): string => (net >= 0.00005 ? 'good' : net <= -0.00005 ? 'bad' : '');

export const CauseTag = ({ cause }: { cause: Cause }) => (
  <span class={`tag ${severity(cause)}`} title={CAUSES[cause].meaning}>
    {cause}
  </span>
);

export const Key = ({ swatch, children }: Parent & { swatch: string }) => (
  <li>
    <span class={`swatch ${swatch}`} />
    {children}
  </li>
);

export const HitMeter = ({ tokens }: { tokens: Tokens }) => (
  <span class="hit">
    <span class="meter" aria-hidden="true">
      {SERIES.map(({ key }) => (
        <span key={key} class={key} style={{ flexGrow: tokens[key] }} />
      ))}
    </span>
    {percent(hitRate(tokens))}
  </span>
);

/** Headings that start with `#` are over figures, and align right. */
export const Table = ({ columns, steady, children }: Parent & { columns: string[]; steady?: boolean }) => (
  <div class="scroll">
    <table class={steady ? 'steady' : undefined}>
      <thead>
        <tr>
          {columns.map((name) => (
            <th key={name} scope="col" class={name.startsWith('#') ? 'num' : undefined}>
              {name.replace(/^#/, '')}
            </th>
          ))}
        </tr>
      </thead>
      {children}
    </table>
  </div>
);
