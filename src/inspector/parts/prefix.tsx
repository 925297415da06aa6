import type { Segment } from '../../telemetry/record.ts';
import { plural, short } from '../format.ts';
import { Key } from './basics.tsx';

const SECTIONS = ['tools', 'system', 'messages'] as const;
const ORIGINS = { client: '', added: ' added', retimed: ' retimed', removed: ' removed' };

const isOrdinary = ({ marker, diverges }: Segment): boolean => !marker && !diverges;

/** Joins ordinary neighbours in a long history, so that the markers and the divergence stand out. */
function condensed(segments: Segment[]): Segment[] {
  const runs: Segment[] = [];
  for (const segment of segments) {
    const run = runs.at(-1);
    if (run?.section === 'messages' && run.cache === segment.cache && isOrdinary(run) && isOrdinary(segment)) {
      run.blocks += segment.blocks;
      run.tokens += segment.tokens;
    } else {
      runs.push({ ...segment });
    }
  }
  return runs;
}

function nameOf({ section, label, blocks }: Segment): string {
  if (blocks === 1) return label;
  return section === 'tools' ? `${label} +${blocks - 1}` : plural(blocks, 'block');
}

function Block({ segment }: { segment: Segment }) {
  const { section, path, label, blocks, tokens, cache, marker, diverges } = segment;
  const description = `${plural(blocks, 'block')} from ${path} (${label}), about ${plural(tokens, 'token')}, ${cache}`;
  return (
    <li class={`block ${cache} ${diverges ? 'diverges' : ''}`} title={description}>
      <span class="flags">
        {diverges && <span class="flag divergence">diverges here</span>}
        {marker && (
          <span class={`flag marker ${marker.origin}`}>
            {marker.ttl}
            {ORIGINS[marker.origin]}
          </span>
        )}
      </span>
      <span class="body">
        <span class="name">{nameOf(segment)}</span>
        <span class="size">
          {blocks > 1 && section === 'messages' && 'from '}
          {path} · {short(tokens)}
        </span>
        <span class="unseen">tokens, {cache}</span>
      </span>
    </li>
  );
}

/** The prompt in cache order: once to scale, then block by block. */
export function Prefix({ segments }: { segments: Segment[] }) {
  return (
    <>
      <div class="to-scale" aria-hidden="true">
        {segments.map(({ path, cache, tokens, diverges }) => (
          <span key={path} class={`${cache} ${diverges ? 'diverges' : ''}`} style={{ flexGrow: tokens }} />
        ))}
      </div>
      {SECTIONS.map((name) => {
        const section = condensed(segments).filter((segment) => segment.section === name);
        if (section.length === 0) return null;
        return (
          <div key={name} class="lane">
            <h4>
              {name}
              <span class="muted">{short(section.reduce((sum, { tokens }) => sum + tokens, 0))} tokens</span>
            </h4>
            <ol aria-label={name}>
              {section.map((segment) => (
                <Block key={segment.path} segment={segment} />
              ))}
            </ol>
          </div>
        );
      })}
      <ul class="keys">
        <Key swatch="read">Read</Key>
        <Key swatch="written">Written</Key>
        <Key swatch="uncached">Uncached</Key>
        <Key swatch="marker">Client's marker</Key>
        <Key swatch="marker added">Changed by cachelatch</Key>
        <li>Token counts are estimates.</li>
      </ul>
    </>
  );
}
