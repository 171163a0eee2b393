// Parts of a page that keep themselves current. A hidden tab asks for nothing and holds no stream:
// over HTTP/1.1, all tabs share six connections.
import { Child, h, update } from "./dom";
import { messageOf } from "./format";

const changes = new EventTarget();

/** Has everything on the page load again at once. */
export const refresh = (): void => void changes.dispatchEvent(new Event("change"));

/** A controller that also fires when `signal` does. */
export function within(signal: AbortSignal): AbortController {
  const inner = new AbortController();
  if (signal.aborted) inner.abort();
  signal.addEventListener("abort", () => inner.abort(), { signal: inner.signal });
  return inner;
}

/** Returns after `ms`, at the first of `events`, or when `signal` fires. */
export function wait(
  signal: AbortSignal,
  ms?: number,
  ...events: [EventTarget, string][]
): Promise<void> {
  return new Promise((resolve) => {
    const over = within(signal);
    if (over.signal.aborted) return resolve();
    const timer = ms === undefined ? undefined : setTimeout(() => over.abort(), ms);
    over.signal.onabort = () => resolve(clearTimeout(timer));
    for (const [target, name] of events)
      target.addEventListener(name, () => over.abort(), { signal: over.signal });
  });
}

async function untilVisible(signal: AbortSignal): Promise<void> {
  while (document.hidden && !signal.aborted)
    await wait(signal, undefined, [document, "visibilitychange"]);
}

/** Waits until the tab is visible, and runs `work` with a signal that also fires when it is hidden. */
export async function whileVisible<T>(
  signal: AbortSignal,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  await untilVisible(signal);
  const turn = within(signal);
  document.addEventListener("visibilitychange", () => turn.abort(), { signal: turn.signal });
  return work(turn.signal).finally(() => turn.abort());
}

/** Runs `step` every so often and after each `refresh`, never twice at once. */
export async function repeat(
  signal: AbortSignal,
  everyMs: number,
  step: () => Promise<void>,
): Promise<void> {
  let stale = false;
  changes.addEventListener("change", () => (stale = true), { signal });
  for (;;) {
    if (!stale) await wait(signal, everyMs, [changes, "change"]);
    await untilVisible(signal);
    if (signal.aborted) return;
    stale = false;
    await step();
  }
}

/** Fails if the first `draw` does. After that, a failure is shown above what was last drawn. */
export async function live(
  signal: AbortSignal,
  everyMs: number,
  draw: () => Promise<Child>,
): Promise<HTMLElement> {
  const trouble = h("p", { class: "notice bad", role: "status" });
  const content = h("div", { class: "stack" }, await draw());
  void repeat(signal, everyMs, async () => {
    try {
      update(content, await draw());
      update(trouble, "");
    } catch (error) {
      if (!signal.aborted)
        update(trouble, `${messageOf(error)}. What is shown may be out of date.`);
    }
  });
  return h("div", { class: "stack" }, trouble, content);
}
