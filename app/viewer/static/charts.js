// Line charts of scalars, and ridges of histograms.

import { clamp, fill, html, svg } from "./dom.js";
import { labels, logScale, scale, short } from "./scales.js";

const [WIDTH, HEIGHT] = [400, 240];
const [LEFT, RIGHT, TOP, BOTTOM] = [52, WIDTH - 14, 8, HEIGHT - 22];
const ROOM = 7; // characters of a tick's label

function chart(x, y, ...content) {
  const [across, up] = [x, y].map(({ ticks }) => labels(ticks));
  const [wide, tall] = [across, up].map((texts) => Math.max(ROOM, ...texts.map((text) => text.length)) / ROOM);
  const [column, row] = [(tick) => ({ x1: x(tick), x2: x(tick) }), (tick) => ({ y1: y(tick), y2: y(tick) })];
  const grid = [
    x.ticks.map((tick, at) => [
      svg("line", { ...column(tick), y1: TOP, y2: BOTTOM }),
      at % Math.ceil(wide) === 0 &&
        svg(
          "text",
          { x: Math.min(x(tick), WIDTH - 3.2 * across[at].length), y: BOTTOM + 15, "text-anchor": "middle" },
          across[at],
        ),
    ]),
    y.ticks.map((tick, at) => [
      svg("line", { ...row(tick), x1: LEFT, x2: RIGHT }),
      svg("text", { x: LEFT - 5, y: y(tick) + 3.5, "text-anchor": "end", style: `font-size: ${11 / tall}px` }, up[at]),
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
  const x = scale(range ?? curves.flatMap((curve) => curve.steps), LEFT, RIGHT, 1);
  const y = (isLog ? logScale : scale)(
    curves.flatMap((curve) => [...curve.values, ...curve.smooth]),
    BOTTOM,
    TOP,
  );
  const lines = curves.map(({ steps, values, smooth, colour }) => {
    const line = (numbers, kind) =>
      svg("path", {
        class: kind,
        stroke: colour,
        d: path(steps.map(x), numbers.map(y)),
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
  const element = chart(x, y, lines, band);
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
  const [element, readout] = [chart(x, y, ridges), html("p", { class: "fs-readout" }, "\u00a0")];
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
