// One sandbox: its heading, and the tab that is chosen.
import { Sandbox } from "paddock/v1";
import { call, may, Method, unless } from "../../api/client";
import { Child, h, update } from "../../ui/dom";
import * as format from "../../ui/format";
import { live, wait, within } from "../../ui/live";
import { address, Page, Visit } from "../../ui/navigation";
import { badge, button, empty, heading, labels, muted, notice, tabs, time } from "../../ui/widgets";
import { detailsView } from "./details";
import { filesView } from "./files";
import { askToDelete, askToFork, askToSnapshot } from "./lifecycle";
import { metricsView } from "./metrics";
import { networkView } from "./network";
import { terminalView } from "./terminal";
import { timelineView } from "./timeline";
import { View } from "./view";

interface Tab {
  name: string;
  needs: Method;
  view: View;
  /** What the sandbox must be. A call into one that is paused could wake it. */
  when: "running" | "existing" | "any";
}

const TABS: Tab[] = [
  { name: "timeline", needs: "ListSnapshots", view: timelineView, when: "any" },
  { name: "terminal", needs: "StartProcess", view: terminalView, when: "running" },
  { name: "files", needs: "ListFiles", view: filesView, when: "running" },
  { name: "metrics", needs: "ListSandboxMetrics", view: metricsView, when: "any" },
  { name: "network", needs: "GetSandboxPolicy", view: networkView, when: "existing" },
  { name: "details", needs: "GetSandbox", view: detailsView, when: "existing" },
];

/** A guest that does not answer must not keep its own Delete button off the screen. */
const PATIENCE_MS = 500;

type Known = Parameters<View>[0];

/** A deleted sandbox still has its history. */
async function find(id: string, signal: AbortSignal): Promise<Known> {
  const found = await unless(call("GetSandbox", { sandboxId: id }, signal), "not_found");
  return { state: "SANDBOX_STATE_DELETED", ...found?.sandbox, id };
}

function drawButtons(sandbox: Sandbox): Child {
  const state = format.word(sandbox.state);
  const request = { sandboxId: sandbox.id };
  return [
    state === "running" && button("Pause", () => call("PauseSandbox", request)),
    state === "paused" && button("Resume", () => call("ResumeSandbox", request), "primary"),
    ["running", "paused"].includes(state) && [
      button("Snapshot", () => askToSnapshot(sandbox)),
      button("Fork", () => askToFork(sandbox)),
    ],
    state !== "deleted" && button("Delete", () => askToDelete(sandbox)),
  ];
}

function drawHeading(sandbox: Known): Child {
  const { id, state, template, image, shape, createTime, expireTime, failure } = sandbox;
  const about = createTime
    ? [
        `${template ?? image} · ${format.shape(shape)} · created `,
        time(createTime),
        expireTime && [" · times out ", time(expireTime)],
      ]
    : "It has been deleted, or never existed.";
  const title = [h("span", { class: "id" }, id), " ", badge(format.word(state))];
  return [
    heading(title, about, may("PauseSandbox") && drawButtons(sandbox)),
    labels(sandbox.labels),
    failure && notice("bad", failure),
  ];
}

async function drawView(tab: Tab, sandbox: Known, visit: Visit): Promise<Child> {
  const state = format.word(sandbox.state);
  if (
    (tab.when === "running" && state !== "running") ||
    (tab.when === "existing" && state === "deleted")
  )
    return empty(
      state === "paused"
        ? "The sandbox is paused. Resume it to go on."
        : `The sandbox is not running: it is ${state}.`,
    );
  return tab.view(sandbox, visit).catch((error) => notice("bad", format.messageOf(error)));
}

/** The result takes each new description of the sandbox, and starts the view again if its VM has changed. */
function follower(panel: HTMLElement, tab: Tab, visit: Visit): (sandbox: Known) => Promise<void> {
  let shown = "";
  let turn = within(visit.signal);
  return async (sandbox) => {
    const life =
      tab.when === "running"
        ? `${sandbox.state} ${sandbox.generation}`
        : `${sandbox.state === "SANDBOX_STATE_DELETED"}`;
    if (life === shown || visit.signal.aborted) return;
    shown = life;
    turn.abort();
    const { signal } = (turn = within(visit.signal));
    panel.replaceChildren(muted("Loading…"));
    const content = await drawView(tab, sandbox, { ...visit, signal });
    if (signal.aborted) return;
    panel.replaceChildren();
    update(panel, content);
  };
}

export const sandboxPage: Page = async (visit) => {
  const [id = "", chosen] = visit.path;
  const tab = TABS.find(({ name }) => name === (chosen || "timeline"));
  if (!tab) throw new Error("a sandbox has no such tab");
  const panel = h("div", { class: "stack" });
  const follow = follower(panel, tab, visit);
  const top = await live(visit.signal, 2000, async () => {
    const sandbox = await find(id, visit.signal);
    await Promise.race([follow(sandbox), wait(visit.signal, PATIENCE_MS)]);
    return drawHeading(sandbox);
  });
  const offered = TABS.filter(({ needs }) => may(needs));
  return [
    top,
    tabs(
      "Sandbox",
      "tabs",
      offered.map((each) => [
        format.sentence(each.name),
        address(["sandboxes", id, each.name]),
        each === tab,
      ]),
    ),
    panel,
  ];
};
