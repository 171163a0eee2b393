// Bytes from a sandbox, on the screen or saved to a file. They are never handed to the browser as a
// document, which would run in the console's origin.
import { toArray } from "../api/bytes";
import { Child, h, spell } from "./dom";
import * as format from "./format";

/** A browser saves a file only once it has all of it. */
const MAX_DOWNLOAD = 1024 * format.MIB;
const MAX_PICTURE_SIDE = 8192;
const INVISIBLE = /((?:(?![\n\t])[\p{C}\p{Default_Ignorable_Code_Point}\u2028\u2029])+)/u;

/** Undefined unless it is UTF-8. What was `cut` may end within a character. */
export function asText(bytes: string, cut: boolean): string | undefined {
  try {
    return new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(toArray(bytes), {
      stream: cut,
    });
  } catch {
    return undefined;
  }
}

const marked = (text: string): Child =>
  text
    .split(INVISIBLE)
    .map((part, i) => (i % 2 ? h("mark", {}, [...part].map(spell).join("")) : part));

/** Hides nothing: a character that cannot be seen is spelled out and marked. */
export function verbatim(label: string, bytes: string, cut: boolean): HTMLElement {
  const text = asText(bytes, cut);
  const content = text === undefined ? bytes.replace(/[^\n -[\]-~]/g, spell) : marked(text);
  return h("pre", { class: "card", role: "region", "aria-label": label }, content);
}

/** That reads its size. A browser decodes the pixels only when they are drawn. */
async function loadImage(bytes: string): Promise<HTMLImageElement | undefined> {
  const src = URL.createObjectURL(new Blob([toArray(bytes)], { type: "application/octet-stream" }));
  const image = h("img", { src });
  await new Promise((settle) => (image.onload = image.onerror = settle));
  URL.revokeObjectURL(src);
  return image.naturalWidth ? image : undefined;
}

/** Undefined unless the bytes are a raster image. */
export async function picture(label: string, bytes: string): Promise<HTMLElement | undefined> {
  const image = await loadImage(bytes);
  if (!image || Math.max(image.width, image.height) > MAX_PICTURE_SIDE) return undefined;
  const canvas = h("canvas", {
    class: "card",
    role: "img",
    "aria-label": label,
    width: image.width,
    height: image.height,
  });
  canvas.getContext("2d")?.drawImage(image, 0, 0);
  return canvas;
}

export function checkDownloadSize(size: number): void {
  if (size > MAX_DOWNLOAD)
    throw new Error(
      `the console saves up to ${format.bytes(MAX_DOWNLOAD)}; use 'paddock sandbox cp'`,
    );
}

export async function download(name: string, pieces: AsyncIterable<string>): Promise<void> {
  const parts: Blob[] = [];
  let size = 0;
  for await (const piece of pieces) {
    checkDownloadSize((size += piece.length));
    parts.push(new Blob([toArray(piece)]));
  }
  const href = URL.createObjectURL(new Blob(parts, { type: "application/octet-stream" }));
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
