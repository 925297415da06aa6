import { BarController, BarElement, CategoryScale, Chart, LinearScale, type Plugin, Tooltip } from 'chart.js';
import { useEffect, useRef, useState } from 'preact/hooks';
import { promptTokens, type Tokens } from '../../api/pricing.ts';
import { short } from '../format.ts';
import { Key, SERIES } from './basics.tsx';

Chart.register(BarController, BarElement, CategoryScale, LinearScale, Tooltip);

export interface Bar {
  label: string;
  tokens: Tokens;
  /** The colour of the triangle over the bar. */
  mark?: 'break' | 'miss' | 'expected';
  /** Written on a dashed line before the bar. */
  gap?: string;
  /** More lines for the tooltip. */
  notes: string[];
  href?: string;
}

const HEADROOM = 32;
const DARK = matchMedia('(prefers-color-scheme: dark)');
const colour = (name: string): string => getComputedStyle(document.body).getPropertyValue(`--${name}`);

function drawMarks(chart: Chart<'bar'>, bars: Bar[]): void {
  const { ctx, chartArea, scales } = chart;
  const { x, y } = scales;
  if (!x || !y) return;
  const slot = chartArea.width / bars.length;
  let freeFrom = 0;
  ctx.save();
  ctx.font = `11px ${Chart.defaults.font.family}`;
  ctx.textAlign = 'center';
  ctx.setLineDash([3, 3]);
  ctx.strokeStyle = colour('muted');
  bars.forEach(({ tokens, mark, gap }, index) => {
    const middle = x.getPixelForValue(index);
    if (gap) {
      const edge = middle - slot / 2;
      ctx.stroke(new Path2D(`M${edge} ${chartArea.bottom}V${chartArea.top - HEADROOM / 2}`));
      const half = ctx.measureText(gap).width / 2;
      const centre = Math.min(edge, chart.width - half);
      if (centre - half > freeFrom) {
        ctx.fillStyle = colour('muted');
        ctx.fillText(gap, centre, chartArea.top - HEADROOM / 2 - 5);
        freeFrom = centre + half + 8;
      }
    }
    if (mark) {
      ctx.fillStyle = colour(mark);
      ctx.fill(new Path2D(`M${middle} ${y.getPixelForValue(promptTokens(tokens)) - 3}l-5 -8h10z`));
    }
  });
  ctx.restore();
}

function createChart(canvas: HTMLCanvasElement, bars: () => Bar[]): Chart<'bar'> {
  Chart.defaults.font.family = getComputedStyle(canvas).fontFamily;
  Chart.defaults.color = colour('muted');
  const marks: Plugin<'bar'> = { id: 'marks', afterDatasetsDraw: (chart) => drawMarks(chart, bars()) };
  return new Chart(canvas, {
    type: 'bar',
    data: {
      datasets: SERIES.map(({ key, name }) => ({ label: name, data: [], backgroundColor: colour(key) })),
    },
    plugins: [marks],
    options: {
      animation: false,
      maintainAspectRatio: false,
      layout: { padding: { top: HEADROOM } },
      interaction: { mode: 'index', intersect: false },
      datasets: { bar: { maxBarThickness: 44, categoryPercentage: 0.9 } },
      scales: {
        x: { stacked: true, grid: { display: false }, ticks: { maxRotation: 0, autoSkipPadding: 24 } },
        y: {
          stacked: true,
          border: { display: false },
          grid: { color: colour('line') },
          ticks: { maxTicksLimit: 7, callback: (value) => short(Number(value)) },
        },
      },
      plugins: {
        tooltip: { callbacks: { footer: ([item]) => bars()[item?.dataIndex ?? -1]?.notes } },
      },
      onHover: (_event, [element]) => {
        canvas.style.cursor = bars()[element?.index ?? -1]?.href ? 'pointer' : '';
      },
      onClick: (_event, [element]) => {
        const href = bars()[element?.index ?? -1]?.href;
        if (href) location.assign(href);
      },
    },
  });
}

export const ChartKeys = () => (
  <ul class="keys">
    {SERIES.map(({ key, name }) => (
      <Key key={key} swatch={key}>
        {name}
      </Key>
    ))}
    <Key swatch="triangle">Break</Key>
  </ul>
);

/** Stacked bars of input tokens by cache state. `summary` stands in for it with a screen reader. */
export function TokenChart({ bars, summary }: { bars: Bar[]; summary: string }) {
  const canvas = useRef<HTMLCanvasElement>(null);
  const chart = useRef<Chart<'bar'> | undefined>(undefined);
  const drawn = useRef(bars);
  const [dark, setDark] = useState(DARK.matches);

  useEffect(() => {
    const follow = (): void => setDark(DARK.matches);
    DARK.addEventListener('change', follow);
    const made = createChart(canvas.current as HTMLCanvasElement, () => drawn.current);
    chart.current = made;
    return () => {
      DARK.removeEventListener('change', follow);
      made.destroy();
    };
  }, [dark]);

  useEffect(() => {
    if (!chart.current) return;
    const { data } = chart.current;
    drawn.current = bars;
    data.labels = bars.map(({ label }) => label);
    SERIES.forEach(({ key }, index) => {
      const dataset = data.datasets[index];
      if (dataset) dataset.data = bars.map(({ tokens }) => tokens[key]);
    });
    chart.current.update();
  }, [bars, dark]);

  return (
    <div class="chart">
      <canvas ref={canvas} role="img" aria-label={summary} />
    </div>
  );
}
