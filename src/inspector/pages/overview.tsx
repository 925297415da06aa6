import type { Info, Overview, TimelineView } from '../../admin/views.ts';
import { promptTokens } from '../../api/pricing.ts';
import type { CauseTotal, Counts, TotalsSnapshot } from '../../telemetry/totals.ts';
import { useApi } from '../api.ts';
import { duration, money, percent, plural, short, timeOfDay, whole } from '../format.ts';
import { Card, Notice, Pending, Stat, toneOf } from '../parts/basics.tsx';
import { CostliestCauses } from '../parts/costliest-causes.tsx';
import { Features } from '../parts/features.tsx';
import { type Bar, ChartKeys, TokenChart } from '../parts/token-chart.tsx';

const Waiting = ({ info }: { info: Info }) => (
  <section class="card waiting">
    <h1>Waiting for the first request</h1>
    <p>Point an agent at the proxy. This page fills in as its requests end.</p>
    <pre>export ANTHROPIC_BASE_URL={info.proxyUrl}</pre>
    <p>To tell several agents apart, give each a name:</p>
    <pre>export ANTHROPIC_BASE_URL={info.proxyUrl}/c/my-agent</pre>
    <p>To look around without an agent or a key:</p>
    <pre>cachelatch demo --watch</pre>
  </section>
);

const sum = (causes: CauseTotal[], field: 'count' | 'dollars'): number =>
  causes.reduce((total, cause) => total + cause[field], 0);

function Headline({ totals }: { totals: TotalsSnapshot }) {
  const { requests, tokens, bill, savings, direct, breaks, misses } = totals;
  const expected = sum(
    breaks.filter((cause) => cause.expected),
    'count',
  );
  const lost = sum(breaks, 'dollars');
  const missed = sum(misses, 'dollars');
  return (
    <dl class="stats">
      <Stat name="Hit rate" value={percent(totals.hitRate)}>
        of {short(promptTokens(tokens))} input tokens in {plural(requests, 'request')}
      </Stat>
      <Stat name="Bill" value={money(bill.total)}>
        {money(bill.input)} input, {money(bill.output)} output
        {bill.keepAlive > 0 && `, ${money(bill.keepAlive)} pings`}
      </Stat>
      <Stat name="Estimated savings" value={money(savings)} tone={toneOf(savings)}>
        net, on {money(direct)} of input without cachelatch
      </Stat>
      <Stat name="Lost to breaks" value={money(lost)} tone={toneOf(-lost)}>
        in {plural(sum(breaks, 'count'), 'break')}
        {expected > 0 && `, ${whole(expected)} expected`}
        {missed > 0 && `; ${money(missed)} more was never cached`}
      </Stat>
    </dl>
  );
}

function Traffic({ timeline: { stepMs, buckets } }: { timeline: TimelineView }) {
  if (buckets.length === 0) return null;
  const bars = buckets.map(
    ({ at, breaks, ...tokens }): Bar => ({
      label: timeOfDay(at),
      tokens,
      mark: breaks > 0 ? 'break' : undefined,
      notes: breaks > 0 ? [plural(breaks, 'break')] : [],
    }),
  );
  return (
    <Card title={`Input tokens per ${duration(stepMs)}`} aside={<ChartKeys />}>
      <TokenChart bars={bars} summary="Input tokens over time, by cache state" />
    </Card>
  );
}

function Activity({ totals: { rewrites, holds, bypasses, outcomes } }: { totals: TotalsSnapshot }) {
  const rows: Record<string, Counts<string>> = {
    Rewrites: rewrites,
    Holds: holds,
    Bypasses: bypasses,
    Outcomes: outcomes,
  };
  return (
    <Card title="What cachelatch did" aside={<span class="muted">In requests</span>}>
      <dl class="activity">
        {Object.entries(rows).map(([name, counts]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>
              {Object.keys(counts).length === 0 && <span class="muted">None</span>}
              {Object.entries(counts).map(([key, count = 0]) => (
                <span key={key} class="tag">
                  {key} <strong>{whole(count)}</strong>
                </span>
              ))}
            </dd>
          </div>
        ))}
      </dl>
    </Card>
  );
}

export function OverviewPage({ info }: { info: Info }) {
  const loaded = useApi<Overview>('overview');
  if (!loaded.data) return <Pending loaded={loaded} />;
  const { totals, timeline } = loaded.data;
  if (totals.requests === 0) return <Waiting info={info} />;
  return (
    <>
      <h1 class="unseen">Overview</h1>
      {totals.unpriced.models.length > 0 && (
        <Notice>
          Dollar figures leave out {short(totals.unpriced.tokens)} tokens of models that have no price:{' '}
          {totals.unpriced.models.join(', ')}.
        </Notice>
      )}
      <Headline totals={totals} />
      <Traffic timeline={timeline} />
      <CostliestCauses overview={loaded.data} />
      <div class="pair">
        <Features totals={totals} enabled={info.enabled} />
        <Activity totals={totals} />
      </div>
    </>
  );
}
