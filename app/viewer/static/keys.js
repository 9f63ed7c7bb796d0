// The keyboard.

import { actions } from "./card.js";
import { html } from "./dom.js";

const ARROWS = new Map([
  ["ArrowLeft", [-1, 0]],
  ["ArrowRight", [1, 0]],
  ["ArrowUp", [0, -1]],
  ["ArrowDown", [0, 1]],
]);
const PAN = 80; // pixels

const HELP = [
  ["Arrows", "select the next node; with Shift, pan"],
  ["Enter", "open or close"],
  ["Backspace", "leave the group"],
  ["+ − F", "zoom in, zoom out, fit"],
  ["/", "search"],
  ["U D T", "upstream, downstream, twins"],
  ["A G", "move aside or back, ungroup"],
  ["N", "light or dark"],
  ["Esc", "clear"],
];

export const help = () =>
  html(
    "ul",
    {},
    HELP.map(([keys, text]) => html("li", {}, html("kbd", {}, keys), html("span", {}, text))),
  );

/** The closed node that lies nearest in a direction, or with no selection nearest to the middle of the stage. */
function neighbour(viewer, [dx, dy]) {
  const centre = (box) => ({ x: box.x + box.width / 2, y: box.y + box.height / 2 });
  const own = viewer.picture.boxes.get(viewer.view.selection);
  const from = own ? centre(own) : viewer.camera.inPicture(viewer.camera.middle);
  let [best, least] = [null, Infinity];
  for (const [id, box] of viewer.picture.boxes) {
    const [x, y] = [centre(box).x - from.x, centre(box).y - from.y];
    const [along, across] = [x * dx + y * dy, Math.abs(x * dy + y * dx)];
    const distance = !own ? Math.hypot(x, y) : along > 1 ? along + 3 * across : Infinity;
    if (!box.isOpen && distance < least) [best, least] = [id, distance];
  }
  return best;
}

function command(viewer, { key, shiftKey }) {
  const { camera } = viewer;
  const arrow = ARROWS.get(key);
  if (arrow && shiftKey) return () => camera.panBy(-PAN * arrow[0], -PAN * arrow[1]);
  if (arrow) return () => viewer.goTo(neighbour(viewer, arrow));
  const general = new Map([
    ["+", () => camera.zoomBy(1.3)],
    ["=", () => camera.zoomBy(1.3)],
    ["-", () => camera.zoomBy(1 / 1.3)],
    ["F", () => camera.fit()],
    ["/", () => viewer.search.input.focus()],
    ["N", () => viewer.theme.toggle()],
    ["Escape", () => viewer.clear()],
    ["Backspace", () => viewer.leave()],
  ]);
  const [name, selected] = [key.length === 1 ? key.toUpperCase() : key, viewer.selected];
  return general.get(name) ?? (selected && actions(viewer, selected).get(name)?.act);
}

export function handleKey(viewer, event) {
  const isTyping = event.target.matches("input, select") || (event.key === "Enter" && event.target !== viewer.stage);
  const act = !(isTyping || event.ctrlKey || event.metaKey || event.altKey) && viewer.picture && command(viewer, event);
  if (!act) return;
  event.preventDefault();
  event.stopPropagation();
  act();
}
