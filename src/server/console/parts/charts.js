// Line charts and sparklines of figures that the console has seen while it was open.

import { fill, h, svg } from "../dom.js";
import uPlot from "../vendor/uplot.js";
import { card } from "./widgets.js";

const KEPT_SECONDS = 300;

/** @typedef {[time: number, value: number | null][]} Series */
/** @type {Map<string, Series>} */
const remembered = new Map();

/**
 * Adds the present value to the series of this name, which outlives the page.
 * @param {string} name
 * @param {number | null} value
 */
export function remember(name, value) {
  const now = Date.now() / 1000;
  const series = (remembered.get(name) ?? []).filter(([time]) => time > now - KEPT_SECONDS);
  series.push([now, value]);
  remembered.set(name, series);
  return series;
}

/** @type {Map<string, import("../types.js").Pattern["latency"]>} */
const latencies = new Map();

/**
 * Adds the mean latency of the pattern's matches since the last call, if there were any.
 * @param {import("../types.js").Pattern} pattern
 */
export function rememberLatency({ name, latency }) {
  const before = latencies.get(name);
  latencies.set(name, latency);
  const matches = before ? latency.count - before.count : 0;
  return remember(
    `latency ${name}`,
    before && matches > 0 ? Math.max(0, latency.sum_seconds - before.sum_seconds) / matches : null,
  );
}

/** @param {Series} series */
export function sparkline(series) {
  const values = series.slice(-33).map(([, value]) => value ?? 0);
  if (values.length === 1) values.push(values[0]);
  const top = Math.max(...values, 1) * 1.2;
  const points = values
    .map((value, index) => `${((96 * index) / (values.length - 1)).toFixed(1)},${(23 - (21 * value) / top).toFixed(1)}`)
    .join(" ");
  const shapes = [svg("polygon", { points: `0,23 ${points} 96,23` }), svg("polyline", { points })];
  return svg("svg", { class: "sparkline", viewBox: "0 0 96 24", "aria-hidden": "true" }, ...shapes);
}

/**
 * A canvas can't use the style sheet's colours by name.
 * @param {string} name
 */
function colour(name, opacity = 100) {
  const probe = document.body.appendChild(h("i"));
  probe.style.color = `color-mix(in srgb, var(--${name}) ${opacity}%, transparent)`;
  const { color } = getComputedStyle(probe);
  probe.remove();
  return color;
}

/**
 * @param {string} title
 * @param {string} tone The name of a colour in the style sheet.
 * @param {(value: number | null | undefined) => string} format
 * @param {AbortSignal} signal
 */
export function lineChart(title, tone, format, signal) {
  const reading = h("span", { class: "reading" });
  const area = h("div", { class: "chart", role: "img", "aria-label": `Chart of ${title.toLowerCase()}` });
  const font = `11px ${getComputedStyle(document.body).fontFamily}`;
  const axis = {
    font,
    stroke: () => colour("muted"),
    ticks: { show: false },
    grid: { stroke: () => colour("line"), width: 1 },
  };
  const clock = (/** @type {number} */ time) => new Date(time * 1000).toISOString().slice(11, 19);
  const read = (/** @type {uPlot} */ { data, cursor }) => {
    const values = [...(data[1] ?? [])];
    fill(reading, format(cursor.idx == null ? values.findLast((value) => value !== null) : values[cursor.idx]));
  };
  const plot = new uPlot(
    {
      width: 400,
      height: 176,
      legend: { show: false },
      cursor: { y: false, drag: { x: false, y: false } },
      scales: {
        x: { range: (_, first, last) => [Math.min(first, last - 30), last] },
        y: { range: (_, __, top) => [0, top > 0 ? top * 1.15 : 1] },
      },
      axes: [
        { ...axis, size: 28, space: 90, grid: { show: false }, values: (_, times) => times.map(clock) },
        { ...axis, size: 60, space: 36, values: (_, values) => values.map(format) },
      ],
      series: [
        {},
        { stroke: () => colour(tone), fill: () => colour(tone, 12), width: 2, spanGaps: true, points: { show: false } },
      ],
      hooks: { setCursor: [read], setData: [read] },
    },
    [[], []],
    area,
  );
  const sizes = new ResizeObserver(() => plot.setSize({ width: area.clientWidth, height: area.clientHeight }));
  sizes.observe(area);
  signal.addEventListener("abort", () => {
    sizes.disconnect();
    plot.destroy();
  });
  /** @param {Series} series */
  const show = (series) => plot.setData([series.map(([time]) => time), series.map(([, value]) => value)]);
  return { element: card(title, reading, area), show };
}
