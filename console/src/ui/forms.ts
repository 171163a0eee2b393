// Fields, forms and dialogs.
import { Attributes, Child, h, update } from "./dom";
import { actions, busy, button, Look, toast } from "./widgets";

const VERBATIM = { autocomplete: "off", autocapitalize: "off", spellcheck: "false" };

export const input = (attributes: Attributes = {}): HTMLInputElement =>
  h("input", { ...VERBATIM, ...attributes });

export function textArea(value: string, attributes: Attributes = {}): HTMLTextAreaElement {
  return Object.assign(h("textarea", { ...VERBATIM, rows: 2, ...attributes }), { value });
}

export function select(
  choices: [value: string, label: string][],
  chosen?: string,
): HTMLSelectElement {
  return h(
    "select",
    {},
    choices.map(([value, label]) => h("option", { value, selected: value === chosen }, label)),
  );
}

let fieldCount = 0;

export function field(label: string, control: HTMLElement, hint?: Child): HTMLElement {
  const id = (control.id = `field-${++fieldCount}`);
  if (hint) control.setAttribute("aria-describedby", `${id}-hint`);
  return h(
    "div",
    { class: "field" },
    h("label", { for: id }, label),
    control,
    hint && h("small", { id: `${id}-hint` }, hint),
  );
}

export const sideBySide = (...fields: Child[]): HTMLElement =>
  h("div", { class: "side-by-side" }, fields);

/** A list as people type it: with commas, spaces or lines between its items. */
export const wordsOf = (control: { value: string }): string[] =>
  control.value.split(/[\s,]+/).filter(Boolean);

export const numberOf = (control: HTMLInputElement): number | undefined =>
  control.value ? control.valueAsNumber : undefined;

/** One NAME=VALUE on each line. */
export function pairsOf(control: HTMLTextAreaElement): Record<string, string> {
  const pair = (line: string): [string, string] => {
    const at = line.indexOf("=");
    if (at < 1) throw new Error(`'${line}' must have the form name=value`);
    return [line.slice(0, at).trim(), line.slice(at + 1).trim()];
  };
  return Object.fromEntries(
    control.value
      .split("\n")
      .map((line) => line.trim())
      .filter(Boolean)
      .map(pair),
  );
}

/** A failure of `action` is shown in the form, which keeps what was typed, unless that is gone. */
export function form(
  content: Child,
  label: string,
  action: () => unknown,
  look: Look = "primary",
  other?: Child,
): HTMLElement {
  const trouble = h("p", { class: "notice bad", role: "alert" });
  const submit = h("button", { class: look }, label);
  const onsubmit = (event: Event) => {
    event.preventDefault();
    update(trouble, "");
    void busy(submit, action, (message) =>
      trouble.isConnected ? update(trouble, message) : toast(message, "bad"),
    );
  };
  return h("form", { class: "stack", onsubmit }, content, trouble, actions(other, submit));
}

function open(title: string, body: (close: () => void) => Child): void {
  const dialog = h("dialog", { "aria-label": title });
  dialog.append(
    h(
      "div",
      { class: "stack" },
      h("h2", {}, title),
      body(() => dialog.close()),
    ),
  );
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
}

/** It closes once `action` has succeeded. */
export function ask(
  title: string,
  content: Child,
  label: string,
  action: () => unknown,
  look: Look = "primary",
): void {
  open(title, (close) =>
    form(
      content,
      label,
      () => Promise.resolve(action()).then(close),
      look,
      button("Cancel", close),
    ),
  );
}

/** The focus starts on Cancel. */
export function confirm(
  title: string,
  consequence: Child,
  label: string,
  action: () => unknown,
): void {
  ask(title, h("p", {}, consequence), label, action, "danger");
}

export function show(title: string, ...content: Child[]): void {
  open(title, (close) => [content, actions(button("Close", close))]);
}

export function showOnce(title: string, about: Child, secret: string): void {
  const box = textArea(secret, { readonly: true, rows: 3, "aria-label": title });
  show(title, h("p", {}, about, " It is shown only this once."), box);
  box.select();
}
