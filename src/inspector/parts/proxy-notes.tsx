import type { TurnNotes } from '../../admin/views.ts';

/** What the proxy did to one request. */
export const ProxyNotes = ({ notes }: { notes: TurnNotes }) => (
  <ul class="notes">
    {notes.changes?.map((change) => (
      <li key={change}>{change}</li>
    ))}
    {notes.repairs?.map(({ repair, action, path, summary, text }) => (
      <li key={`${repair} ${path} ${summary}`}>
        <span class="tag proxy">
          {repair} repair {action === 'held' ? 'held back' : action}
        </span>{' '}
        <code>{path}</code> {summary}
        {text !== undefined && <pre>{text}</pre>}
      </li>
    ))}
    {notes.hold && (
      <li>
        Held {Math.round(notes.hold.ms)} ms for a sibling to write the prefix: <code>{notes.hold.ending}</code>
      </li>
    )}
    {notes.bypass && (
      <li>
        Sent as the client wrote it: <code>{notes.bypass}</code>
      </li>
    )}
    {notes.handsOff && <li>Only observed: {notes.handsOff}</li>}
    {notes.error && (
      <li>
        Failed: <code>{notes.error}</code>
      </li>
    )}
  </ul>
);
