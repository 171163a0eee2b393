// A sandbox's policy, and its tree's budget.
import { GetBudgetResponse } from "paddock/v1";
import { call, may } from "../../api/client";
import { Child, h } from "../../ui/dom";
import * as format from "../../ui/format";
import { live } from "../../ui/live";
import { address } from "../../ui/navigation";
import { gauge, muted, section } from "../../ui/widgets";
import { policySection, PolicyStore } from "../policy_editor";
import { View } from "./view";

function drawBudget({ budget = {}, spent = {} }: GetBudgetResponse): Child {
  const limited = (
    name: string,
    used: string | undefined,
    limit: string | undefined,
    say: (amount: number) => string,
  ) => limit !== undefined && gauge(name, parseFloat(used ?? "0"), parseFloat(limit), say);
  const gauges = [
    limited("Requests", spent.requests, budget.requests, format.count),
    limited("Sent", spent.sentBytes, budget.sentBytes, format.bytes),
    limited("Received", spent.receivedBytes, budget.receivedBytes, format.bytes),
    limited("Uses of secrets", spent.secretUses, budget.secretUses, format.count),
    limited("Compute time", spent.computeTime, budget.computeTime, format.span),
  ];
  return (
    gauges.some(Boolean) &&
    section("Budget, shared with its forks", [], h("div", { class: "gauges" }, gauges))
  );
}

export const networkView: View = ({ id: sandboxId }, { signal }) => {
  const store: PolicyStore = {
    read: async () => (await call("GetSandboxPolicy", { sandboxId })).policy ?? {},
    write: (policy) => call("SetSandboxPolicy", { sandboxId, policy }),
  };
  return live(signal, 5000, async () => {
    const [{ policy = {}, effective }, budget] = await Promise.all([
      call("GetSandboxPolicy", { sandboxId }, signal),
      call("GetBudget", { sandboxId }, signal),
    ]);
    const ceilings =
      effective?.ceilings &&
      h("a", { href: address(["policies"]) }, format.plural(effective.ceilings.length, "ceiling"));
    return [
      policySection("Policy", policy, may("SetSandboxPolicy") && store),
      ceilings && muted("Its traffic must also pass ", ceilings, "."),
      drawBudget(budget),
    ];
  });
};
