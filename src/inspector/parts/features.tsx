import { FEATURE_FLAGS, type Feature } from '../../telemetry/record.ts';
import type { FeatureTotal, TotalsSnapshot } from '../../telemetry/totals.ts';
import { money, plural, whole } from '../format.ts';
import { Card, Table, toneOf } from './basics.tsx';

function Pings({ totals: { pings, wastedPings, bill } }: { totals: TotalsSnapshot }) {
  const { hit = 0, miss = 0, error = 0 } = pings;
  if (hit + miss + error === 0) return null;
  return (
    <p class="muted">
      Keep-alive spent {money(bill.keepAlive)} on {plural(hit + miss + error, 'ping')}: {whole(hit)} hit, {whole(miss)}{' '}
      missed and {whole(error)} failed. {plural(wastedPings.count, 'wasted ping')} cost {money(wastedPings.dollars)}.
    </p>
  );
}

/** What each opt-in feature has saved, or would have. */
export function Features({ totals, enabled }: { totals: TotalsSnapshot; enabled: Feature[] }) {
  const idle = enabled
    .filter((feature) => !totals.features.some((total) => total.feature === feature && total.enabled))
    .map(
      (feature): FeatureTotal => ({ feature, flag: FEATURE_FLAGS[feature], enabled: true, saved: 0, cost: 0, net: 0 }),
    );
  const features = [...totals.features, ...idle];
  return (
    <Card title="Opt-in features" aside={<span class="muted">Estimates, each on its own: they do not add up</span>}>
      {features.length === 0 ? (
        <p class="muted">
          No advice yet. Once keep-alive, a learned TTL or a repair would have changed the bill, this says by how much.
        </p>
      ) : (
        <Table columns={['Flag', 'State', '#Saving', '#Cost', '#Net']}>
          <tbody>
            {features.map(({ flag, enabled: on, saved, cost, net }) => (
              <tr key={`${flag} ${on}`}>
                <th scope="row">
                  <code>{flag}</code>
                </th>
                <td>
                  <span class={`tag ${on ? 'proxy' : ''}`}>{on ? 'on' : 'off'}</span>{' '}
                  {!on && <span class="muted">{net > 0 ? 'would have saved' : 'would not have paid'}</span>}
                </td>
                <td class="num">{money(saved)}</td>
                <td class="num">{money(cost)}</td>
                <td class={`num ${toneOf(net)}`}>
                  <strong>{money(net)}</strong>
                </td>
              </tr>
            ))}
          </tbody>
        </Table>
      )}
      <Pings totals={totals} />
    </Card>
  );
}
