function sharedRun(a: string[], b: string[]): number {
  const differs = a.findIndex((character, index) => character !== b[index]);
  return differs < 0 ? a.length : differs;
}

/** Two excerpts, with what lies between their common start and end picked out. */
export function TextDiff({ before, after }: { before: string; after: string }) {
  const [old, current] = [Array.from(before), Array.from(after)];
  const head = sharedRun(old, current);
  const tail = sharedRun(old.slice(head).reverse(), current.slice(head).reverse());
  const side = (name: string, text: string[], Changed: 'del' | 'ins') => (
    <div>
      <dt>{name}</dt>
      <dd>
        <pre>
          {text.slice(0, head).join('')}
          <Changed>{text.slice(head, text.length - tail).join('')}</Changed>
          {text.slice(text.length - tail).join('')}
        </pre>
      </dd>
    </div>
  );
  return (
    <dl class="diff">
      {side('Before', old, 'del')}
      {side('After', current, 'ins')}
    </dl>
  );
}
