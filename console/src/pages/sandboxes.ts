// The live list of sandboxes.
import { ListSandboxesRequest, Sandbox, SandboxMetrics, SandboxState } from "paddock/v1";
import { call, may, stream, unless } from "../api/client";
import { Child, h } from "../ui/dom";
import * as format from "../ui/format";
import { input } from "../ui/forms";
import { live, refresh, wait, whileVisible } from "../ui/live";
import { address, Page } from "../ui/navigation";
import {
  badge,
  button,
  code,
  heading,
  labels,
  muted,
  sandboxLink,
  table,
  time,
} from "../ui/widgets";
import { askToCreate } from "./sandbox/lifecycle";

const MAX_SHOWN = 100;
const MAX_SEARCHED = 1000;
/** A burst of events makes the list load at most this often. */
const SETTLE_MS = 300;
const STATES: SandboxState[] = [
  "SANDBOX_STATE_STARTING",
  "SANDBOX_STATE_RUNNING",
  "SANDBOX_STATE_PAUSED",
  "SANDBOX_STATE_FAILED",
];

/** The server filters by states and labels. Other words are looked for in what it gives. */
function parseFilter(text: string): { request: ListSandboxesRequest; words: string[] } {
  const states: SandboxState[] = [];
  const pairs: [string, string][] = [];
  const words: string[] = [];
  for (const term of text.split(/\s+/).filter(Boolean)) {
    const state = STATES.find((each) => format.word(each) === term.toLowerCase());
    const [, name, value] = /^([^=]+)=(.+)$/.exec(term) ?? [];
    if (state) states.push(state);
    else if (name && value) pairs.push([name, value]);
    else words.push(term.toLowerCase());
  }
  return {
    request: {
      states,
      labels: Object.fromEntries(pairs),
      pageSize: words.length ? MAX_SEARCHED : MAX_SHOWN,
    },
    words,
  };
}

function matches({ id, template, image, owner, labels = {} }: Sandbox, words: string[]): boolean {
  const text = [id, template, image, owner, ...Object.entries(labels).map((pair) => pair.join("="))]
    .join(" ")
    .toLowerCase();
  return words.every((word) => text.includes(word));
}

function drawList(
  sandboxes: Sandbox[],
  metrics: Record<string, SandboxMetrics>,
  none: Child,
): Child {
  const sample = ({ id = "", state }: Sandbox) => state === "SANDBOX_STATE_RUNNING" && metrics[id];
  const measured = (say: (sample: SandboxMetrics) => string) => (sandbox: Sandbox) => {
    const latest = sample(sandbox);
    return latest && h("span", { class: "number" }, say(latest));
  };
  return table(sandboxes, (sandbox) => sandbox.id, none, {
    Sandbox: ({ id }) => sandboxLink(id),
    State: ({ state }) => badge(format.word(state)),
    Template: ({ template, image }) => template ?? image,
    Labels: (sandbox) => labels(sandbox.labels),
    ...(sandboxes.some(({ owner }) => owner) && { Owner: ({ owner }: Sandbox) => owner }),
    CPU: measured(({ cpuPercent = 0 }) => `${Math.round(cpuPercent)}%`),
    Memory: measured(({ memoryUsedBytes }) => format.bytes(memoryUsedBytes)),
    Created: ({ createTime }) => time(createTime),
  });
}

async function draw(filter: string, signal: AbortSignal): Promise<Child> {
  const { request, words } = parseFilter(filter);
  const { sandboxes = [], nextPageToken } = await call("ListSandboxes", request, signal);
  const found = sandboxes.filter((sandbox) => matches(sandbox, words));
  const shown = found.slice(0, MAX_SHOWN);
  const sandboxIds = shown.map(({ id = "" }) => id);
  const latest =
    shown[0] &&
    (await unless(call("BatchGetSandboxMetrics", { sandboxIds }, signal), "unavailable"));
  const none = filter
    ? "No sandbox matches."
    : ["There are no sandboxes yet. Make one here, or with ", code("paddock sandbox create"), "."];
  return [
    drawList(shown, latest?.metrics ?? {}, none),
    (nextPageToken || found.length > MAX_SHOWN) &&
      muted("These are the newest. A state, or a label as name=value, searches all."),
  ];
}

/** While the stream is down, the list's own timer still keeps it current. */
async function watchEvents(signal: AbortSignal): Promise<void> {
  let settling = false;
  const watch = async (visible: AbortSignal) => {
    for await (const _ of stream("WatchEvents", {}, visible)) {
      if (!settling)
        void wait(signal, SETTLE_MS)
          .then(() => (settling = false))
          .then(refresh);
      settling = true;
    }
  };
  while (!signal.aborted)
    await whileVisible(signal, watch)
      .catch(() => undefined)
      .then(() => wait(signal, 2000));
}

export const sandboxesPage: Page = async ({ query, signal }) => {
  const oninput = () => {
    history.replaceState(null, "", address(["sandboxes"], { filter: filter.value }));
    refresh();
  };
  const placeholder = "Filter by id, template, owner, state or name=value";
  const filter: HTMLInputElement = input({
    type: "search",
    "aria-label": "Filter",
    placeholder,
    value: query.get("filter") ?? "",
    oninput,
  });
  const list = await live(signal, 5000, () => draw(filter.value.trim(), signal));
  void watchEvents(signal);
  const create = may("CreateSandbox") && button("New sandbox", askToCreate, "primary");
  return [heading("Sandboxes", "Each is a microVM of its own.", create), filter, list];
};
