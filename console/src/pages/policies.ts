// What bounds all of a tenant's sandboxes, and the rule sets that they can include.
import { Ceiling, CeilingKind, NetworkGrant, NetworkPolicy, RuleSet } from "paddock/v1";
import { call, listAll, may } from "../api/client";
import { Child, h } from "../ui/dom";
import * as format from "../ui/format";
import { confirm } from "../ui/forms";
import { live } from "../ui/live";
import { Page } from "../ui/navigation";
import { button, chips, empty, facts, heading, muted, section } from "../ui/widgets";
import { drawRules, policySection, PolicyStore } from "./policy_editor";

const OWN: CeilingKind = "CEILING_KIND_TENANT";
const OWN_TITLE = "The tenant's ceiling";

const ownOf = (ceilings: Ceiling[] = []): NetworkPolicy | undefined =>
  ceilings.find(({ kind }) => kind === OWN)?.policy;
const setOwn = (policy?: NetworkPolicy) => call("SetCeiling", { ceiling: { kind: OWN, policy } });
const store: PolicyStore = {
  read: async () => ownOf((await call("GetTenantNetwork", {})).ceilings),
  write: setOwn,
};

/** It starts by allowing all, so that nothing is cut off before it has its rules. */
async function addOwn(): Promise<void> {
  if (!(await store.read())) await setOwn({ defaultAction: "ACTION_ALLOW" });
}

function drawOwn(policy: NetworkPolicy | undefined): Child {
  const editable = may("SetCeiling");
  if (!policy)
    return section(
      OWN_TITLE,
      editable && button("Add a ceiling", addOwn),
      empty("There is none. A ceiling limits what any sandbox's policy can allow."),
    );
  const remove = () =>
    confirm(
      "Remove the ceiling",
      "Sandboxes then reach all that their own policies allow.",
      "Remove",
      () => setOwn(),
    );
  return policySection(
    OWN_TITLE,
    policy,
    editable && store,
    editable && button("Remove ceiling", remove),
  );
}

function drawOperators({ kind, policy = {} }: Ceiling): Child {
  const title =
    kind === "CEILING_KIND_INSTALLATION" ? "The installation's ceiling" : "The operator's ceiling";
  return kind !== OWN && policySection(title, policy, false);
}

function drawGrant({ openRanges = [], staticHosts = {}, limits = {} }: NetworkGrant = {}): Child {
  const list = facts({
    "Open ranges": chips(
      openRanges.map(({ cidr = "", ports }) => (ports ? `${cidr}:${ports.join(",")}` : cidr)),
    ),
    "Static hosts": chips(Object.entries(staticHosts).map((pair) => pair.join(" → "))),
    "Open connections": limits.connections,
    "Connections a second": limits.connectionsPerSecond,
    "Bytes a second": limits.bytesPerSecond && format.bytes(limits.bytesPerSecond),
  });
  return (
    list.hasChildNodes() &&
    section("Granted by the operator", [], h("div", { class: "card" }, list))
  );
}

const drawRuleSet = ({ name, description, rules }: RuleSet): Child =>
  h(
    "details",
    { key: name },
    h("summary", {}, h("strong", {}, name), " ", muted(description)),
    drawRules(rules),
  );

export const policiesPage: Page = async ({ signal }) => [
  heading(
    "Policies",
    "Traffic must pass its sandbox's own policy and every ceiling. In each, the first rule that matches decides.",
  ),
  await live(signal, 10_000, async () => {
    const [{ ceilings = [], grant }, ruleSets] = await Promise.all([
      call("GetTenantNetwork", {}, signal),
      listAll("ListRuleSets", {}, (page) => page.ruleSets, signal),
    ]);
    const sets = ruleSets.length
      ? h("div", { class: "card folds" }, ruleSets.map(drawRuleSet))
      : empty("The operator has made none.");
    return [
      drawOwn(ownOf(ceilings)),
      ceilings.map(drawOperators),
      drawGrant(grant),
      section("Rule sets", [], sets),
    ];
  }),
];
