export type BreakCause =
  | 'model_changed'
  | 'tools_added'
  | 'tools_removed'
  | 'tools_edited'
  | 'tools_reordered'
  | 'system_changed'
  | 'history_changed'
  | 'params_changed'
  | 'betas_changed'
  | 'ttl_changed'
  | 'expired'
  | 'lookback_exceeded'
  | 'markers_missing'
  | 'credential_changed'
  | 'context_edited'
  | 'compacted'
  | 'proxy_rewrite'
  | 'unexplained';

export type MissCause = 'no_markers' | 'volatile_marker' | 'cold_fan_out' | 'below_minimum' | 'fork_diverged';

export type ChangeKind =
  | 'clock'
  | 'date'
  | 'id'
  | 'number'
  | 'text'
  | 'key_order'
  | 'block_added'
  | 'block_removed'
  | 'result_cleared'
  | 'thinking_stripped'
  | 'image_dropped'
  | 'window_slid'
  | 'cache_edits_moved';

export interface CauseInfo {
  meaning: string;
  fix: string;
  /** A drop that the client asked for: counted, never alerted on. */
  expected?: true;
}

export const BREAK_CAUSES: Record<BreakCause, CauseInfo> = {
  model_changed: {
    meaning: 'Another model served the conversation, and each model has its own cache.',
    fix: 'Keep one model for a conversation, and give work for another model to a subagent.',
  },
  tools_added: {
    meaning: 'The tool list gained a tool.',
    fix: 'Declare every tool from the first request, or add late ones with defer_loading or a tool_addition block.',
  },
  tools_removed: {
    meaning: 'The tool list lost a tool.',
    fix: 'Keep the list as it was, and withdraw the tool with a tool_removal block.',
  },
  tools_edited: {
    meaning: "A tool's definition changed.",
    fix: 'Build tool definitions once for a conversation, with no changing values in them.',
  },
  tools_reordered: {
    meaning: 'The same tools came in another order.',
    fix: 'Send tools in a fixed order, or let the tool-order rule do it in enforce mode.',
  },
  system_changed: {
    meaning: 'The system prompt changed.',
    fix: 'Freeze the system prompt, and put what changes in a message at the end of the history.',
  },
  history_changed: {
    meaning: 'An earlier message was edited, moved or dropped.',
    fix: 'Only append to the history, and when it must shrink, cut a lot at once.',
  },
  params_changed: {
    meaning: 'A parameter that is part of the cache key changed.',
    fix: 'Keep thinking, effort, tool_choice, speed and the output format the same for a whole conversation.',
  },
  betas_changed: {
    meaning: 'The set of betas changed, and nothing else did.',
    fix: 'Send every beta that a conversation will need from its first request on.',
  },
  ttl_changed: {
    meaning: 'A 1h marker followed a prefix that was cached for 5m.',
    fix: 'Choose the TTL when the conversation starts, and keep it.',
  },
  expired: {
    meaning: 'The conversation was idle for longer than its TTL.',
    fix: 'Use a 1h TTL for conversations that pause, or turn on --ttl auto or --keep-alive.',
  },
  lookback_exceeded: {
    meaning: 'No marker was within 20 positions after the cached prefix.',
    fix: "Keep a second marker on the previous request's last block.",
  },
  markers_missing: {
    meaning: 'The request had no marker at or after the end of the cached prefix.',
    fix: 'Mark the last block of every request, or set the top-level cache_control.',
  },
  credential_changed: {
    meaning: "The conversation moved to another workspace's credential.",
    fix: 'Route all of a session to one workspace.',
  },
  context_edited: {
    meaning: 'The API cleared old content, as the request asked.',
    fix: 'Raise clear_at_least, so that clearing happens less often.',
    expected: true,
  },
  compacted: {
    meaning: 'The history was replaced by a summary.',
    fix: 'Keep a marker on the system prompt, so that it outlives the compaction.',
    expected: true,
  },
  proxy_rewrite: {
    meaning: "The client's own request would have hit the cache, and what cachelatch sent did not.",
    fix: 'Switch to --mode observe and report this bug in cachelatch with the log record.',
  },
  unexplained: {
    meaning: 'Nothing that cachelatch can see changed.',
    fix: "If it keeps happening, turn on --diagnostics to get the API's own reason.",
  },
};

export const MISS_CAUSES: Record<MissCause, CauseInfo> = {
  no_markers: {
    meaning: 'A prefix came again, but no marker had cached it.',
    fix: 'Mark the last block that will be sent again.',
  },
  volatile_marker: {
    meaning: 'The marker sat on a block that never came again.',
    fix: 'Put the marker before the reminder or question that changes on every request.',
  },
  cold_fan_out: {
    meaning: 'Requests with the same prefix started before the first one had cached it.',
    fix: 'Stream the first request, and start the others when its response begins.',
  },
  below_minimum: {
    meaning: "The prefix that came again is shorter than the model's minimum.",
    fix: 'Move more of the stable text ahead of what changes, or accept the small cost.',
  },
  fork_diverged: {
    meaning: "A fork kept its parent's history but changed the model, tools, system prompt or parameters.",
    fix: "Send forks and summary requests with the parent's model, tools, system prompt and parameters.",
  },
};
