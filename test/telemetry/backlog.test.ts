import { expect, onTestFinished, test, vi } from 'vitest';
import { Backlog } from '../../src/telemetry/backlog.ts';
import { request } from '../admin/records.ts';

test('a lone record reaches its sinks unasked, and so does a later one', () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const sink = vi.fn();
  const backlog = new Backlog([sink], () => {});
  const records = [request(), request()];
  for (const record of records) {
    vi.runAllTimers();
    backlog.add(record);
    vi.advanceTimersByTime(50);
    expect(sink).toHaveBeenLastCalledWith(record);
  }
  expect(sink).toHaveBeenCalledTimes(2);
});

test('a sink that throws costs no other sink or record', () => {
  const fault = new Error('broken');
  const [first, second, onError] = [vi.fn(), vi.fn(), vi.fn()];
  first.mockImplementationOnce(() => {
    throw fault;
  });
  const backlog = new Backlog([first, second], onError);
  const records = [request(), request()];
  for (const record of records) backlog.add(record);
  backlog.flush();
  expect([first, second, onError].map(({ mock }) => mock.calls.flat())).toEqual([records, records, [fault]]);
});
