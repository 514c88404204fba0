import "uplot/dist/uPlot.min.css";
import { useEffect, useRef } from "preact/hooks";
import uPlot from "uplot";
import { useStore } from "../../common/store.js";
import { color, font, isDark } from "./colors.js";
import { LOCALE, number } from "./format.js";

export interface Series {
  label: string;
  /** `null` leaves a gap. */
  values: (number | null)[];
}

interface Props {
  title: string;
  note?: string;
  kind: "lines" | "bars";
  xs: number[];
  series: Series[];
  formatX: (x: number) => string;
  formatY?: (y: number) => string;
  range: [number, number];
}

const HEIGHT = 190;
const BARS_WIDTH = 0.7;
const COMPACT = new Intl.NumberFormat(LOCALE, { notation: "compact", maximumFractionDigits: 1 });
const WHOLE_STEPS = Array.from({ length: 16 }, (_, power) => [1, 2, 5].map((step) => step * 10 ** power)).flat();

/** `props` gives the latest, as the plot outlives a drawing of the page. */
function options(props: () => Props): uPlot.Options {
  const { kind, series } = props();
  const axis = { stroke: color("soft"), font: font(11), ticks: { show: false }, incrs: WHOLE_STEPS };
  const formatY = (y: number) => (props().formatY ?? COMPACT.format)(y);
  const width = BARS_WIDTH / series.length;
  const beside = (place: number) =>
    uPlot.paths.bars?.({
      radius: 0.15,
      disp: {
        x0: { unit: 1, values: () => props().xs.map((x) => x - BARS_WIDTH / 2 + place * width) },
        size: { unit: 1, values: () => [width] },
      },
    });
  return {
    width: 0,
    height: HEIGHT,
    padding: [10, 24, 0, 0],
    cursor: { y: false, drag: { x: false }, points: { show: false } },
    scales: {
      x: { time: false, range: () => props().range },
      y: { range: (_, min, max) => [Math.min(min * 1.1, 0), Math.max(max * 1.1, 4)] },
    },
    axes: [
      { ...axis, size: 28, space: 80, grid: { show: false }, values: (_, xs) => xs.map(props().formatX) },
      {
        ...axis,
        grid: { stroke: color("line"), width: 1 },
        values: (_, ys) => ys.map(formatY),
        size: (_, labels) => 16 + 7 * Math.max(3, ...(labels ?? []).map((label) => label.length)),
      },
    ],
    series: [
      { label: "At", value: (_, x) => (x === null ? "–" : props().formatX(x)) },
      ...series.map(({ label }, place): uPlot.Series => {
        const stroke = color(`series-${place}`);
        const look =
          kind === "bars" ? { paths: beside(place), fill: stroke, width: 0 } : { fill: `${stroke}22`, width: 2 };
        const value = (_: uPlot, y: number | null) => (y === null ? "–" : (props().formatY ?? number)(y));
        return { label, stroke, points: { show: false }, value, ...look };
      }),
    ],
  };
}

export function Chart(props: Props) {
  const [frame, plot, latest] = [useRef<HTMLDivElement>(null), useRef<uPlot>(null), useRef(props)];
  const data = (): uPlot.AlignedData => [latest.current.xs, ...latest.current.series.map(({ values }) => values)];
  latest.current = props;
  useEffect(() => {
    if (!frame.current) return;
    const drawn = new uPlot(
      options(() => latest.current),
      data(),
      frame.current,
    );
    const sizes = new ResizeObserver(
      ([size]) => size && drawn.setSize({ width: size.contentRect.width, height: HEIGHT }),
    );
    sizes.observe(frame.current);
    plot.current = drawn;
    return () => {
      sizes.disconnect();
      drawn.destroy();
    };
  }, [useStore(isDark)]);
  useEffect(() => plot.current?.setData(data()));
  return (
    <figure class="card chart">
      <figcaption class="toolbar">
        {props.title} <span class="hint">{props.note}</span>
      </figcaption>
      <div ref={frame} class="plot" />
    </figure>
  );
}
