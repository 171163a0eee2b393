// The small pieces that pages are made of.
import { Child, h, nodesOf } from "./dom";
import * as format from "./format";
import { refresh } from "./live";
import { address } from "./navigation";

const TOAST_MS = 8000;

export const toasts = h("div", { class: "toasts", role: "status" });

/** An error stays until it is dismissed. */
export function toast(content: Child, tone: "good" | "bad" = "good"): void {
  const dismiss = h(
    "button",
    { class: "quiet", "aria-label": "Dismiss", onclick: () => note.remove() },
    "×",
  );
  const note: HTMLElement = h("div", { class: `toast ${tone}` }, h("span", {}, content), dismiss);
  toasts.append(note);
  if (tone === "good") setTimeout(() => note.remove(), TOAST_MS);
}

/** Marks `control` meanwhile, and ignores it until then. `disabled` would take its focus away. */
export async function busy(
  control: Element,
  work: () => unknown,
  report: (message: string) => void,
): Promise<void> {
  if (control.hasAttribute("aria-busy")) return;
  control.setAttribute("aria-busy", "true");
  try {
    await work();
  } catch (error) {
    report(format.messageOf(error));
  } finally {
    control.removeAttribute("aria-busy");
    refresh();
  }
}

export type Look = "" | "primary" | "danger" | "quiet";

export function button(label: string, action: () => unknown, look: Look = ""): HTMLElement {
  const onclick = (event: Event) =>
    busy(event.currentTarget as Element, action, (message) => toast(message, "bad"));
  return h("button", { type: "button", class: look, key: label, onclick }, label);
}

export const actions = (...buttons: Child[]): HTMLElement =>
  h("div", { class: "actions" }, buttons);
export const muted = (...content: Child[]): HTMLElement => h("span", { class: "muted" }, content);
export const code = (text: Child): HTMLElement => h("code", {}, text);
export const empty = (...content: Child[]): HTMLElement => h("p", { class: "empty" }, content);
export const notice = (tone: string, ...content: Child[]): HTMLElement =>
  h("p", { class: `notice ${tone}` }, content);

export function heading(title: Child, about: Child, ...buttons: Child[]): HTMLElement {
  const words = h("div", {}, h("h1", {}, title), h("p", { class: "muted" }, about));
  return h("header", { class: "heading" }, words, actions(buttons));
}

export function section(title: string, buttons: Child, ...content: Child[]): HTMLElement {
  const head = h("header", { class: "heading" }, h("h2", {}, title), actions(buttons));
  return h("section", { class: "stack tight", key: title, "aria-label": title }, head, content);
}

const TONES: Record<string, string[]> = {
  good: ["running", "ready", "allow", "allowed", "approved", "released", "sent", "succeeded"],
  warn: ["starting", "pending", "ask", "queued", "unknown", "cordoned", "draining"],
  bad: ["failed", "deny", "denied", "silent"],
};

export const toneOf = (state: string): string =>
  Object.keys(TONES).find((tone) => TONES[tone]?.includes(state)) ?? "";

export const badge = (state: string, tone = toneOf(state)): HTMLElement =>
  h("span", { class: `badge ${tone}` }, state);

export const chips = (texts: string[], look = "chip"): Child =>
  texts.length > 0 &&
  h(
    "span",
    { class: "chips" },
    texts.map((text) => h("span", { class: look }, text)),
  );

export const labels = (map: Record<string, string> = {}): Child =>
  chips(
    Object.entries(map)
      .map(([name, value]) => `${name}=${value}`)
      .sort(),
    "chip label",
  );

export const time = (at: string | undefined): Child =>
  at && h("time", { datetime: at, title: format.moment(format.millis(at)) }, format.relative(at));

export const sandboxLink = (id: string | undefined): Child =>
  id && h("a", { class: "id", href: address(["sandboxes", id]) }, id);

/** Those without a value are left out. */
export function facts(entries: Record<string, Child>): HTMLElement {
  const known = Object.entries(entries).filter(([, value]) => value || value === 0);
  return h(
    "dl",
    { class: "facts" },
    known.map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]),
  );
}

/** `limit` is undefined if there is none. */
export function gauge(
  name: string,
  used: number,
  limit: number | undefined,
  say: (amount: number) => string,
): HTMLElement {
  return h(
    "div",
    { class: "card gauge" },
    muted(name),
    h(
      "p",
      {},
      h("strong", {}, say(used)),
      " ",
      muted(limit === undefined ? "with no limit" : `of ${say(limit)}`),
    ),
    limit !== undefined &&
      h("progress", {
        value: used,
        max: limit || 1,
        "aria-label": name,
        class: used >= 0.9 * limit && "bad",
      }),
  );
}

/** Links of which one is the present page. */
export function tabs(
  name: string,
  look: "tabs" | "segments",
  choices: [label: string, href: string, current: boolean][],
): HTMLElement {
  const links = choices.map(([label, href, current]) =>
    h("a", { href, "aria-current": current && "page" }, label),
  );
  return h("nav", { class: look, "aria-label": name }, links);
}

export type Columns<Item> = Record<string, (item: Item, index: number) => Child>;

/**
 * A column named "" holds buttons, and one that is empty in every row is left out. On a narrow
 * screen each row becomes a card.
 */
export function table<Item>(
  items: Item[],
  keyOf: (item: Item) => string | undefined,
  none: Child,
  columns: Columns<Item>,
): HTMLElement {
  if (items.length === 0) return empty(none);
  const filled = Object.entries(columns)
    .map(([name, draw]) => ({ name, cells: items.map((item, at) => nodesOf(draw(item, at))) }))
    .filter(({ cells }) => cells.some((nodes) => nodes.length > 0));
  const head = filled.map(({ name }) =>
    h("th", { scope: "col", "aria-label": name ? undefined : "Actions" }, name),
  );
  const row = (item: Item, index: number) =>
    h(
      "tr",
      { key: keyOf(item) },
      filled.map(({ name, cells }) => h("td", { key: name, "data-label": name }, cells[index])),
    );
  return h(
    "div",
    { class: "card table" },
    h("table", {}, h("thead", {}, h("tr", {}, head)), h("tbody", {}, items.map(row))),
  );
}
