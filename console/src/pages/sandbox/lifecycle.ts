// Making, saving, copying, rewinding and deleting sandboxes.
import { Effects, Point, Sandbox } from "paddock/v1";
import { call } from "../../api/client";
import { Child, h } from "../../ui/dom";
import * as format from "../../ui/format";
import {
  ask,
  confirm,
  field,
  input,
  numberOf,
  pairsOf,
  select,
  sideBySide,
  textArea,
  wordsOf,
} from "../../ui/forms";
import { address, go } from "../../ui/navigation";
import { button, code, muted, notice, sandboxLink, toast } from "../../ui/widgets";

const TIMEOUTS: [string, string][] = [
  ["900s", "15 minutes"],
  ["3600s", "1 hour"],
  ["86400s", "1 day"],
  ["", "Never"],
];

const amount = (placeholder: string) => input({ type: "number", min: 1, placeholder });

export function askToCreate(): void {
  const [template, image] = [input({ placeholder: "base" }), input({ placeholder: "python:3.12" })];
  const [vcpus, memory, timeout] = [
    amount("Default"),
    amount("Default"),
    select(TIMEOUTS, "3600s"),
  ];
  const [hosts, secrets, labels] = [
    input({ placeholder: "example.com, *.example.org" }),
    input(),
    textArea("", { placeholder: "name=value" }),
  ];
  const fields = [
    sideBySide(field("Template", template), field("Or an image", image)),
    sideBySide(
      field("vCPUs", vcpus),
      field("Memory in MiB", memory),
      field("Pause after", timeout),
    ),
    field("Hosts that it may reach", hosts, "Without any, nothing leaves it."),
    field("Secrets that it may use", secrets),
    field("Labels", labels),
  ];
  ask("New sandbox", fields, "Create", async () => {
    const { sandbox } = await call("CreateSandbox", {
      template: template.value.trim(),
      image: image.value.trim() ? { reference: image.value.trim() } : undefined,
      vcpus: numberOf(vcpus),
      memoryMib: numberOf(memory),
      timeout: timeout.value || undefined,
      labels: pairsOf(labels),
      policy: {
        rules: wordsOf(hosts).map((host) => ({ hosts: [host] })),
        secrets: wordsOf(secrets),
      },
    });
    go(address(["sandboxes", sandbox?.id]));
  });
}

export function askToSnapshot({ id: sandboxId }: Sandbox): void {
  const name = input({ placeholder: "Optional" });
  const named = field("Name", name, "It is kept until you delete it, and serves as a template.");
  ask("Take a snapshot", named, "Take snapshot", () =>
    call("CreateSnapshot", { sandboxId, name: name.value.trim() }),
  );
}

/** Without a point, from now. */
export async function fork(sandboxId: string, point?: Point, count = 1): Promise<void> {
  const { children = [] } = await call("ForkSandbox", { sandboxId, point, count });
  const failed = children.filter(({ sandbox }) => sandbox?.failure);
  if (failed[0])
    toast(
      `${format.plural(failed.length, "fork")} could not start: ${failed[0].sandbox?.failure}`,
      "bad",
    );
  else
    toast([
      "Forked into ",
      count > 1 ? `${count} sandboxes` : sandboxLink(children[0]?.sandbox?.id),
    ]);
}

export function askToFork({ id = "" }: Sandbox): void {
  const count = input({ type: "number", min: 1, max: 100, value: 1, required: true });
  const copies = field(
    "Copies",
    count,
    "Each goes on from this moment, with the same memory and files.",
  );
  ask("Fork the sandbox", copies, "Fork", () => fork(id, undefined, numberOf(count)));
}

function drawEffects({ effects = [], omittedCount, writableVolumes, gap }: Effects): Child {
  const items = effects.map(({ target, count, secrets }) =>
    h(
      "li",
      {},
      code(target),
      muted(
        Number(count) > 1 && ` ${format.count(count)} times`,
        secrets && ` with ${secrets.join(", ")}`,
      ),
    ),
  );
  return [
    (items.length > 0 || !gap) &&
      h(
        "p",
        {},
        items.length
          ? "What it has done outside since then stays done:"
          : "It has done nothing outside since then.",
      ),
    items.length > 0 &&
      h(
        "ul",
        { class: "effects" },
        items,
        omittedCount && h("li", {}, `and ${format.count(omittedCount)} more`),
      ),
    writableVolumes && h("p", {}, `These volumes stay as they are: ${writableVolumes.join(", ")}.`),
    gap && notice("warn", `Some of what it did may be missing here: ${gap}.`),
  ];
}

export async function askToRollBack(sandboxId: string, point: Point): Promise<void> {
  const { effects = {} } = await call("ListEffects", { sandboxId, point });
  const since = format.moment(format.millis(effects.sinceTime));
  const about = h(
    "p",
    {},
    `Its memory and files go back to ${since}. Its present state is saved first, so you can undo this.`,
  );
  const rollBack = async () => {
    const { undoSnapshotId: snapshot } = await call("RollbackSandbox", { sandboxId, point });
    toast([
      "Rolled back. ",
      snapshot && button("Undo", () => askToRollBack(sandboxId, { snapshot }), "quiet"),
    ]);
  };
  ask("Roll back", [about, drawEffects(effects)], "Roll back", rollBack, "danger");
}

export function askToDelete({ id: sandboxId }: Sandbox): void {
  const consequence = [
    "This ends ",
    code(sandboxId),
    " and all that runs in it. Its snapshots stay until they expire.",
  ];
  confirm("Delete the sandbox", consequence, "Delete", async () => {
    await call("DeleteSandbox", { sandboxId });
    go(address(["sandboxes"]));
  });
}
