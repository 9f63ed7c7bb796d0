// One frame from Python in the document: its elements by id, its colours, its marks, and the change from the last.

import { parsed, prefersStillness } from "./dom.js";

const MOTION = 320; // milliseconds
const MOST_ANIMATED = 800; // elements. With more, a frame takes so long to paint that motion only stutters.
const LETTER = 4.2; // points, in the second line of a label

const cut = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);

export class Picture {
  #moving = 0;
  #arrive = null;

  constructor(frame) {
    this.frame = frame;
    this.element = parsed(frame.svg);
    this.element.setAttribute("width", frame.width);
    this.element.setAttribute("height", frame.height);
    this.boxes = new Map(frame.nodes.map(([id, x, y, width, height, isOpen]) => [id, { x, y, width, height, isOpen }]));
    this.nodes = new Map([...this.element.querySelectorAll("[data-id]")].map((node) => [node.dataset.id, node]));
    this.edges = [...this.element.querySelectorAll(".edge")];
    this.icons = [...this.element.querySelectorAll(".icon")].map((element) => ({
      element,
      refers: JSON.parse(element.dataset.refers),
    }));
    this.mode = "structure";
  }

  /** Colour by another mode than the one it was drawn in. */
  recolour(catalogue, mode) {
    this.mode = mode;
    const { palette, byId, ops } = catalogue;
    const { words, fills, strokes } = catalogue.colours.get(mode);
    const paint = (element, colour) => {
      for (const shape of element.querySelectorAll("rect[stroke], ellipse[stroke]")) {
        shape.setAttribute("fill", colour || (shape.localName === "rect" ? palette.group : palette.paper));
        shape.setAttribute("stroke", palette.outline);
      }
    };
    for (const [id, element] of this.nodes) {
      const [node, { isOpen, width }] = [byId.get(id), this.boxes.get(id)];
      paint(element, isOpen ? palette.open : words[fills[node.index]]);
      element.querySelector('text[text-anchor="end"]')?.remove(); // a template's number
      const [detail, note] = [element.querySelectorAll("text")[1], catalogue.noteOn(node, mode)];
      if (words[fills[node.index]]) detail?.setAttribute("fill", palette.ink);
      if (detail && note && !node.op) detail.textContent = cut(note, Math.floor(width / LETTER));
    }
    for (const { element } of this.icons) if (element.classList.contains("proxy")) paint(element);
    const shown = strokes.length ? catalogue.shownAs(this.boxes) : [];
    const bundle = (...ends) => ends.map((node) => node?.index).join();
    const ends = (...pair) => bundle(...pair.map((op) => shown[ops[op].node?.index]));
    const colours = new Map(strokes.toReversed().map(([tail, head, word]) => [ends(tail, head), words[word]]));
    const colourOf = ({ dataset }) => colours.get(bundle(byId.get(dataset.source), byId.get(dataset.target)));
    const marked = colours.size ? this.edges.filter(colourOf) : [];
    this.hasStrokes = marked.length > 0;
    // Where edges share a trunk the marked ones lie on top, and of those the colour that is listed first.
    const top = this.edges.at(-1)?.nextSibling;
    for (const element of marked.sort((a, b) => words.indexOf(colourOf(b)) - words.indexOf(colourOf(a)))) {
      element.querySelector("polyline").setAttribute("stroke", colourOf(element));
      element.querySelector("polygon")?.setAttribute("fill", colourOf(element));
      this.element.insertBefore(element, top);
    }
  }

  /** Give a class to these elements, and take it from those that had it. */
  mark(name, elements) {
    for (const element of this.element.querySelectorAll(`.${name}`)) element.classList.remove(name);
    for (const element of elements) element?.classList.add(name);
  }

  iconsOf(names) {
    return this.icons.filter(({ refers }) => refers.some((name) => names.has(name))).map(({ element }) => element);
  }

  /**
   * Move each node from where it was, and fade in the rest. `shift` is how far the old picture's origin lies from this
   * one's. The browser's own animations would make a layer of each element, which takes longer than the motion.
   */
  growFrom(old, shift) {
    if (prefersStillness() || this.element.childElementCount > MOST_ANIMATED) return;
    const [changes, fading] = [[], []];
    for (const element of this.element.querySelectorAll(":scope > g")) {
      const id = element.dataset.id ?? element.dataset.host;
      const [was, is] = [old.boxes.get(id), this.boxes.get(id)];
      const [x, y] = was ? [was.x + shift.x - is.x, was.y + shift.y - is.y] : [];
      if (was && was.width === is.width && was.height === is.height) {
        changes.push([element, "transform", (left) => `translate(${x * left} ${y * left})`]);
      } else if (was && element.matches(":not(.icon, .op)")) {
        for (const shape of element.querySelectorAll("rect")) {
          for (const [name, by] of Object.entries({
            x,
            y,
            width: was.width - is.width,
            height: was.height - is.height,
          })) {
            const end = Number(shape.getAttribute(name));
            changes.push([shape, name, (left) => end + by * left]);
          }
        }
        fading.push(...element.querySelectorAll("text"));
      } else fading.push(element);
    }
    for (const element of fading) {
      for (const name of ["fill-opacity", "stroke-opacity"])
        changes.push([element, name, (left) => Math.max(1 - 5 * left, 0)]);
    }
    const ends = changes.map(([element, name]) => element.getAttribute(name));
    const began = performance.now();
    const step = () => {
      const left = (1 - (performance.now() - began) / MOTION) ** 3;
      if (left <= 0 || !this.element.isConnected) return this.settle();
      for (const [element, name, at] of changes) element.setAttribute(name, at(left));
      this.#moving = requestAnimationFrame(step);
    };
    this.#arrive = () =>
      changes.forEach(([element, name], at) =>
        ends[at] === null ? element.removeAttribute(name) : element.setAttribute(name, ends[at]),
      );
    step();
  }

  /** End any motion. */
  settle() {
    cancelAnimationFrame(this.#moving);
    this.#arrive?.();
    this.#arrive = null;
  }
}
