// What a sandbox has done, with a way back to each point, beside its fork tree.
import { AuditKind, Point, Sandbox, Snapshot } from "paddock/v1";
import { call, may } from "../../api/client";
import { Child, h } from "../../ui/dom";
import * as format from "../../ui/format";
import { live } from "../../ui/live";
import { address } from "../../ui/navigation";
import { actions, button, empty, muted, sandboxLink, tabs } from "../../ui/widgets";
import { describe } from "./events";
import { Entry, readHistory } from "./history";
import { askToRollBack, fork } from "./lifecycle";
import { drawTree } from "./tree";
import { View } from "./view";

const FILTERS = new Map<string, AuditKind[] | undefined>([
  ["all", []],
  ["commands", ["AUDIT_KIND_COMMAND"]],
  ["traffic", ["AUDIT_KIND_EGRESS", "AUDIT_KIND_APPROVAL", "AUDIT_KIND_TOOL", "AUDIT_KIND_PORT"]],
  ["snapshots", undefined],
]);

const SNAPSHOT_TITLES: Record<string, string> = {
  rolling: "Rolling snapshot",
  pause: "Snapshot for a pause",
  fork: "Snapshot for a fork",
  rollback: "Snapshot before a rollback",
  command: "Snapshot before a command",
};

const MAX_FORKS_NAMED = 4;

function describeSnapshot(
  { id, kind, name, storedBytes, diskOnly }: Snapshot,
  children: Sandbox[],
): Child[] {
  const forks = children.filter((child) => child.parentSnapshotId === id);
  const named = forks.slice(0, MAX_FORKS_NAMED).map((child) => [" ", sandboxLink(child.id)]);
  return [
    h("strong", {}, SNAPSHOT_TITLES[format.word(kind)] ?? "Snapshot", name && ` “${name}”`),
    muted(format.bytes(storedBytes), diskOnly && ", disk only"),
    forks.length > 0 &&
      h("small", {}, "Forked into", named, forks.length > MAX_FORKS_NAMED && " and more"),
  ];
}

function drawButtons({ id = "", state }: Sandbox, point: Point): Child {
  const where = point.snapshot ? "this snapshot" : "the last snapshot before this";
  const titled = (control: HTMLElement, title: string) => Object.assign(control, { title });
  return actions(
    titled(
      button("Fork", () => fork(id, point), "quiet"),
      `Start a copy from ${where}`,
    ),
    state !== "SANDBOX_STATE_DELETED" &&
      titled(
        button("Roll back", () => askToRollBack(id, point), "quiet"),
        `Go back to ${where}`,
      ),
  );
}

function drawEntry(
  sandbox: Sandbox,
  { key, time, point, snapshot, event = {}, exit }: Entry,
  children: Sandbox[],
): Child {
  const kind = snapshot ? "snapshot" : format.word(event.kind);
  return h(
    "li",
    { key, class: `entry ${kind}` },
    h("time", { datetime: new Date(time).toISOString() }, format.clock(time)),
    h("span", { class: "mark", role: "img", "aria-label": kind, title: kind }),
    h(
      "div",
      { class: "what" },
      snapshot ? describeSnapshot(snapshot, children) : describe(event, exit),
    ),
    point && may("ForkSandbox") && drawButtons(sandbox, point),
  );
}

function drawEntries(sandbox: Sandbox, entries: Entry[], children: Sandbox[]): Child {
  const items = entries.map((entry, i) => {
    const [day, before] = [format.day(entry.time), entries[i - 1]];
    return [
      (!before || day !== format.day(before.time)) && h("li", { key: day, class: "day" }, day),
      drawEntry(sandbox, entry, children),
    ];
  });
  return items.length
    ? h("ol", { class: "card timeline", "aria-label": "Timeline" }, items)
    : empty("There is nothing here.");
}

export const timelineView: View = async (sandbox, { query, signal }) => {
  const show = query.get("show") ?? "all";
  const cursor = { page: query.get("page") ?? undefined, until: query.get("until") ?? undefined };
  const to = (parameters: Record<string, string | undefined>) =>
    address(["sandboxes", sandbox.id, "timeline"], parameters);
  const draw = async () => {
    const [{ entries, older, isPartial }, { sandboxes: children = [] }] = await Promise.all([
      readHistory(sandbox.id, FILTERS.get(show), cursor, signal),
      call("ListSandboxes", { parentSandboxId: sandbox.id, oldestFirst: true }, signal),
    ]);
    return [
      drawEntries(sandbox, entries, children),
      actions(
        cursor.page && h("a", { href: to({ show }) }, "Newest"),
        older && h("a", { href: to({ show, ...older }) }, "Older"),
      ),
      isPartial && muted("This key sees only snapshots and traffic here."),
    ];
  };
  const [timeline, tree] = await Promise.all([
    live(signal, 3000, draw),
    live(signal, 10_000, () => drawTree(sandbox, signal)),
  ]);
  const filters = tabs(
    "Show",
    "segments",
    [...FILTERS.keys()].map((each) => [format.sentence(each), to({ show: each }), each === show]),
  );
  return h(
    "div",
    { class: "with-aside" },
    h("div", { class: "stack tight" }, filters, timeline),
    tree,
  );
};
