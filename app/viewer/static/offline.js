// The viewer in a saved page, which holds all that it can show.

import { parsed } from "./dom.js";
import { Viewer } from "./viewer.js";

async function unpacked(text) {
  const characters = atob(text);
  const bytes = new Uint8Array(characters.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = characters.charCodeAt(at);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

/** A picture that several groups share has numbers where each has its own names. */
function named(picture, names) {
  const element = parsed(picture.svg);
  for (const { dataset } of element.children) {
    for (const key of ["id", "host", "source", "target"]) if (key in dataset) dataset[key] = names[dataset[key]];
    if (dataset.refers) dataset.refers = JSON.stringify(JSON.parse(dataset.refers).map((number) => names[number]));
  }
  const nodes = picture.nodes.map(([number, ...box]) => [names[number], ...box]);
  return { ...picture, svg: element.outerHTML.replaceAll("\r", "&#13;"), nodes };
}

export async function start(body, text) {
  const { home, catalogue, colours, groups, pictures, details, detailsOf } = await unpacked(text);
  const insides = new Map(groups.map(([id, ...inside]) => [id, inside]));
  const viewer = new Viewer({
    canLayOut: false,
    catalogue: async () => catalogue,
    colours: async ({ color }) => colours[color],
    details: async (op) => JSON.parse(details[detailsOf[op]]),
    enter(id) {
      if (id === null) return home;
      const [picture, names] = insides.get(id);
      return {
        ...named(pictures[picture], names),
        scope: id,
        view: { ...home.view, expanded: [...home.view.expanded, id] },
      };
    },
  });
  body.append(viewer.element);
  viewer.adopt(home);
  viewer.stage.focus();
}
