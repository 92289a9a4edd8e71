import { useEffect, useMemo, useRef, useState } from "react";
import uPlot from "uplot";
import type { Schemas } from "../api/client";
import { compact, count } from "../lib/format";
import { useDarkScheme } from "../lib/hooks";
import { dateTime, formats } from "../lib/time";

const DAY = 86_400;

export interface Series<Point> {
  label: string;
  /** A colour token. */
  colour: string;
  value: (point: Point) => number | null;
  /** What the legend shows while no point is under the pointer. */
  summary?: string;
}

interface ChartProps<Point> {
  label: string;
  /** Bars are stacked, the first series lowest. */
  kind: "bars" | "lines";
  points: Point[];
  series: Series<Point>[];
  format: (value: number) => string;
  height?: number;
}

const token = (name: string) => getComputedStyle(document.documentElement).getPropertyValue(name);

function options(kind: "bars" | "lines", colours: string[], step: number): Omit<uPlot.Options, "width" | "height"> {
  const axis = { stroke: token("--muted"), font: `11px ${token("--font")}`, ticks: { show: false } };
  const tick = (at: number, gap: number) =>
    (step >= DAY ? formats.utcDay : gap >= DAY ? formats.day : formats.clock).format(at * 1000);
  const series = colours
    .map(token)
    .map((colour): uPlot.Series =>
      kind === "bars"
        ? { fill: colour, width: 0, points: { show: false }, paths: uPlot.paths.bars?.({ size: [0.72, 28] }) }
        : { stroke: colour, width: 1.5, points: { show: true, size: 3, fill: colour } },
    );
  return {
    legend: { show: false },
    padding: [8, 14, 0, 0],
    cursor: { y: false, drag: { x: false }, points: { show: false } },
    // Days are UTC days.
    tzDate: step >= DAY ? (at) => uPlot.tzDate(new Date(at * 1000), "Etc/UTC") : undefined,
    scales: {
      x: { range: (_, min, max) => [min - step / 2, max + step / 2] },
      y: { range: (_, _min, max) => [0, Math.max(max * 1.1, kind === "bars" ? 4 : 0.1)] },
    },
    axes: [
      {
        ...axis,
        size: 24,
        space: 80,
        grid: { show: false },
        values: (_, ticks, _axis, _space, gap) => ticks.map((at) => tick(at, gap)),
      },
      {
        ...axis,
        size: 44,
        space: 26,
        grid: { stroke: token("--line"), width: 1 },
        values: (_, ticks) => ticks.map(compact),
      },
    ],
    // The tallest running total is drawn first, and each lower one over it.
    series: [{}, ...series.toReversed()],
  };
}

export function Chart<Point extends { at: string }>({
  label,
  kind,
  points,
  series,
  format,
  height = 190,
}: ChartProps<Point>) {
  const holder = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot>(null);
  const [pointed, setPointed] = useState<number | null>(null);
  const dark = useDarkScheme();
  const times = useMemo(() => points.map((point) => Date.parse(point.at) / 1000), [points]);
  const step = (times[1] ?? 60) - (times[0] ?? 0);
  const colours = series.map((one) => one.colour).join();

  useEffect(() => {
    const element = holder.current;
    if (!element) return undefined;
    const hooks = { setCursor: [(chart: uPlot) => setPointed(chart.cursor.idx ?? null)] };
    const chart = new uPlot(
      { ...options(kind, colours.split(","), step), width: element.clientWidth, height, hooks },
      undefined,
      element,
    );
    plot.current = chart;
    const resizes = new ResizeObserver(() => chart.setSize({ width: element.clientWidth, height }));
    resizes.observe(element);
    return () => {
      resizes.disconnect();
      chart.destroy();
    };
  }, [kind, colours, step, height, dark]);

  useEffect(() => {
    const stacked = (point: Point, upTo: number) =>
      series.slice(0, upTo + 1).reduce((sum, one) => sum + (one.value(point) ?? 0), 0);
    const values = series.map((one, index) =>
      points.map((point) => (kind === "bars" ? stacked(point, index) : one.value(point))),
    );
    plot.current?.setData([times, ...values.toReversed()]);
  }, [kind, points, series, times, height, dark]);

  const point = pointed === null ? undefined : points[pointed];
  const shown = (one: Series<Point>) => {
    const value = point && one.value(point);
    return value === undefined ? one.summary : value === null ? "–" : format(value);
  };
  return (
    <figure className="chart">
      <figcaption>
        {series.map((one) => (
          <span key={one.label}>
            <i style={{ background: `var(${one.colour})` }} />
            {one.label} <b>{shown(one)}</b>
          </span>
        ))}
        <span className="push">
          {point
            ? step >= DAY
              ? `${formats.utcDay.format(new Date(point.at))} UTC`
              : dateTime(point.at)
            : `By the ${step >= DAY ? "day" : step >= 3600 ? "hour" : "minute"}`}
        </span>
      </figcaption>
      <div ref={holder} role="img" aria-label={label} style={{ height }} />
    </figure>
  );
}

type Traffic = Omit<Schemas["TrafficPoint"], "wouldDeny"> & { wouldDeny?: number };

export function TrafficChart({ points, height }: { points: Traffic[]; height?: number }) {
  const series = useMemo(() => {
    const summed = (label: string, colour: string, value: (point: Traffic) => number) => ({
      label,
      colour,
      value,
      summary: count(points.reduce((sum, point) => sum + value(point), 0)),
    });
    const shadowed = points.some((point) => point.wouldDeny);
    return [
      summed(
        shadowed ? "Within the limit" : "Allowed",
        "--chart-allowed",
        (point) => point.allowed - (point.wouldDeny ?? 0),
      ),
      ...(shadowed ? [summed("Would have blocked", "--chart-shadow", (point) => point.wouldDeny ?? 0)] : []),
      summed("Denied", "--chart-denied", (point) => point.denied),
    ];
  }, [points]);
  return (
    <Chart
      label="Allowed and denied checks over time"
      kind="bars"
      points={points}
      series={series}
      format={count}
      height={height}
    />
  );
}
