import { whole } from '../format.ts';

const PAGE_SIZE = 25;

interface SelectProps {
  name: string;
  value?: string;
  /** Pairs of value and text. */
  options: [string, string][];
  onChange: (value: string) => void;
}

export const Select = ({ name, value = '', options, onChange }: SelectProps) => (
  <label>
    {name}
    <select aria-label={name} value={value} onChange={({ currentTarget }) => onChange(currentTarget.value)}>
      {options.map(([option, text]) => (
        <option key={option} value={option}>
          {text}
        </option>
      ))}
    </select>
  </label>
);

export function Pager({ total, offset, onMove }: { total: number; offset?: string; onMove: (offset: string) => void }) {
  const start = Number(offset ?? 0);
  const end = Math.min(start + PAGE_SIZE, total);
  if (total <= PAGE_SIZE && start === 0) return null;
  // A disabled button would drop the keyboard's focus.
  const step = (text: string, to: number, possible: boolean) => (
    <button type="button" aria-disabled={!possible} onClick={() => possible && onMove(String(to))}>
      {text}
    </button>
  );
  return (
    <nav class="pager" aria-label="More results">
      {step('Previous', Math.max(0, start - PAGE_SIZE), start > 0)}
      <span class="muted">
        {whole(Math.min(start + 1, end))}–{whole(end)} of {whole(total)}
      </span>
      {step('Next', end, end < total)}
    </nav>
  );
}
