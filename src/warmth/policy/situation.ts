/** What a conversation waits for once a reply is complete. */
export type Situation = 'opening' | 'person' | 'tool' | 'job' | 'question' | 'other';

export interface Reply {
  stopReason: string | null | undefined;
  /** Names of the tools that the reply calls. */
  pendingTools?: readonly string[];
}

const ASKS_A_PERSON = /^(ask_?(user|followup)|question$|exit_?plan_?mode$)/i;
const RUNS_LONG = /^(task|agent|bash|shell|powershell|workflow|wait|sleep|monitor|execute_command)(_?output)?$/i;

export function situationAfter({ stopReason, pendingTools = [] }: Reply, turn: number): Situation {
  if (turn === 1) return 'opening';
  if (stopReason !== 'tool_use') return stopReason === 'end_turn' ? 'person' : 'other';
  if (pendingTools.some((name) => ASKS_A_PERSON.test(name))) return 'question';
  return pendingTools.some((name) => RUNS_LONG.test(name)) ? 'job' : 'tool';
}

/**
 * Before any evidence: of the conversations that have been silent for five minutes, the share that will ever resume.
 * Round figures from reasoning, not from data. A job finishes, and a tool call is mostly held up by a permission
 * prompt; an answer is as likely as not the last one; a first request may be all there is.
 */
export const PRIOR_RETURN: Record<Situation, number> = {
  job: 0.8,
  question: 0.7,
  tool: 0.6,
  person: 0.5,
  other: 0.5,
  opening: 0.3,
};
