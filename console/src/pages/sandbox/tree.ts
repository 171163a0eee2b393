// The sandboxes that are related to one by forks.
import { Sandbox } from "paddock/v1";
import { call, unless } from "../../api/client";
import { Child, h } from "../../ui/dom";
import * as format from "../../ui/format";
import { muted, sandboxLink, section, toneOf } from "../../ui/widgets";

const MAX_ANCESTORS = 8;
const MAX_CHILDREN = 20;
/** Each takes a call. Any other shows its forks on its own page. */
const MAX_EXPANDED = 24;

interface Branch {
  sandbox: Sandbox;
  /** Undefined if they were not asked for. */
  children?: Branch[];
  hasMore?: boolean;
}

/** From the root to the sandbox itself. It ends at one that is deleted, whose parent is not known. */
async function lineage(id: string | undefined, signal: AbortSignal): Promise<Sandbox[]> {
  const line: Sandbox[] = [];
  while (id && line.length <= MAX_ANCESTORS) {
    const found = await unless(call("GetSandbox", { sandboxId: id }, signal), "not_found");
    line.unshift(found?.sandbox ?? { id, state: "SANDBOX_STATE_DELETED" });
    id = line[0]?.parentSandboxId;
  }
  return line;
}

async function expand(branch: Branch, line: Sandbox[], signal: AbortSignal): Promise<Branch[]> {
  const request = { parentSandboxId: branch.sandbox.id, oldestFirst: true, pageSize: MAX_CHILDREN };
  const { sandboxes = [], nextPageToken } = await call("ListSandboxes", request, signal);
  const heir = line.find(({ parentSandboxId }) => parentSandboxId === branch.sandbox.id);
  if (heir && !sandboxes.some(({ id }) => id === heir.id)) sandboxes.push(heir);
  branch.hasMore = Boolean(nextPageToken);
  return (branch.children = sandboxes.map((sandbox) => ({ sandbox })));
}

async function grow(line: Sandbox[], signal: AbortSignal): Promise<Branch> {
  const root: Branch = { sandbox: line[0] ?? {} };
  let left = MAX_EXPANDED;
  for (let level = [root]; level.length > 0;) {
    const chosen = level.filter(
      ({ sandbox }) => line.some(({ id }) => id === sandbox.id) || left-- > 0,
    );
    level = (await Promise.all(chosen.map((branch) => expand(branch, line, signal)))).flat();
  }
  return root;
}

function drawBranch(
  { sandbox: { id, state }, children, hasMore }: Branch,
  self: string | undefined,
): Child {
  const word = format.word(state);
  const dot = h("span", {
    class: `dot ${toneOf(word)}`,
    role: "img",
    "aria-label": word,
    title: word,
  });
  const name =
    id === self ? h("strong", { class: "id", "aria-current": "true" }, id) : sandboxLink(id);
  const below = [
    children?.map((child) => drawBranch(child, self)),
    hasMore && h("li", {}, muted("and more")),
  ];
  return h(
    "li",
    { key: id },
    h("div", {}, dot, name, !children && muted("…")),
    !!children?.length && h("ul", {}, below),
  );
}

export async function drawTree({ id }: Sandbox, signal: AbortSignal): Promise<Child> {
  const root = await grow(await lineage(id, signal), signal);
  const tree = h(
    "div",
    { class: "card tree" },
    h("ul", {}, drawBranch(root, id)),
    !root.children?.length && muted("It has no forks."),
  );
  return section("Fork tree", [], tree);
}
