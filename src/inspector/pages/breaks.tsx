import { useEffect } from 'preact/hooks';
import type { Info, Loss, LossPage, Offender, Overview } from '../../admin/views.ts';
import { useApi } from '../api.ts';
import { money, plural, when } from '../format.ts';
import { CauseTag, Pending } from '../parts/basics.tsx';
import { BreakDetail } from '../parts/break-detail.tsx';
import { Pager, Select } from '../parts/controls.tsx';
import { href, type Params, refine, withQuery } from '../route.ts';

const SORTS: [string, string][] = [
  ['', 'Newest'],
  ['cost', 'Costliest'],
];

function Filters({ filter }: { filter: Params }) {
  const offenders = useApi<Overview>('overview').data?.offenders ?? [];
  const set = (name: string) => (value: string) => refine('breaks', { ...filter, [name]: value, offset: undefined });
  const choices = (name: 'client' | 'cause'): [string, string][] => {
    const values = new Set([...offenders.map((offender) => offender[name]), filter[name] ?? '', '']);
    return [...values].sort().map((value) => [value, value || 'All']);
  };
  const matching = offenders.filter(
    ({ client, cause }) => client === (filter.client || client) && cause === (filter.cause || cause),
  );
  const sum = (pick: (offender: Offender) => number): number => matching.reduce((total, one) => total + pick(one), 0);
  return (
    <div class="toolbar">
      <h1>Breaks</h1>
      {matching.length > 0 && !filter.model && (filter.client || filter.cause) && (
        <span class="muted">
          {money(sum(({ dollars }) => dollars))} lost in{' '}
          {plural(
            sum(({ count }) => count),
            'request',
          )}{' '}
          since the start
        </span>
      )}
      <span class="grow" />
      {filter.model && (
        <button type="button" onClick={() => set('model')('')}>
          Only {filter.model}: clear
        </button>
      )}
      <Select name="Client" value={filter.client} options={choices('client')} onChange={set('client')} />
      <Select name="Cause" value={filter.cause} options={choices('cause')} onChange={set('cause')} />
      <Select name="Order" value={filter.sort} options={SORTS} onChange={set('sort')} />
    </div>
  );
}

const Item = ({ loss, link, selected }: { loss: Loss; link: string; selected: boolean }) => (
  <li>
    <a href={link} aria-current={selected ? 'true' : undefined}>
      <span class="spread">
        <CauseTag cause={loss.cause} />
        <strong>{money(loss.dollars)}</strong>
      </span>
      <span class="clipped">{loss.summary}</span>
      <span class="spread muted">
        <span class="clipped">{loss.client}</span>
        <span>{when(loss.at)}</span>
      </span>
    </a>
  </li>
);

function NoneFound({ filter: { client, cause, model } }: { filter: Params }) {
  const filtered = Boolean(client || cause || model);
  // An alert may name the client or model `other`, which stands for many.
  const wider = client || model ? cause : undefined;
  return (
    <p class="card muted">
      {filtered ? 'No break in memory matches. ' : 'No breaks or missed prefixes so far. '}
      The inspector has only what this process has seen since it started.{' '}
      {filtered && <a href={href('breaks', { cause: wider })}>Show all {wider} breaks</a>}
    </p>
  );
}

/** Opens on the first match, so that a link from an alert lands on the block and the fix. */
function Results({ filter, id, info }: { filter: Params; id?: string; info: Info }) {
  const loaded = useApi<LossPage>(withQuery('breaks', filter));
  const first = loaded.data?.losses[0]?.id.toString();
  // Written into the address, so that newer breaks leave the choice alone and the link can be shared.
  useEffect(() => {
    if (first && !id) refine('breaks', { ...filter, id: first });
  }, [first, id]);

  if (!loaded.data) return <Pending loaded={loaded} />;
  const { total, losses } = loaded.data;
  if (total === 0 && !id) return <NoneFound filter={filter} />;
  return (
    <div class="split">
      <div class="card list">
        <ol class="steady" aria-label="Breaks and missed prefixes">
          {losses.map((loss) => (
            <Item
              key={`${loss.kind} ${loss.id}`}
              loss={loss}
              link={href('breaks', { ...filter, id: String(loss.id) })}
              selected={String(loss.id) === id}
            />
          ))}
        </ol>
        <Pager total={total} offset={filter.offset} onMove={(offset) => refine('breaks', { ...filter, offset, id })} />
      </div>
      {id && <BreakDetail id={id} info={info} />}
    </div>
  );
}

export function BreaksPage({ params, info }: { params: Params; info: Info }) {
  const { client, cause, model, sort, offset, id } = params;
  const filter = { client, cause, model, sort, offset };
  return (
    <>
      <Filters filter={filter} />
      <Results key={withQuery('', { client, cause, model, sort })} filter={filter} id={id} info={info} />
    </>
  );
}
