// Find nodes by name, op type or regular expression.

import { clamp, counted, fill, html } from "./dom.js";

const MOST_LISTED = 100;

function entries(catalogue) {
  const nodes = catalogue.nodes.slice(1).map((node) => ({
    name: node.id,
    label: node.label,
    type: node.op?.type ?? "",
    kind: node.op?.type ?? node.kind,
    rank: node.op ? 1 : 0,
  }));
  const icons = [...catalogue.stripped.values()].map(({ name, type }) => ({
    name,
    label: name,
    type,
    kind: type,
    rank: 2,
  }));
  return [...nodes, ...icons];
}

/** `type:X` matches only types, and `/x/` is a regular expression. So is other text, if it is nowhere as it stands. */
export function matches(all, query) {
  const [, onlyTypes, text] = /^(type:)?\s*(.*)$/is.exec(query.trim());
  const wanted = text.toLowerCase();
  const passing = (test) =>
    all.filter(({ name, label, type }) => (type && test(type)) || (!onlyTypes && (test(name) || test(label))));
  const slashed = /^\/(.+)\/$/s.exec(text);
  let found = passing((field) => field.toLowerCase().includes(wanted));
  if (onlyTypes && found.some(({ type }) => type.toLowerCase() === wanted)) {
    found = found.filter(({ type }) => type.toLowerCase() === wanted);
  }
  if (slashed || !found.length) {
    try {
      const pattern = new RegExp(slashed?.[1] ?? text, "i");
      found = passing((field) => pattern.test(field));
    } catch (error) {
      if (slashed && !found.length) throw error;
    }
  }
  const closeness = ({ name, label, type }) =>
    [name, label, type, wanted].findIndex((field) => field.toLowerCase() === wanted);
  const ranked = found.map((entry) => [closeness(entry) * 3 + entry.rank, entry]);
  return ranked
    .sort(([a, first], [b, second]) => a - b || first.name.length - second.name.length)
    .map(([, entry]) => entry);
}

export class Search {
  #catalogue = null;
  #all = [];
  #found = [];
  #at = 0;

  constructor(viewer) {
    this.viewer = viewer;
    this.input = html("input", {
      type: "search",
      placeholder: "Search: name, type:MatMul or /regex/",
      "aria-label": "Search",
      spellcheck: "false",
      oninput: () => this.#look(),
      onfocus: () => this.#look(),
      onblur: () => (this.list.hidden = true),
      onkeydown: (event) => this.#key(event),
    });
    const onpointerdown = (event) => event.preventDefault(); // the field keeps the focus
    this.list = html("div", { class: "fs-hits", role: "listbox", hidden: true, onpointerdown });
    this.element = html("div", { class: "fs-search" }, this.input, this.list);
  }

  async #look() {
    const catalogue = await this.viewer.catalogueReady;
    if (catalogue !== this.#catalogue) [this.#catalogue, this.#all] = [catalogue, entries(catalogue)];
    const query = this.input.value;
    let note = "";
    try {
      this.#found = query.trim() ? matches(this.#all, query) : [];
      note =
        counted(this.#found.length, "hit") +
        (this.#found.length > MOST_LISTED ? `, the first ${MOST_LISTED} listed` : "");
    } catch (error) {
      [this.#found, note] = [[], error.message];
    }
    const rows = this.#found
      .slice(0, MOST_LISTED)
      .map(({ name, kind }, at) =>
        html(
          "div",
          { role: "option", onclick: () => this.#choose(at) },
          html("span", {}, name),
          html("small", {}, kind),
        ),
      );
    fill(this.list, html("p", {}, note), rows).hidden = !query.trim() || !this.input.matches(":focus");
    this.#point(0);
    this.viewer.showHits(this.#found.map(({ name }) => name));
  }

  #point(at) {
    const rows = [...this.list.querySelectorAll("[role=option]")];
    this.#at = clamp(at, 0, rows.length - 1);
    rows.forEach((row, index) => row.setAttribute("aria-selected", index === this.#at));
    if (at) rows[this.#at]?.scrollIntoView({ block: "nearest" });
  }

  #choose(at) {
    if (!this.#found[at]) return;
    this.viewer.stage.focus({ preventScroll: true });
    this.viewer.goTo(this.#found[at].name);
  }

  async #key(event) {
    if (!["ArrowDown", "ArrowUp", "Enter", "Escape"].includes(event.key)) return;
    event.preventDefault();
    await this.viewer.catalogueReady;
    if (event.key === "Enter") this.#choose(this.#at);
    else if (event.key === "Escape") this.viewer.stage.focus({ preventScroll: true });
    else this.#point(this.#at + (event.key === "ArrowDown" ? 1 : -1));
  }

  clear() {
    this.input.value = "";
    this.viewer.showHits([]);
  }
}
