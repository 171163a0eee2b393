import { Sandbox } from "paddock/v1";
import { call, may } from "../../api/client";
import { Child, h } from "../../ui/dom";
import * as format from "../../ui/format";
import { ask, field, input, numberOf, show } from "../../ui/forms";
import { live } from "../../ui/live";
import { button, chips, code, facts, sandboxLink, section, time } from "../../ui/widgets";
import { View } from "./view";

/** The page opens in a tab and an origin of its own, with no way back to this one. */
function askToOpenPort(sandboxId: string): void {
  const port = input({ type: "number", min: 1, max: 65535, required: true, placeholder: 8000 });
  ask("Open a port", field("Port", port), "Make a link", async () => {
    const found = await call("GetPortUrl", {
      sandboxId,
      port: numberOf(port),
      lifetime: "3600s",
    });
    const link = h(
      "a",
      {
        href: found.public ? found.url : found.browserUrl,
        target: "_blank",
        rel: "noopener noreferrer",
      },
      found.url,
    );
    show(
      `Port ${port.value}`,
      h("p", {}, link),
      h(
        "p",
        { class: "muted" },
        found.public ? "It is public." : "The link holds a token that lasts an hour.",
      ),
    );
  });
}

function drawFacts(sandbox: Sandbox): Child {
  const { shape, lifecycle = {}, ports = {}, volumeMounts = [], recovery } = sandbox;
  return facts({
    Template: sandbox.template,
    Image: sandbox.image && [sandbox.image, " ", code(sandbox.imageDigest)],
    Shape: `${format.shape(shape)}, ${format.mebibytes(shape?.diskMib)} of disk`,
    Owner: sandbox.owner ?? "The whole tenant",
    "Acts for": format.chain(sandbox.chain),
    "Forked from": sandboxLink(sandbox.parentSandboxId),
    Host: sandbox.hostId && `${sandbox.hostId}, ${sandbox.runtime}`,
    "Times out": time(sandbox.expireTime) ?? "Never",
    "At its timeout": format.sentence(format.word(lifecycle.onTimeout) || "pause"),
    "Pauses when idle for":
      lifecycle.idleTimeout && format.span(format.seconds(lifecycle.idleTimeout)),
    "Wakes on access": lifecycle.wakeOnAccess ? "Yes" : "No",
    "Rolling snapshots": lifecycle.ephemeral ? "No" : "Yes",
    "Public ports": ports.allPublic ? "All" : (ports.publicPorts?.join(", ") ?? "None"),
    Volumes: chips(
      volumeMounts.map(({ volume, path, readOnly }) => `${volume}:${path}${readOnly ? ":ro" : ""}`),
    ),
    "Lost its host": recovery && ["Went back to its state of ", time(recovery.stateTime)],
  });
}

export const detailsView: View = ({ id: sandboxId }, { signal }) =>
  live(signal, 5000, async () => {
    const { sandbox = {} } = await call("GetSandbox", { sandboxId }, signal);
    const openPort = may("GetPortUrl") && button("Open a port", () => askToOpenPort(sandboxId));
    return section("Details", openPort, h("div", { class: "card" }, drawFacts(sandbox)));
  });
