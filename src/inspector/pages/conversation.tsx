import type { ConversationSummary, ConversationView, Turn } from '../../admin/views.ts';
import { promptTokens } from '../../api/pricing.ts';
import { hitRate } from '../../telemetry/totals.ts';
import { useApi } from '../api.ts';
import { severity } from '../causes.ts';
import { duration, money, percent, plural, short, when, whole } from '../format.ts';
import { Card, CauseTag, Pending, Stat, Table, toneOf } from '../parts/basics.tsx';
import { FamilyTable } from '../parts/family-table.tsx';
import { ProxyNotes } from '../parts/proxy-notes.tsx';
import { type Bar, ChartKeys, TokenChart } from '../parts/token-chart.tsx';
import { breakHref, conversationHref } from '../route.ts';

/** Shorter pauses are a tool loop's ordinary pace. */
const NOTABLE_IDLE_MS = 120_000;
const COLUMNS = ['#Turn', '#Time', '#Idle', '#Read', '#Written', '#Uncached', '#Bill', 'What happened'];

function barOf(turn: Turn, client: string): Bar {
  const { id, cause, idleMs = 0, pings } = turn;
  const idle = `idle ${duration(idleMs)}${pings > 0 ? `, ${plural(pings, 'ping')}` : ''}`;
  const gap = idleMs >= NOTABLE_IDLE_MS ? idle : undefined;
  return {
    label: String(turn.turn),
    tokens: turn,
    mark: cause && severity(cause),
    gap,
    notes: [cause && `${cause}: ${money(turn.lostDollars)}`, gap].filter((note) => note !== undefined),
    href: cause && breakHref({ id, client, cause }),
  };
}

function TurnRow({ turn, client }: { turn: Turn; client: string }) {
  const { id, cause, idleMs, outcome, relation, pings, notes } = turn;
  return (
    <tr>
      <th scope="row" class="num">
        {turn.turn}
      </th>
      <td class="num muted">{when(turn.at)}</td>
      <td class={`num ${(idleMs ?? 0) < NOTABLE_IDLE_MS ? 'muted' : ''}`}>
        {idleMs === undefined ? '–' : duration(idleMs)}
      </td>
      <td class="num">{whole(turn.read)}</td>
      <td class="num">{whole(turn.write5m + turn.write1h)}</td>
      <td class="num">{whole(turn.uncached)}</td>
      <td class="num">{promptTokens(turn) > 0 ? money(turn.dollars) : '–'}</td>
      <td class="prose">
        <span class="tags">
          {cause && (
            <a href={breakHref({ id, client, cause })}>
              <CauseTag cause={cause} /> {money(turn.lostDollars)}
            </a>
          )}
          {outcome !== 'ok' && <span class="tag miss">{outcome}</span>}
          {relation && relation !== 'extends' && <span class="tag">{relation}</span>}
          {pings > 0 && <span class="tag proxy">after {plural(pings, 'ping')}</span>}
        </span>
        {notes && <ProxyNotes notes={notes} />}
      </td>
    </tr>
  );
}

function Summary({ conversation }: { conversation: ConversationSummary }) {
  const { tokens, lostDollars, pings } = conversation;
  return (
    <dl class="stats">
      <Stat name="Hit rate" value={percent(hitRate(tokens))}>
        of {short(promptTokens(tokens))} input tokens
      </Stat>
      <Stat name="Bill" value={money(conversation.dollars)}>
        for {plural(conversation.requests, 'request')} over {duration(conversation.lastAt - conversation.firstAt)}
      </Stat>
      <Stat name="Lost" value={money(lostDollars)} tone={toneOf(-lostDollars)}>
        {plural(conversation.breaks, 'break')}
      </Stat>
      {pings > 0 && (
        <Stat name="Keep-alive" value={money(conversation.pingDollars)}>
          {plural(pings, 'ping')}, {whole(conversation.wastedPings)} wasted
        </Stat>
      )}
    </dl>
  );
}

export function ConversationPage({ id }: { id: string }) {
  const loaded = useApi<ConversationView>(`conversations/${encodeURIComponent(id)}`);
  if (!loaded.data) return <Pending loaded={loaded} />;
  const { conversation, turns, family } = loaded.data;
  const { client, model, session, agent, forkOf, requests } = conversation;
  const shown = turns.length < requests ? `The latest ${whole(turns.length)} of ${whole(requests)}, ` : '';
  return (
    <>
      <div class="toolbar">
        <h1>{client}</h1>
        <span class="muted">
          {[model, session && `session ${session}`, agent && `agent ${agent}`, conversation.id]
            .filter(Boolean)
            .join(' · ')}
        </span>
        {forkOf && <a href={conversationHref(forkOf)}>Forked from {forkOf}</a>}
      </div>
      <Summary conversation={conversation} />
      <Card title="Input tokens per turn" aside={<ChartKeys />}>
        <TokenChart
          bars={turns.map((turn) => barOf(turn, client))}
          summary="Input tokens of each turn by cache state. The table of turns has the same figures."
        />
      </Card>
      {family.size > 1 && (
        <Card title="Subagents and forks">
          <FamilyTable families={[family]} current={conversation.id} />
        </Card>
      )}
      <Card title="Turns" aside={<span class="muted">{shown ? `${shown}newest first` : 'Newest first'}</span>}>
        <Table columns={COLUMNS} steady>
          <tbody>
            {turns.toReversed().map((turn) => (
              <TurnRow key={turn.id} turn={turn} client={client} />
            ))}
          </tbody>
        </Table>
      </Card>
    </>
  );
}
