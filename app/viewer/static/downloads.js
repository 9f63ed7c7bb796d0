// Save the picture, or the view.

import { html } from "./dom.js";

const DPI = 150;
const LONGEST_SIDE = 16000; // pixels; browsers refuse larger canvases
const MOST_PIXELS = 8e7;

export function download(name, blob) {
  const link = html("a", { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}

export const viewFile = (view) => new Blob([`${JSON.stringify(view, null, 1)}\n`], { type: "application/json" });

/** Selection, highlights and the dark theme come from style sheets, and so stay behind. */
export function svgFile(picture) {
  picture.settle();
  const copy = picture.element.cloneNode(true);
  for (const side of ["width", "height"]) copy.setAttribute(side, `${picture.frame[side]}pt`);
  return new Blob([new XMLSerializer().serializeToString(copy)], { type: "image/svg+xml" });
}

export async function pngFile(picture) {
  const { width, height } = picture.frame;
  const scale = Math.min(DPI / 72, LONGEST_SIDE / Math.max(width, height), Math.sqrt(MOST_PIXELS / width / height));
  const image = html("img", { src: URL.createObjectURL(svgFile(picture)) });
  await image.decode();
  const canvas = html("canvas", { width: Math.ceil(width * scale), height: Math.ceil(height * scale) });
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  URL.revokeObjectURL(image.src);
  return new Promise((resolve) => canvas.toBlob(resolve));
}
