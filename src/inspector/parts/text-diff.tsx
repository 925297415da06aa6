import { useEffect, useRef } from 'preact/hooks';

const words = (text: string): string[] => text.match(/\w+|./gsu) ?? [];

function sharedRun(a: string[], b: string[]): number {
  const differs = a.findIndex((word, index) => word !== b[index]);
  return differs < 0 ? a.length : differs;
}

interface SideProps {
  name: string;
  text: string[];
  head: number;
  tail: number;
  Changed: 'del' | 'ins';
}

function Side({ name, text, head, tail, Changed }: SideProps) {
  const box = useRef<HTMLPreElement>(null);
  const start = text.slice(0, head).join('');
  useEffect(() => {
    const changed = box.current?.querySelector(Changed);
    if (changed) box.current?.scrollTo(0, changed.offsetTop - box.current.clientHeight / 2);
  }, [start]);
  return (
    <div>
      <dt>{name}</dt>
      <dd>
        <pre ref={box}>
          {start}
          <Changed>{text.slice(head, text.length - tail).join('')}</Changed>
          {text.slice(text.length - tail).join('')}
        </pre>
      </dd>
    </div>
  );
}

/** Two excerpts, with the words between their common start and end picked out. */
export function TextDiff({ before, after }: { before: string; after: string }) {
  const [old, current] = [words(before), words(after)];
  const head = sharedRun(old, current);
  const tail = sharedRun(old.slice(head).reverse(), current.slice(head).reverse());
  return (
    <dl class="diff">
      <Side name="Before" text={old} head={head} tail={tail} Changed="del" />
      <Side name="After" text={current} head={head} tail={tail} Changed="ins" />
    </dl>
  );
}
