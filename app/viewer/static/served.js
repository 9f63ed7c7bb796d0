// The page of `flowscope serve`: the graph view, and a tab for each kind of logged data.

import { get, post } from "./api.js";
import { Dashboard } from "./dashboard.js";
import { button, fill, html } from "./dom.js";
import { Theme } from "./theme.js";
import { Viewer } from "./viewer.js";

const SHORTEST_POLL = 0.25; // seconds

class Page {
  #index = null;
  #tab = location.hash.slice(1) || null;
  #drawn = null; // the name and the stamp of the viewer's graph
  #shownTabs = "";
  #viewers = new Map(); // for each graph, the last that got as far as a picture

  constructor(body) {
    this.element = html("div", { class: "fs fs-page" });
    this.theme = new Theme(this.element);
    this.dashboard = new Dashboard();
    this.choice = html("select", { "aria-label": "Graph", onchange: () => this.#render() });
    [this.title, this.tabs, this.note] = [
      html("b"),
      html("div", { role: "tablist" }),
      html("span", { role: "status" }),
    ];
    this.graph = html("div", { class: "fs-graph" });
    this.element.append(
      html("header", {}, this.title, this.tabs, this.note, this.theme.button),
      this.graph,
      this.dashboard.element,
    );
    body.append(this.element);
  }

  async poll() {
    try {
      this.#index = await get("index");
      if (this.#index.logs) this.dashboard.update(this.#index.logs);
      this.#render();
    } catch (error) {
      fill(this.note, html("span", { class: "fs-problem" }, error.message));
    }
    const seconds = this.#index?.isLoading ? SHORTEST_POLL : (this.#index?.interval ?? 5);
    if (seconds) setTimeout(() => this.poll(), Math.max(seconds, SHORTEST_POLL) * 1000);
  }

  #render() {
    const { name, graphs, logs, isLoading } = this.#index;
    const names = [...(graphs.length ? ["graph"] : []), ...this.dashboard.kinds];
    const tab = names.includes(this.#tab) ? this.#tab : names[0];
    if (!isLoading) this.#tab ??= tab; // what is in front stays there when more is logged
    const onclick = (chosen) => () => {
      history.replaceState(null, "", `#${(this.#tab = chosen)}`);
      this.#render();
    };
    if (String(names) !== this.#shownTabs) {
      fill(
        this.tabs,
        logs && names.map((kind) => button(kind[0].toUpperCase() + kind.slice(1), "", onclick(kind), { role: "tab" })),
      );
    }
    this.#shownTabs = String(names);
    [...this.tabs.children].forEach((element, at) => element.setAttribute("aria-selected", names[at] === tab));
    const damaged = (logs?.runs ?? []).filter(({ problems }) => problems.length);
    const details = damaged.flatMap(({ problems }) => problems).join("\n");
    fill(this.title, name);
    fill(
      this.note,
      isLoading ? "Reading the logs…" : !tab && "Nothing has been logged yet.",
      damaged.length > 0 &&
        html(
          "span",
          { class: "fs-problem", title: details },
          `Partly unreadable: ${damaged.map((run) => run.name).join(", ")}`,
        ),
    );
    [this.graph.hidden, this.dashboard.element.hidden] = [tab !== "graph", tab === "graph"];
    this.dashboard.show(tab);
    if (tab === "graph") this.#showGraph(new Map(graphs));
  }

  /** A graph that has changed on disk is drawn again, in the same view. Until it can be read, its old picture stays. */
  #showGraph(stamps) {
    const graph =
      stamps.has(this.#drawn?.graph) && stamps.has(this.choice.value) ? this.choice.value : [...stamps.keys()][0];
    const [names, { options }] = [[...stamps.keys()].sort(), this.choice];
    if (names.length !== options.length || names.some((name, at) => name !== options[at].value)) {
      fill(
        this.choice,
        names.map((value) => html("option", { value }, value || "default")),
      );
    }
    Object.assign(this.choice, { value: graph, hidden: names.length < 2 });
    if (graph === this.#drawn?.graph && stamps.get(graph) === this.#drawn.stamp) return;
    const old = this.#viewers.get(graph);
    const isInSight = old?.element.isConnected;
    const drawn = (this.#drawn = { graph, stamp: stamps.get(graph) });
    const backend = {
      canLayOut: true,
      frame: (view, close) => post("graph", { graph, ask: "frame", view, close }),
      catalogue: (view) => post("graph", { graph, ask: "catalogue", view }),
      colours: (view) => post("graph", { graph, ask: "colours", view }),
      details: (op) => post("graph", { graph, ask: "details", op }),
      prepare: () => post("graph", { graph, ask: "prepare" }),
      logged: this.#index.logs && ((tags) => this.dashboard.logged(tags)),
    };
    const replace = () => {
      const viewer = new Viewer(backend, { theme: this.theme, controls: this.choice });
      fill(this.graph, viewer.element);
      viewer.stage.focus();
      return viewer;
    };
    const waiting = isInSight ? old : replace();
    waiting.inTurn(async () => {
      const frame = await backend.frame(old?.view);
      if (drawn !== this.#drawn) return;
      const viewer = isInSight ? replace() : waiting;
      this.#viewers.set(graph, viewer);
      viewer.adopt(frame);
    });
  }
}

export function start(body) {
  new Page(body).poll();
}
