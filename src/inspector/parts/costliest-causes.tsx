import type { Overview } from '../../admin/views.ts';
import { costliestFirst } from '../../telemetry/totals.ts';
import { money, short, whole } from '../format.ts';
import { breakHref } from '../route.ts';
import { Card, CauseTag, Table } from './basics.tsx';

const CLIENTS_SHOWN = 3;

export function CostliestCauses({ overview: { totals, offenders } }: { overview: Overview }) {
  const causes = [...totals.breaks, ...totals.misses].sort(costliestFirst);
  return (
    <Card title="Costliest causes">
      {causes.length === 0 ? (
        <p class="muted">No breaks or missed prefixes so far.</p>
      ) : (
        <Table columns={['Cause', 'The latest, and its fix', 'Clients', '#Requests', '#Tokens', '#Lost']} steady>
          <tbody>
            {causes.map(({ cause, summary, fix, count, tokens, dollars }) => {
              const clients = offenders.filter((offender) => offender.cause === cause);
              return (
                <tr key={cause}>
                  <th scope="row">
                    <a href={breakHref({ cause })}>
                      <CauseTag cause={cause} />
                    </a>
                  </th>
                  <td class="prose">
                    <a class="plain" href={breakHref({ cause })} tabIndex={-1}>
                      {summary}
                    </a>
                    <div class="muted">{fix}</div>
                  </td>
                  <td>
                    {clients.slice(0, CLIENTS_SHOWN).map(({ client }) => (
                      <div key={client}>
                        <a href={breakHref({ client, cause })}>{client}</a>
                      </div>
                    ))}
                    {clients.length > CLIENTS_SHOWN && <div class="muted">and others</div>}
                  </td>
                  <td class="num">{whole(count)}</td>
                  <td class="num">{short(tokens)}</td>
                  <td class="num">
                    <strong>{dollars > 0 ? money(dollars) : '–'}</strong>
                  </td>
                </tr>
              );
            })}
          </tbody>
        </Table>
      )}
    </Card>
  );
}
