// Charts of what this tab has seen while the page was open.

import { useRef } from "preact/hooks";
import { Chart } from "./chart.js";
import { formatClock, readersZone } from "./time.js";

const KEPT_SECONDS = 120;
const LEAST_SPAN_SECONDS = 20;
/** Samples that are further apart say nothing of what lay between. */
const GAP_SECONDS = 3.5;

export interface Sample<T> {
  at: number;
  /** `undefined` while it could not be known. */
  value: T | undefined;
}

export function useSamples<T>(value: T | undefined, readAt: number): Sample<T>[] {
  const samples = useRef<Sample<T>[]>([]);
  const [at, last] = [readAt / 1000, samples.current.at(-1)];
  if (!last || at > last.at + 0.5) {
    const gap = last && at - last.at > GAP_SECONDS ? [{ at: last.at + 0.1, value: undefined }] : [];
    samples.current = [...samples.current, ...gap, { at, value }].filter((sample) => sample.at > at - KEPT_SECONDS);
  }
  return samples.current;
}

interface Props<T> {
  title: string;
  samples: Sample<T>[];
  of: Record<string, (value: T) => number>;
  /** Draws by how much each count rises in a second. */
  isRate?: boolean;
}

export function LiveChart<T>({ title, samples, of, isRate }: Props<T>) {
  const point = (read: (value: T) => number) => (now: Sample<T>, place: number) => {
    const before = samples[place - 1];
    if (now.value === undefined || !isRate) return now.value === undefined ? null : read(now.value);
    if (before?.value === undefined) return null;
    const rise = read(now.value) - read(before.value);
    // A rebuilt gate starts some counts again.
    return rise < 0 ? null : Math.round(rise / (now.at - before.at));
  };
  const xs = samples.map(({ at }) => at);
  const [first = 0, last = 0] = [xs[0], xs.at(-1)];
  return (
    <Chart
      title={title}
      note={`Times in ${readersZone.get()}`}
      kind="lines"
      xs={xs}
      range={[first, Math.max(last, first + LEAST_SPAN_SECONDS)]}
      series={Object.entries(of).map(([label, read]) => ({ label, values: samples.map(point(read)) }))}
      formatX={(seconds) => formatClock(seconds * 1000)}
    />
  );
}
