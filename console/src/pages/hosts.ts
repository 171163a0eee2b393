import { Host } from "paddock/v1";
import { call, listAll } from "../api/client";
import { Child, h } from "../ui/dom";
import * as format from "../ui/format";
import { confirm, showOnce } from "../ui/forms";
import { live } from "../ui/live";
import { Page } from "../ui/navigation";
import { actions, badge, button, code, heading, labels, table, time } from "../ui/widgets";

async function invite(): Promise<void> {
  const { secret } = await call("CreateJoinToken", {});
  showOnce(
    "Add a host",
    "Run this on the other machine, within an hour.",
    `sudo paddock host join ${secret}`,
  );
}

function drawButtons({ id: hostId, cordoned, draining, sandboxCount }: Host): Child {
  const drain = () =>
    confirm(
      "Drain the host",
      ["The sandboxes of ", code(hostId), " move to other hosts."],
      "Drain",
      () => call("DrainHost", { hostId }),
    );
  const remove = () =>
    confirm(
      "Remove the host",
      [code(hostId), " leaves the fleet, and cannot come back under this id."],
      "Remove",
      () => call("RemoveHost", { hostId }),
    );
  return actions(
    cordoned
      ? button("Uncordon", () => call("UncordonHost", { hostId }), "quiet")
      : button("Cordon", () => call("CordonHost", { hostId }), "quiet"),
    !draining && button("Drain", drain, "quiet"),
    cordoned && !sandboxCount && button("Remove", remove, "quiet"),
  );
}

function drawState({ ready, cordoned, draining, egressConnected, heartbeatTime }: Host): Child {
  const state = ready
    ? !cordoned && badge("ready")
    : [badge("silent"), h("small", {}, "Heard ", time(heartbeatTime))];
  return h(
    "span",
    { class: "chips" },
    state,
    cordoned && badge(draining ? "draining" : "cordoned"),
    ready && !egressConnected && badge("no egress", "bad"),
  );
}

function drawMemory({ memoryUsedMib = "0", totalMemoryMib = "1" }: Host): Child {
  const words = h(
    "small",
    {},
    `${format.mebibytes(memoryUsedMib)} of ${format.mebibytes(totalMemoryMib)}`,
  );
  return [h("progress", { value: memoryUsedMib, max: totalMemoryMib, "aria-label": "Memory" }), words];
}

/** Only GetHost says why a drain does not get on. */
async function findObstacles(
  hosts: Host[],
  signal: AbortSignal,
): Promise<Map<string | undefined, string | undefined>> {
  const stuck = hosts.filter(({ draining, sandboxCount }) => draining && sandboxCount);
  const details = await Promise.all(
    stuck.map(({ id: hostId }) => call("GetHost", { hostId }, signal)),
  );
  return new Map(details.map(({ host, obstacle }) => [host?.id, obstacle]));
}

async function drawHosts(signal: AbortSignal): Promise<Child> {
  const hosts = await listAll("ListHosts", {}, (page) => page.hosts, signal);
  const obstacles = await findObstacles(hosts, signal);
  return table(hosts, ({ id }) => id, "The fleet has no hosts, so no sandbox can start.", {
    Host: (host) => [
      h("strong", {}, host.id),
      h("small", { title: host.runtimeReason }, host.runtime),
    ],
    State: (host) => [drawState(host), h("small", {}, obstacles.get(host.id))],
    Labels: (host) => labels(host.labels),
    Sandboxes: ({ sandboxCount = 0, pooledCount = 0 }) => [
      sandboxCount,
      h("small", {}, `${pooledCount} warm`),
    ],
    vCPUs: ({ vcpusUsed = 0, totalVcpus }) =>
      h("span", { class: "number" }, vcpusUsed, totalVcpus && ` of ${totalVcpus}`),
    Memory: drawMemory,
    "": drawButtons,
  });
}

export const hostsPage: Page = async ({ signal }) => [
  heading(
    "Hosts",
    "The machines that run all tenants' sandboxes.",
    button("Add a host", invite, "primary"),
  ),
  await live(signal, 3000, () => drawHosts(signal)),
];
