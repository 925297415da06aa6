import { MAX_MARKERS, type Ttl } from '../api/cache.ts';
import { changedTool, type FoundMarker } from './blocks.ts';
import { isTurnScoped, type Part } from './parts.ts';
import { refuse } from './refusal.ts';
import type { Marker } from './request.ts';

const UNMARKABLE = new Set(['thinking', 'redacted_thinking', 'fallback', 'mcp_tool_listing']);

const ttlOf = (marker: Marker): Ttl => marker.ttl ?? '5m';
const fieldOf = ({ path }: FoundMarker): string => (path ? `${path}.cache_control` : 'cache_control');

function whyUnmarkable({ block, turn }: Part): string | undefined {
  if (UNMARKABLE.has(block.type ?? '')) return `cache_control cannot be set for ${block.type} blocks`;
  if (block.type === 'text' && block.text === '') return 'cache_control cannot be set for empty text blocks';
  if (block.defer_loading || changedTool(block).definition?.defer_loading) {
    return 'cache_control cannot be set for a tool with defer_loading';
  }
  return isTurnScoped(turn) ? 'cache_control cannot be set in a message with clear_at' : undefined;
}

function checkPlace(part: Part, refuseNested: boolean): void {
  const { block, markers, path } = part;
  const reason = whyUnmarkable(part);
  if (reason) refuse(`${path}: ${reason}`);
  if (block.type === 'tool_addition' && markers.length > 1) {
    refuse(`${path}: cache_control may be set on a tool_addition block or on its definition, not both`);
  }
  const nested = markers.some((found) => found.path !== path);
  if (block.type === 'tool_result' && nested && (refuseNested || markers.length > 1)) {
    refuse(`${path}: cache_control may not be specified within \`tool_result.content\``);
  }
}

function checkOrder(markers: FoundMarker[]): void {
  markers.forEach((found, index) => {
    const previous = markers[index - 1]?.marker;
    if (!previous) return;
    if (ttlOf(found.marker) === '1h' && ttlOf(previous) === '5m') {
      refuse(
        `${fieldOf(found)}.ttl: a ttl='1h' cache_control block must not come after a ttl='5m' cache_control block.`,
      );
    }
    if (found.marker.scope === 'global' && previous.scope !== 'global') {
      refuse(`${fieldOf(found)}.scope: "global" is only valid when every preceding block is also globally scoped.`);
    }
  });
}

/** Checks every rule about markers, and sets `ttl` on the parts where a cache entry is asked for. */
export function placeMarkers(
  parts: Part[],
  automatic: Marker | null | undefined,
  { refuseNested, continuesThread }: { refuseNested: boolean; continuesThread: boolean },
): void {
  const markers: FoundMarker[] = [];
  for (const part of parts) {
    const last = part.markers.at(-1);
    if (!last) continue;
    checkPlace(part, refuseNested);
    markers.push(...part.markers);
    part.ttl = ttlOf(last.marker);
  }
  if (automatic) markers.push({ path: '', marker: automatic });
  if (markers.length > MAX_MARKERS) {
    refuse(
      `A maximum of ${MAX_MARKERS} blocks with cache_control may be provided. Found ${markers.length}.`,
      continuesThread ? 'thread_unsupported_request' : undefined,
    );
  }
  const target = automatic && parts.findLast((part) => !part.hidden && !whyUnmarkable(part));
  if (target) {
    if (target.ttl && target.ttl !== ttlOf(automatic)) {
      refuse(`cache_control.ttl: ttl='${ttlOf(automatic)}' conflicts with ttl='${target.ttl}' on ${target.path}.`);
    }
    target.ttl = ttlOf(automatic);
  }
  checkOrder(markers);
}
