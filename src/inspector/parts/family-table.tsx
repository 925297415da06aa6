import type { Family } from '../../admin/views.ts';
import { money, plural, when, whole } from '../format.ts';
import { conversationHref, href } from '../route.ts';
import { HitMeter, Table } from './basics.tsx';

const COLUMNS = ['Conversation', 'Model', '#Requests', '#Hit rate', '#Breaks', '#Lost', '#Bill', '#Last seen'];
const MAX_INDENT = 5;

function Row({ member, current }: { member: Family['members'][number]; current: boolean }) {
  const { id, client, session, agent, forkOf, depth } = member;
  const role = forkOf ? 'fork' : agent ? 'subagent' : depth > 0 ? 'same session' : undefined;
  return (
    <tr class={current ? 'current' : undefined}>
      <th scope="row">
        <span class="tree" style={{ paddingLeft: `${Math.min(depth, MAX_INDENT)}rem` }}>
          <a href={conversationHref(id)} aria-current={current ? 'page' : undefined}>
            {depth === 0 ? client : (agent ?? id)}
          </a>
          {role && <span class="tag">{role}</span>}
          {depth === 0 && <span class="muted id">{agent ?? session ?? id}</span>}
        </span>
      </th>
      <td class="muted">{member.model}</td>
      <td class="num">{whole(member.requests)}</td>
      <td class="num">
        <HitMeter tokens={member.tokens} />
      </td>
      <td class={`num ${member.breaks > 0 ? 'bad' : 'muted'}`}>{whole(member.breaks)}</td>
      <td class="num">{member.lostDollars > 0 ? money(member.lostDollars) : '–'}</td>
      <td class="num">{money(member.dollars)}</td>
      <td class="num muted">{when(member.lastAt)}</td>
    </tr>
  );
}

export const FamilyTable = ({ families, current }: { families: Family[]; current?: string }) => (
  <Table columns={COLUMNS} steady>
    {families.map(({ id, size, members }) => (
      <tbody key={id} class="family">
        {members.map((member) => (
          <Row key={member.id} member={member} current={member.id === current} />
        ))}
        {size > members.length && (
          <tr>
            <td colSpan={COLUMNS.length}>
              <a class="muted" href={href('conversations', { family: id })}>
                and {plural(size - members.length, 'other')}
              </a>
            </td>
          </tr>
        )}
      </tbody>
    ))}
  </Table>
);
