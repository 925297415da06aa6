import { useEffect, useState } from 'preact/hooks';
import type { FamilyPage } from '../../admin/views.ts';
import { useApi } from '../api.ts';
import { Pending } from '../parts/basics.tsx';
import { Pager, Select } from '../parts/controls.tsx';
import { FamilyTable } from '../parts/family-table.tsx';
import { href, type Params, refine, withQuery } from '../route.ts';

const TYPING_PAUSE_MS = 200;
const SORTS: [string, string][] = [
  ['', 'Latest'],
  ['lost', 'Most lost'],
  ['cost', 'Largest bill'],
];

function SearchBox({ value = '', onSearch }: { value?: string; onSearch: (text: string) => void }) {
  const [draft, setDraft] = useState<string>();
  useEffect(() => {
    if (draft === undefined) return undefined;
    if (draft === value) return setDraft(undefined);
    const timer = setTimeout(() => onSearch(draft), TYPING_PAUSE_MS);
    return () => clearTimeout(timer);
  }, [draft, value]);
  return (
    <label>
      Search
      <input
        type="search"
        placeholder="Client, model, session or id"
        value={draft ?? value}
        onInput={({ currentTarget }) => setDraft(currentTarget.value)}
      />
    </label>
  );
}

export function ConversationsPage({ params: { search, family, sort, offset } }: { params: Params }) {
  const query = { search, family, sort, offset };
  const loaded = useApi<FamilyPage>(withQuery('conversations', query));
  const set = (name: string) => (value: string) =>
    refine('conversations', { ...query, offset: undefined, [name]: value });
  const page = loaded.data;
  return (
    <>
      <div class="toolbar">
        <h1>Conversations</h1>
        {family ? (
          <a href={href('conversations')}>Show all sessions</a>
        ) : (
          <span class="muted">Subagents and forks are under their parent</span>
        )}
        <span class="grow" />
        <SearchBox value={search} onSearch={set('search')} />
        <Select name="Order" value={sort} options={SORTS} onChange={set('sort')} />
      </div>
      {!page && <Pending loaded={loaded} />}
      {page?.total === 0 && (
        <p class="card muted">{search || family ? 'No conversation in memory matches.' : 'No conversations yet.'}</p>
      )}
      {page && page.total > 0 && (
        <div class="card">
          <FamilyTable families={page.families} />
          <Pager total={page.total} offset={offset} onMove={set('offset')} />
        </div>
      )}
    </>
  );
}
