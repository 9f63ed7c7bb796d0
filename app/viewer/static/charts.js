// Line charts of scalars, and ridges of histograms.

import { clamp, fill, html, svg } from "./dom.js";

const [WIDTH, HEIGHT] = [400, 240];
const [LEFT, RIGHT, TOP, BOTTOM] = [52, WIDTH - 14, 8, HEIGHT - 22];

export function short(number, digits = 4) {
  if (!Number.isFinite(number) || number === 0) return String(number);
  const size = Math.abs(number);
  if (size < 1e-4 || size >= 1e9) return Number(number.toExponential(digits - 1)).toExponential();
  const [unit, suffix] = size >= 1e6 ? [1e6, "M"] : size >= 1e4 ? [1e3, "k"] : [1, ""];
  return Number((number / unit).toPrecision(digits)) + suffix;
}

/** A linear map from the range of these numbers to pixels, with round ticks. */
function scale(numbers, from, to, smallestTick = 0) {
  let [low, high] = numbers
    .filter(Number.isFinite)
    .reduce(([a, b], x) => [Math.min(a, x), Math.max(b, x)], [Infinity, -Infinity]);
  if (low > high) [low, high] = [0, 1];
  if (high - low <= Math.abs(high) * 1e-12)
    [low, high] = [-1, 1].map((side) => low + side * (smallestTick || Math.abs(low) / 2 || 1));
  const power = 10 ** Math.floor(Math.log10((high - low) / 5));
  const tick = Math.max(power * ([1, 2, 5].find((times) => times * power * 6 >= high - low) ?? 10), smallestTick);
  const first = Math.ceil(low / tick);
  return Object.assign((x) => from + ((x - low) / (high - low)) * (to - from), {
    back: (pixel) => low + ((pixel - from) / (to - from)) * (high - low),
    ticks: Array.from({ length: Math.floor(high / tick) - first + 1 || 0 }, (_, index) => (first + index) * tick),
  });
}

function chart(x, y, yLabel, ...content) {
  const [column, row] = [(tick) => ({ x1: x(tick), x2: x(tick) }), (tick) => ({ y1: y(tick), y2: y(tick) })];
  const grid = [
    x.ticks.map((tick) => [
      svg("line", { ...column(tick), y1: TOP, y2: BOTTOM }),
      svg("text", { x: x(tick), y: BOTTOM + 15, "text-anchor": "middle" }, short(tick, 7)),
    ]),
    y.ticks.map((tick) => [
      svg("line", { ...row(tick), x1: LEFT, x2: RIGHT }),
      svg("text", { x: LEFT - 5, y: y(tick) + 3.5, "text-anchor": "end" }, yLabel(tick)),
    ]),
  ];
  const plot = { x: LEFT - 4, y: 0, width: RIGHT - LEFT + 8, height: BOTTOM + 4 };
  const clipped = svg("svg", { ...plot, viewBox: Object.values(plot).join(" ") }, content);
  return svg(
    "svg",
    { class: "fs-chart", viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img" },
    svg("g", { class: "fs-grid" }, grid),
    clipped,
  );
}

/** A line that breaks where a value is not finite. A lone point shows as a dot. */
function path(xs, ys) {
  const point = (at) => `${xs[at].toFixed(1)},${ys[at].toFixed(1)}`;
  return ys
    .map((y, at) => (!Number.isFinite(y) ? "" : Number.isFinite(ys[at - 1]) ? `L${point(at)}` : `M${point(at)}h0`))
    .join("");
}

const pixelOf = (element, event) =>
  new DOMPoint(event.clientX, event.clientY).matrixTransform(element.getScreenCTM().inverse());
const nearest = (numbers, wanted) =>
  numbers.reduce((best, x, at) => (Math.abs(x - wanted) < Math.abs(numbers[best] - wanted) ? at : best), 0);
export const dot = (colour) => html("i", { class: "fs-dot", style: `background: ${colour}` });

/** Each curve has a `run`, a `colour`, `steps`, `values` and `smooth`. Dragging picks a range, and a double click all. */
export function lineChart(curves, { range, isLog, onrange }) {
  const lift = isLog ? Math.log10 : (value) => value;
  const x = scale(range ?? curves.flatMap((curve) => curve.steps), LEFT, RIGHT, 1);
  const y = scale(curves.flatMap((curve) => [...curve.values, ...curve.smooth]).map(lift), BOTTOM, TOP);
  const lines = curves.map(({ steps, values, smooth, colour }) => {
    const line = (numbers, kind) =>
      svg("path", {
        class: kind,
        stroke: colour,
        d: path(
          steps.map(x),
          numbers.map((v) => y(lift(v))),
        ),
      });
    const broken = steps
      .filter((_, at) => !Number.isFinite(values[at]))
      .map((step) => `M${x(step)},${BOTTOM - 5}l3,5h-6z`);
    const isLone = steps.length === 1;
    return [
      line(values, "fs-raw"),
      line(smooth, isLone ? "fs-lone" : "fs-smooth"),
      svg("path", { fill: colour, d: broken.join("") }),
    ];
  });
  const band = svg("rect", { class: "fs-band", y: TOP, height: BOTTOM - TOP });
  const element = chart(x, y, (tick) => short(isLog ? 10 ** tick : tick, isLog ? 3 : 6), lines, band);
  const readout = html("table", { class: "fs-readout" });

  function read(step) {
    const rows = curves
      .filter(({ steps }) => steps.length)
      .map(({ run, colour, steps, values, smooth, times }) => {
        const at = step === null ? steps.length - 1 : nearest(steps, step);
        const cells = [[dot(colour), run], short(values[at]), short(smooth[at]), steps[at].toLocaleString("en")];
        return html(
          "tr",
          { title: new Date(times[at] * 1000).toLocaleString() },
          cells.map((cell) => html("td", {}, cell)),
        );
      });
    fill(
      readout,
      html(
        "tr",
        {},
        ["run", "value", "smoothed", "step"].map((title) => html("th", {}, title)),
      ),
      rows,
    );
  }

  let pressed = null;
  const across = (event) => clamp(pixelOf(element, event).x, LEFT, RIGHT);
  element.addEventListener("pointerdown", (event) => {
    pressed = across(event);
    element.setPointerCapture(event.pointerId);
  });
  element.addEventListener("pointermove", (event) => {
    const now = across(event);
    band.setAttribute("x", Math.min(now, pressed ?? now));
    band.setAttribute("width", Math.max(Math.abs(now - (pressed ?? now)), 1));
    read(x.back(now));
  });
  element.addEventListener("pointerup", (event) => {
    const ends = [pressed ?? across(event), across(event)].sort((a, b) => a - b);
    if (ends[1] - ends[0] > 4) onrange(ends.map(x.back));
    pressed = null;
  });
  element.addEventListener("pointerleave", () => (band.removeAttribute("width"), read(null)));
  element.addEventListener("dblclick", () => onrange(null));
  read(null);
  return [element, readout];
}

/** A ridge for each step, the latest in front. */
export function ridgeChart({ steps, edges, counts }, colour) {
  const rise = steps.length > 1 ? (BOTTOM - TOP) / 2.6 : BOTTOM - TOP;
  const [x, peak] = [scale(edges, LEFT, RIGHT), Math.max(...counts.flat()) || 1];
  const y = steps.length > 1 ? scale(steps, TOP + rise, BOTTOM, 1) : Object.assign(() => BOTTOM, { ticks: steps });
  const middles = edges.slice(1).map((edge, at) => (edge + edges[at]) / 2);
  const ridges = steps.map((step, at) => {
    const heights = [0, ...counts[at], 0].map((count) => y(step) - (count / peak) * rise);
    const share = Math.round(35 + (65 * (at + 1)) / steps.length);
    const d = path([edges[0], ...middles, edges.at(-1)].map(x), heights);
    return svg("path", { class: "fs-ridge", d, style: `fill: color-mix(in srgb, ${colour} ${share}%, var(--paper))` });
  });
  const [element, readout] = [
    chart(x, y, (tick) => short(tick, 7), ridges),
    html("p", { class: "fs-readout" }, "\u00a0"),
  ];
  element.addEventListener("pointermove", (event) => {
    const pixel = pixelOf(element, event);
    const [at, bin] = [nearest(steps.map(y), pixel.y), nearest(middles.map(x), pixel.x)];
    ridges.forEach((ridge, index) => ridge.classList.toggle("fs-pointed", index === at));
    fill(
      readout,
      `step ${steps[at].toLocaleString("en")}: ${short(counts[at][bin], 3)} from ${short(edges[bin], 3)} to ${short(edges[bin + 1], 3)}`,
    );
  });
  return [element, readout];
}
