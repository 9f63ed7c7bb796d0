// Pan and zoom. A point of the picture is on the stage at (x, y) + point * scale.

import { clamp, html, prefersStillness } from "./dom.js";

const NATURAL = 4 / 3; // pixels in a point
const CLOSEST = 8;
const FAR = 0.3; // below this scale text is a smudge, and is left out
const DRAG = 4; // pixels that a press may move and still be a click
const SETTLE = 160; // milliseconds
const GLIDE = 260;

/**
 * While the picture moves, only the outer element's transform changes, which the browser does without painting again.
 * The inner one takes over the scale once the motion has stopped, and is then painted sharp.
 */
export class Camera {
  x = 0;
  y = 0;
  scale = 1;
  size = { width: 1, height: 1 };
  isFitted = true;
  #painted = 1;
  #timer = 0;
  #gliding = 0;
  #pointers = new Map();

  constructor(stage, { isEmbedded, onmove }) {
    Object.assign(this, { stage, onmove, wasDragged: false });
    this.sheet = html("div", { class: "fs-sheet" });
    this.outer = html("div", { class: "fs-mover" }, this.sheet);
    stage.append(this.outer);
    stage.addEventListener("pointerdown", (event) => this.#press(event));
    stage.addEventListener("pointermove", (event) => this.#drag(event));
    for (const type of ["pointerup", "pointercancel", "pointerleave"]) {
      stage.addEventListener(type, (event) => this.#pointers.delete(event.pointerId));
    }
    stage.addEventListener("wheel", (event) => this.#wheel(event, isEmbedded), { passive: false });
    new ResizeObserver(() => (this.isFitted ? this.fit() : this.onmove())).observe(stage);
  }

  /** Where an event happened on the stage. */
  at({ clientX, clientY }) {
    const { left, top } = this.stage.getBoundingClientRect();
    return { x: clientX - left, y: clientY - top };
  }

  onStage(point) {
    return { x: this.x + point.x * this.scale, y: this.y + point.y * this.scale };
  }

  inPicture(point) {
    return { x: (point.x - this.x) / this.scale, y: (point.y - this.y) / this.scale };
  }

  get middle() {
    return { x: this.stage.clientWidth / 2, y: this.stage.clientHeight / 2 };
  }

  /** Put a point of the picture at a point of the stage. */
  pin(point, at, scale = this.scale) {
    cancelAnimationFrame(this.#gliding);
    this.isFitted = false;
    Object.assign(this, { x: at.x - point.x * scale, y: at.y - point.y * scale, scale });
    this.#apply();
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#settle(), SETTLE);
  }

  panBy(dx, dy) {
    this.pin({ x: 0, y: 0 }, { x: this.x + dx, y: this.y + dy });
  }

  zoomBy(factor, at = this.middle) {
    const farthest = Math.min(this.#scaleFor(this.size) / 2, this.scale);
    this.pin(this.inPicture(at), at, clamp(this.scale * factor, farthest, CLOSEST));
  }

  fit() {
    if (this.stage.clientWidth) {
      this.pin({ x: this.size.width / 2, y: this.size.height / 2 }, this.middle, this.#scaleFor(this.size));
      this.#settle();
    }
    this.isFitted = true;
  }

  /** Glide to a box, unless it is already in sight and legible. */
  reveal(box) {
    const [corner, { clientWidth, clientHeight }] = [this.onStage(box), this.stage];
    const scale = Math.min(Math.max(this.scale, 1), this.#scaleFor(box, CLOSEST));
    const [right, bottom] = [corner.x + box.width * this.scale, corner.y + box.height * this.scale];
    if (corner.x >= 0 && corner.y >= 0 && right <= clientWidth && bottom <= clientHeight && this.scale > 0.6 * scale)
      return;
    const [from, start, began] = [this.inPicture(this.middle), this.scale, performance.now()];
    const step = () => {
      const time = prefersStillness() ? 1 : Math.min((performance.now() - began) / GLIDE, 1);
      const between = (a, b) => a + (b - a) * time * (2 - time);
      const point = { x: between(from.x, box.x + box.width / 2), y: between(from.y, box.y + box.height / 2) };
      this.pin(point, this.middle, between(start, scale));
      if (time < 1) this.#gliding = requestAnimationFrame(step);
    };
    step();
  }

  #scaleFor({ width, height }, most = NATURAL * 1.25) {
    return Math.max(
      Math.min((this.stage.clientWidth - 16) / width, (this.stage.clientHeight - 16) / height, most),
      1e-4,
    );
  }

  #apply() {
    this.outer.style.transform = `translate(${this.x}px, ${this.y}px) scale(${this.scale / this.#painted})`;
    this.onmove();
  }

  #settle() {
    this.#painted = this.scale;
    this.sheet.style.transform = `scale(${this.scale})`;
    this.sheet.classList.toggle("fs-far", this.scale < FAR);
    this.#apply();
  }

  #press(event) {
    if (event.button > 1) return;
    this.#pointers.set(event.pointerId, this.at(event));
    this.wasDragged = false;
  }

  #drag(event) {
    const before = this.#pointers.get(event.pointerId);
    if (!before) return;
    const [now, apart] = [this.at(event), (a, b) => Math.hypot(a.x - b.x, a.y - b.y)];
    if (!this.wasDragged && apart(now, before) < DRAG) return;
    this.wasDragged = true;
    this.stage.setPointerCapture(event.pointerId);
    const other = [...this.#pointers.values()].find((point) => point !== before);
    this.#pointers.set(event.pointerId, now);
    if (other) this.zoomBy(apart(now, other) / (apart(before, other) || 1), other);
    else this.panBy(now.x - before.x, now.y - before.y);
  }

  #wheel(event, isEmbedded) {
    // In a notebook the wheel scrolls the page, until the picture has been clicked.
    if (isEmbedded && !event.ctrlKey && !this.stage.matches(":focus")) return;
    event.preventDefault();
    const unit = event.deltaMode ? 30 : 1;
    if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) this.panBy(-event.deltaX * unit, 0);
    else this.zoomBy(Math.exp(clamp(-event.deltaY * unit * (event.ctrlKey ? 0.01 : 0.002), -0.3, 0.3)), this.at(event));
  }
}
