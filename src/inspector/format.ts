const compact = new Intl.NumberFormat('en-US', { notation: 'compact', maximumSignificantDigits: 3 });
const currency = { style: 'currency', currency: 'USD' } as const;
const cents = new Intl.NumberFormat('en-US', currency);
const smallChange = new Intl.NumberFormat('en-US', { ...currency, maximumFractionDigits: 4 });

export const whole = (count: number): string => count.toLocaleString('en-US');
export const short = (count: number): string => compact.format(count);
export const plural = (count: number, noun: string): string => `${whole(count)} ${noun}${count === 1 ? '' : 's'}`;
export const percent = (share: number | undefined): string =>
  share === undefined ? '–' : `${(share * 100).toFixed(1)}%`;

export function money(dollars: number | undefined): string {
  if (dollars === undefined) return 'unpriced';
  const size = Math.abs(dollars);
  // Sums that cancel out leave a rounding error, which must not show as -$0.00.
  return size < 0.00005 ? cents.format(0) : (size < 0.01 ? smallChange : cents).format(dollars);
}

export function duration(ms: number): string {
  const seconds = Math.round(ms / 1000);
  if (seconds < 60) return `${seconds} s`;
  // Near a 5m TTL the seconds matter.
  if (seconds < 600 && seconds % 60 > 0) return `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

export const timeOfDay = (at: number): string => new Date(at).toLocaleTimeString('en-GB');

export function when(at: number): string {
  const date = new Date(at);
  if (date.toDateString() === new Date().toDateString()) return timeOfDay(at);
  return `${date.toLocaleDateString('en-GB', { day: 'numeric', month: 'short' })} ${timeOfDay(at)}`;
}
