import type { Cause } from '../admin/views.ts';
import { BREAK_CAUSES, type CauseInfo, MISS_CAUSES } from '../attribution/causes.ts';

export const CAUSES: Record<Cause, CauseInfo> = { ...BREAK_CAUSES, ...MISS_CAUSES };

export function severity(cause: Cause): 'break' | 'miss' | 'expected' {
  if (cause in MISS_CAUSES) return 'miss';
  return CAUSES[cause].expected ? 'expected' : 'break';
}
