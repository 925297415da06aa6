import type { ComponentChildren } from 'preact';
import type { Info } from '../../admin/views.ts';
import { type Break, type Effect, FEATURE_FLAGS, type Miss, type RequestRecord } from '../../telemetry/record.ts';
import { useApi } from '../api.ts';
import { CAUSES, severity } from '../causes.ts';
import { duration, money, plural, when } from '../format.ts';
import { conversationHref } from '../route.ts';
import { CauseTag, Pending } from './basics.tsx';
import { Prefix } from './prefix.tsx';
import { ProxyNotes } from './proxy-notes.tsx';
import { TextDiff } from './text-diff.tsx';

const VERDICTS = { break: 'lost', expected: 'dropped, as the client asked', miss: 'came again uncached' };

const Fact = ({ name, children }: { name: string; children: ComponentChildren }) =>
  children === undefined ? null : (
    <div>
      <dt>{name}</dt>
      <dd>{children}</dd>
    </div>
  );

const Verdict = ({ loss, advice = [] }: { loss: Break | Miss; advice?: Effect[] }) => (
  <>
    <header>
      <CauseTag cause={loss.cause} />
      <span>
        <strong>{money(loss.dollars)}</strong>{' '}
        <span class="muted">
          · {plural(loss.tokens, 'token')} {VERDICTS[severity(loss.cause)]}
        </span>
      </span>
    </header>
    <h2 class="headline">{'summary' in loss ? loss.summary : CAUSES[loss.cause].meaning}</h2>
    <div class="fix">
      <p>
        <strong>Fix</strong> {loss.fix}
      </p>
      {advice.map(({ feature, saved, cost }) => (
        <p key={feature}>
          <code>{FEATURE_FLAGS[feature]}</code> would have saved {money(saved - cost)} on this request.
        </p>
      ))}
    </div>
  </>
);

function Facts({ record }: { record: RequestRecord }) {
  const { break: broke, conversation, idleMs } = record;
  const offset = broke?.offset === undefined ? '' : `, byte ${broke.offset}`;
  return (
    <dl class="facts">
      <Fact name="Where">{broke?.path && <code>{broke.path + offset}</code>}</Fact>
      <Fact name="Kind of change">{broke?.kind}</Fact>
      <Fact name="Tools">{broke?.tools?.join(', ')}</Fact>
      <Fact name="From">{broke?.from}</Fact>
      <Fact name="To">{broke?.to}</Fact>
      <Fact name="Client">{record.client}</Fact>
      <Fact name="Model">{record.model}</Fact>
      <Fact name="Time">{when(record.at)}</Fact>
      <Fact name="Idle before">{idleMs === undefined ? undefined : duration(idleMs)}</Fact>
      <Fact name="Conversation">{conversation && <a href={conversationHref(conversation)}>Turn {record.turn}</a>}</Fact>
      <Fact name="Request id">{record.requestId}</Fact>
      <Fact name="The API's reason">{record.apiMissReason}</Fact>
    </dl>
  );
}

export function BreakDetail({ id, info }: { id: string; info: Info }) {
  const loaded = useApi<RequestRecord>(`breaks/${encodeURIComponent(id)}`, false);
  const record = loaded.data;
  if (!record) return <Pending loaded={loaded} />;
  const { break: broke, missed, detail } = record;
  const advice = record.effects?.filter(({ enabled, saved, cost }) => !enabled && saved > cost);
  const touched = Boolean(detail?.changes.length || detail?.repairs?.length);

  return (
    <article class="card detail" aria-label="Selected break">
      {broke && <Verdict loss={broke} advice={advice} />}
      {missed && <Verdict loss={missed} />}
      <Facts record={record} />
      {detail?.diff && (
        <>
          <h3>The changed text</h3>
          <TextDiff {...detail.diff} />
        </>
      )}
      {!info.showDiffs && broke?.kind && (
        <p class="muted">
          Start cachelatch with <code>--show-diffs</code> to see the changed text here.
        </p>
      )}
      {detail?.prefix && (
        <>
          <h3>The prefix, as it went upstream</h3>
          <Prefix segments={detail.prefix} />
        </>
      )}
      <h3>What cachelatch changed</h3>
      {!touched && <p class="muted">{record.rewrites.join(', ') || 'Nothing.'}</p>}
      <ProxyNotes notes={{ ...record, ...detail }} />
      {broke && broke.also.length > 0 && (
        <>
          <h3>Also different, but not the cause</h3>
          <ul class="notes">
            {broke.also.map(({ cause, summary }) => (
              <li key={summary}>
                <code>{cause}</code> {summary}
              </li>
            ))}
          </ul>
        </>
      )}
    </article>
  );
}
