// Line and bar charts. Floating point only places the marks: each value that is read out is text.

import { fill, h, svg } from "../core/dom.js";
import { language, t } from "../core/language.js";
import { empty } from "./parts.js";

const HEIGHT = 176;
const MARGIN = { top: 10, right: 12, bottom: 24, left: 54 };
const LABEL_WIDTH = 96;

/** @typedef {{ x: (x: number) => number, y: (y: number) => number, step: number }} Scale */

/**
 * @param {"line" | "steps" | "bars"} shape Bars stand at whole numbers.
 * @param {string} title
 * @param {Series[]} series
 * @param {(x: number) => string} name What a place on the horizontal axis is called.
 */
export function chart(shape, title, series, name) {
  const xs = [...new Set(series.flatMap((it) => it.points.map(({ x }) => x)))].sort(
    (a, b) => a - b,
  );
  if (xs.length === 0) return empty(t("Nothing to draw."));
  const readout = h("div", { class: "readout", "aria-live": "polite" });
  const plot = h("div", { class: "plot", tabindex: 0, role: "img", "aria-label": title });
  plot.dataset.key = title;
  const cursor = svg("line", { class: "cursor", y1: MARGIN.top, y2: HEIGHT - MARGIN.bottom });
  const ticks = ticksFor(series.flatMap((it) => it.points.map(({ y }) => y ?? 0)));
  let scale = scaleFor(shape, xs, ticks, 0);
  let chosen = xs.length - 1;

  const choose = (/** @type {number} */ index) => {
    chosen = Math.max(0, Math.min(xs.length - 1, index));
    const at = xs[chosen] ?? 0;
    for (const end of ["x1", "x2"]) cursor.setAttribute(end, String(scale.x(at)));
    const values = series.map(({ label, tone, points }) => {
      const point = points.findLast(({ x }) => (shape === "steps" ? x <= at : x === at));
      return h("span", `key ${tone}`, label, " ", h("b", {}, point?.text ?? "—"));
    });
    fill(readout, values, h("span", "faint", name(at)));
  };
  new ResizeObserver(() => {
    const width = plot.clientWidth;
    if (width === 0) return;
    scale = scaleFor(shape, xs, ticks, width);
    const marks = series.map((it, place) =>
      shape === "bars" ? bars(it, place, series.length, scale) : line(it, shape === "steps", scale),
    );
    fill(
      plot,
      svg(
        "svg",
        { width, height: HEIGHT, "aria-hidden": "true" },
        axes(xs, ticks, name, scale, width),
        marks,
        cursor,
      ),
    );
    choose(chosen);
  }).observe(plot);
  plot.onpointermove = ({ clientX }) => {
    const left = clientX - plot.getBoundingClientRect().left;
    const distances = xs.map((x) => Math.abs(scale.x(x) - left));
    choose(distances.indexOf(Math.min(...distances)));
  };
  plot.onpointerleave = () => choose(xs.length - 1);
  plot.onkeydown = ({ key }) =>
    choose(chosen + Number(key === "ArrowRight") - Number(key === "ArrowLeft"));
  choose(chosen);
  return h("div", "chart", readout, plot);
}

/**
 * Round values that span all of `ys`, and zero.
 * @param {number[]} ys
 */
function ticksFor(ys) {
  const low = Math.min(0, ...ys);
  const high = Math.max(0, ...ys) || (low === 0 ? 1 : 0);
  const rough = (high - low) / 4;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 2.5, 5].find((it) => it * power >= rough) ?? 10);
  const first = Math.floor(low / step);
  return Array.from({ length: Math.ceil(high / step) - first + 1 }, (_, n) => (first + n) * step);
}

/**
 * @param {string} shape
 * @param {number[]} xs
 * @param {number[]} ticks
 * @param {number} width
 * @returns {Scale}
 */
function scaleFor(shape, xs, ticks, width) {
  const room = shape === "bars" || xs.length === 1 ? 0.5 : 0;
  const [left, right] = [(xs[0] ?? 0) - room, (xs.at(-1) ?? 0) + room];
  const [low, high] = [ticks[0] ?? 0, ticks.at(-1) ?? 1];
  const step = (width - MARGIN.left - MARGIN.right) / (right - left);
  const rise = (HEIGHT - MARGIN.top - MARGIN.bottom) / (high - low);
  return {
    step,
    x: (x) => MARGIN.left + (x - left) * step,
    y: (y) => MARGIN.top + (high - y) * rise,
  };
}

/** @type {Record<string, Intl.NumberFormat>} */
const compact = {};

/**
 * @param {number[]} xs
 * @param {number[]} ticks
 * @param {(x: number) => string} name
 * @param {Scale} scale
 * @param {number} width
 */
function axes(xs, ticks, name, scale, width) {
  const brief = { notation: /** @type {const} */ ("compact"), maximumSignificantDigits: 3 };
  const format = compact[language()] ?? new Intl.NumberFormat(language(), brief);
  compact[language()] = format;
  const levels = ticks.map((tick) => {
    const y = Math.round(scale.y(tick)) + 0.5;
    return [
      svg("line", {
        class: tick ? "level" : "zero",
        x1: MARGIN.left,
        x2: width - MARGIN.right,
        y1: y,
        y2: y,
      }),
      svg("text", { x: MARGIN.left - 8, y: y + 4, "text-anchor": "end" }, format.format(tick)),
    ];
  });
  let free = 0;
  const labels = xs.map((at) => {
    const x = scale.x(at);
    if (x < free || (free > 0 && x > width - LABEL_WIDTH / 3)) return null;
    const text = name(at);
    free = x + Math.max(LABEL_WIDTH, text.length * 9);
    return svg("text", { x, y: HEIGHT - 6, "text-anchor": "middle" }, text);
  });
  return [levels, labels];
}

/**
 * @param {Series} series
 * @param {boolean} isStepped A balance stays as it is until it changes.
 * @param {Scale} scale
 */
function line({ tone, points }, isStepped, scale) {
  const has = (/** @type {number} */ n) => (points[n]?.y ?? null) !== null;
  const dots = points.map(
    ({ x, y }, n) =>
      y !== null && !has(n + 1) && svg("circle", { cx: scale.x(x), cy: scale.y(y), r: 2.5 }),
  );
  const parts = points.map(({ x, y }, n) => {
    if (y === null) return "";
    const [left, top] = [scale.x(x).toFixed(1), scale.y(y).toFixed(1)];
    if (!has(n - 1)) return `M${left} ${top}`;
    return isStepped ? `H${left}V${top}` : `L${left} ${top}`;
  });
  const d = parts.join("");
  const isWhole = points.length > 0 && parts.every(Boolean);
  const area = `${d}V${scale.y(0)}H${scale.x(points[0]?.x ?? 0)}z`;
  return svg(
    "g",
    { class: tone },
    isWhole && svg("path", { class: "area", d: area }),
    svg("path", { class: "line", d }),
    dots,
  );
}

/**
 * @param {Series} series
 * @param {number} place
 * @param {number} places
 * @param {Scale} scale
 */
function bars({ tone, points }, place, places, scale) {
  const width = Math.min(22, (scale.step * 0.76) / places);
  const d = points.map(({ x, y }) => {
    const left = scale.x(x) + (place - places / 2) * width;
    return `M${left} ${scale.y(0)}V${scale.y(y ?? 0)}h${width}V${scale.y(0)}z`;
  });
  return svg("path", { class: `bars ${tone}`, d: d.join("") });
}
