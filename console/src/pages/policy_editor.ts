// Shows and changes a network policy, be it a sandbox's or a ceiling.
import { Action, NetworkPolicy, NetworkRule, ToolRule } from "paddock/v1";
import { Child, h } from "../ui/dom";
import * as format from "../ui/format";
import { ask, confirm, field, input, select, sideBySide, textArea, wordsOf } from "../ui/forms";
import {
  actions,
  badge,
  button,
  chips,
  Columns,
  facts,
  muted,
  section,
  table,
} from "../ui/widgets";

export interface PolicyStore {
  read(): Promise<NetworkPolicy | undefined>;
  write(policy: NetworkPolicy): Promise<unknown>;
}

type Save = (changes: NetworkPolicy) => Promise<unknown>;

const ACTIONS: [Action, string][] = [
  ["ACTION_ALLOW", "Allow"],
  ["ACTION_ASK", "Ask a person"],
  ["ACTION_DENY", "Deny"],
];

const verdict = (action: Action = "ACTION_ALLOW"): Child => badge(format.word(action));

/** The API replaces a policy as a whole, so a dialog that was left open could undo another's change. */
async function replace(
  store: PolicyStore,
  shown: NetworkPolicy,
  policy: NetworkPolicy,
): Promise<unknown> {
  if (JSON.stringify(await store.read()) !== JSON.stringify(shown))
    throw new Error("the policy has been changed meanwhile; cancel, and begin again");
  return store.write(policy);
}

/** What the dialog has no field for stays as it is. */
function askForRule(
  title: string,
  rule: NetworkRule,
  save: (rule: NetworkRule) => Promise<unknown>,
): void {
  const list = (words: string[] = [], placeholder: string) =>
    input({ value: words.join(", "), placeholder });
  const [action, name] = [
    select(ACTIONS, rule.action),
    input({ value: rule.name, placeholder: "Optional" }),
  ];
  const [hosts, cidrs] = [
    list(rule.hosts, "api.example.com, *.example.net"),
    list(rule.cidrs, "192.0.2.0/24"),
  ];
  const [ports, methods] = [list(rule.ports, "Default"), list(rule.methods, "All")];
  const paths = textArea(rule.paths?.join("\n") ?? "", { placeholder: "All" });
  const fields = [
    sideBySide(field("Action", action), field("Name", name)),
    field("Hosts", hosts, "Write * for every name."),
    sideBySide(field("Addresses", cidrs), field("Ports", ports), field("Methods", methods)),
    field("Paths", paths, "One on each line. * matches within a segment, and ** across them."),
  ];
  ask(title, fields, "Save", () => {
    const targets = { hosts: wordsOf(hosts), cidrs: wordsOf(cidrs) };
    if (
      !targets.hosts.length &&
      !targets.cidrs.length &&
      (rule.hosts || rule.cidrs || !rule.action)
    )
      throw new Error("name a host or an address");
    const limits = {
      ports: wordsOf(ports),
      methods: wordsOf(methods),
      paths: paths.value.split(/\s+/).filter(Boolean),
    };
    const askTimeoutSeconds = action.value === "ACTION_ASK" ? rule.askTimeoutSeconds : undefined;
    return save({
      ...rule,
      ...targets,
      ...limits,
      name: name.value.trim(),
      action: action.value as Action,
      askTimeoutSeconds,
    });
  });
}

function askForJson(
  policy: NetworkPolicy,
  save: (policy: NetworkPolicy) => Promise<unknown>,
): void {
  const text = textArea(JSON.stringify(policy, null, 2), { rows: 18, required: true });
  ask("Edit as JSON", field("Policy", text, "A NetworkPolicy, as in the API."), "Save", () =>
    save(JSON.parse(text.value.trim())),
  );
}

function ruleButtons(
  rules: NetworkRule[],
  save: Save,
): (rule: NetworkRule, index: number) => Child {
  const splice = (at: number, count: number, ...added: NetworkRule[]) =>
    save({ rules: [...rules.slice(0, at), ...added, ...rules.slice(at + count)] });
  return (rule, index) => {
    const above = rules[index - 1];
    const remove = () =>
      confirm(
        "Remove the rule",
        "This takes effect at once, for open connections too.",
        "Remove",
        () => splice(index, 1),
      );
    return actions(
      above && button("Move up", () => splice(index - 1, 2, rule, above), "quiet"),
      button(
        "Edit",
        () =>
          askForRule("Edit the rule", { action: "ACTION_ALLOW", ...rule }, (changed) =>
            splice(index, 1, changed),
          ),
        "quiet",
      ),
      button("Remove", remove, "quiet"),
    );
  };
}

export function drawRules(rules: NetworkRule[] = [], save?: Save): Child {
  const columns: Columns<NetworkRule> = {
    Rule: ({ name }, index) => name ?? muted(`rule ${index + 1}`),
    Action: ({ action }) => verdict(action),
    To: ({ hosts = [], cidrs = [] }) => chips([...hosts, ...cidrs]) || "Anywhere",
    Only: ({ protocol, ports = [], methods = [], paths = [] }) =>
      chips([
        ...(protocol ? [format.word(protocol)] : []),
        ...ports.map((port) => `port ${port}`),
        ...methods,
        ...paths,
      ]),
  };
  return table(
    rules,
    (rule) => JSON.stringify(rule),
    "It has no rules of its own.",
    save ? { ...columns, "": ruleButtons(rules, save) } : columns,
  );
}

const drawToolRules = (rules: ToolRule[]): Child =>
  table(rules, (rule) => JSON.stringify(rule), "", {
    "Tool rule": ({ name }, index) => name ?? muted(`tool rule ${index + 1}`),
    Action: ({ action }) => verdict(action),
    Tools: ({ tools = [] }) => chips(tools),
    Only: (rule) =>
      chips(
        (rule.arguments ?? []).map(
          ({ argument, patterns = [] }) => `${argument}: ${patterns.join(", ")}`,
        ),
      ),
  });

/** Without a store it cannot be changed. */
export function policySection(
  title: string,
  policy: NetworkPolicy,
  store: PolicyStore | false,
  ...buttons: Child[]
): Child {
  const {
    rules = [],
    include = [],
    defaultAction = "ACTION_DENY",
    secrets = [],
    setHeaders = [],
    tools,
  } = policy;
  const save: Save | undefined = store
    ? (changes) => replace(store, policy, { ...policy, ...changes })
    : undefined;
  const editing = store &&
    save && [
      button("Edit as JSON", () => askForJson(policy, (edited) => replace(store, policy, edited))),
      button("Add rule", () =>
        askForRule("Add a rule", {}, (rule) => save({ rules: [...rules, rule] })),
      ),
    ];
  const rest = facts({
    "Then the rule sets": chips(include),
    "All else": verdict(defaultAction),
    Secrets: chips(secrets),
    "Sets headers": chips(
      setHeaders.map(({ host, headers = {} }) => `${host}: ${Object.keys(headers).join(", ")}`),
    ),
  });
  return section(
    title,
    [buttons, editing],
    drawRules(rules, save),
    h("div", { class: "card" }, rest),
    tools && drawToolRules(tools),
  );
}
