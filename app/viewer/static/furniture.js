// What surrounds the stage: the toolbar, the breadcrumbs and the legend.

import { button, fill, html, parsed, svg } from "./dom.js";
import { download, pngFile, svgFile, viewFile } from "./downloads.js";
import { help } from "./keys.js";

export class Furniture {
  constructor(viewer, extras) {
    this.viewer = viewer;
    const { camera } = viewer;
    const saving = (label, title, suffix, make) =>
      button(label, title, () =>
        viewer.attempt(async () => download(`${viewer.catalogue?.name || "graph"}${suffix}`, await make())),
      );
    const onchange = () => viewer.colourBy(this.modes.value);
    this.modes = html("select", { "aria-label": "Colour", onchange });
    this.bar = html(
      "div",
      { class: "fs-bar", role: "toolbar" },
      extras.controls,
      viewer.search.element,
      html("label", {}, "Colour", this.modes),
      html(
        "span",
        { class: "fs-cluster" },
        button("−", "Zoom out (−)", () => camera.zoomBy(1 / 1.3), { "aria-label": "Zoom out" }),
        button("+", "Zoom in (+)", () => camera.zoomBy(1.3), { "aria-label": "Zoom in" }),
        button("Fit", "Show the whole picture (F)", () => camera.fit()),
      ),
      html(
        "span",
        { class: "fs-cluster" },
        saving("SVG", "Download the picture", ".svg", () => svgFile(viewer.picture)),
        saving("PNG", "Download the picture", ".png", () => pngFile(viewer.picture)),
        saving("View", "Download the view, for flowscope.draw(graph, view=...)", ".view.json", () =>
          viewFile(viewer.view),
        ),
      ),
      !extras.theme && viewer.theme.button,
    );
    this.tools = [...this.bar.children].filter((tool) => tool !== extras.controls);
    this.enable(false);
    this.crumbs = html("nav", { class: "fs-crumbs", "aria-label": "Breadcrumbs", hidden: true });
    this.key = html("ul", { class: "fs-key fs-drawn" });
    this.marks = html("div", { class: "fs-marks fs-drawn" });
    const folded = (title, content, open) => html("details", { open }, html("summary", {}, title), content);
    this.legend = html(
      "div",
      { class: "fs-legend" },
      folded("Colours", this.key, true),
      folded("Marks", this.marks),
      folded("Keys", help()),
    );
  }

  /** The tools need a picture. */
  enable(isOn) {
    for (const tool of this.tools) tool.inert = !isOn;
  }

  update() {
    const { catalogue, picture, view, theme } = this.viewer;
    if (!this.modes.length)
      this.modes.append(...catalogue.modes.map(([value, text]) => html("option", { value }, text)));
    this.modes.value = view.color;
    const scope = catalogue.byId.get(picture.frame.scope);
    const crumb = (label, id) => button(label, "", () => this.viewer.enter(id), { class: "fs-link" });
    const outer = scope
      ? [
          crumb(catalogue.name || "Graph", null),
          ...catalogue.around(scope).map((group) => crumb(group.label, group.id)),
        ]
      : [];
    fill(
      this.crumbs,
      outer.map((link) => [link, "›"]),
      html("b", {}, scope?.label),
    ).hidden = !scope;

    const closed = [...picture.nodes.values()].filter((node) => !node.matches(".open"));
    const used = new Set(closed.map((node) => node.firstElementChild.getAttribute("fill")));
    const colours = ["structure", "none"].includes(view.color) ? null : catalogue.colours.get(view.color);
    const key =
      colours?.key.filter(([, colour], rank) => rank < colours.scale || used.has(colour)) ?? this.#templates();
    const lines = (picture.hasStrokes && colours?.lines) || [];
    const strokes = colours?.strokes.length ? colours.words : [];
    theme.learn(JSON.stringify([key, lines, strokes, catalogue.palette]) + catalogue.marks);
    const entry =
      (height) =>
      ([label, fill]) => {
        const swatch = svg("rect", { y: 6 - height / 2, width: 12, height, rx: height / 4, fill });
        return html("li", {}, svg("svg", { width: 12, height: 12 }, swatch), html("span", {}, label));
      };
    fill(
      this.key,
      colours?.title && html("li", { class: "fs-title" }, colours.title),
      key.map(entry(12)),
      lines.map(entry(3)),
    );
    if (!this.marks.firstChild) fill(this.marks, parsed(catalogue.marks));
  }

  /** The colours in the picture, each named after the first group that has it. */
  #templates() {
    const { catalogue, picture, view } = this.viewer;
    const [found, labels] = [new Map(), new Set()];
    for (const [id, box] of view.color === "structure" ? picture.boxes : []) {
      const { kind, index } = catalogue.byId.get(id);
      const { template, label } = catalogue.nodes[kind === "series" ? index + 1 : index];
      if (box.isOpen || template < 0 || found.has(template)) continue;
      const element = picture.nodes.get(id);
      const tag = element.querySelector('text[text-anchor="end"]')?.textContent; // once the colours repeat
      const name = `${tag ? `${tag}: ` : ""}like ${labels.has(label) ? id : label}`;
      found.set(template, [name, element.firstElementChild.getAttribute("fill")]);
      labels.add(label);
    }
    return [...found.values(), [view.color === "none" ? "group" : "unique", catalogue.palette.group]];
  }
}
