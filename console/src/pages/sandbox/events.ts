// An audit event in a line of words.
import { AuditEvent, EgressLogEntry } from "paddock/v1";
import { LOGIN_SHELL } from "../../terminal/shell";
import { Child, h } from "../../ui/dom";
import * as format from "../../ui/format";
import { address } from "../../ui/navigation";
import { badge, code, muted } from "../../ui/widgets";
import { describeSum, isSum } from "./sums";

type Details = Record<string, string>;

const MAX_COMMAND = 400;

/** When these succeed, another line of the timeline says the same. */
const ECHOES = new Set([
  "ConnectSandbox",
  "CreateSandbox",
  "CreateSnapshot",
  "DeleteSandbox",
  "ForkSandbox",
  "PauseSandbox",
  "ResumeSandbox",
  "RollbackSandbox",
  "SetSandboxTimeout",
  "snapshot_created",
  "started",
]);

export const isEcho = ({ action = "", outcome = "ok" }: AuditEvent): boolean =>
  ECHOES.has(action) && ["ok", "begun"].includes(outcome);

/** "WriteFile" and "rolled_back" give "Write file" and "Rolled back". */
const inWords = (action = ""): string =>
  format.sentence(action.replace(/(?<=[a-z])(?=[A-Z])|_/g, " ").toLowerCase());

const failure = (outcome = "ok"): Child =>
  outcome !== "ok" && badge(outcome.replaceAll("_", " "), outcome === "begun" ? "" : "bad");

function commandLine(argv: string[]): Child {
  const line = format.commandLine(argv);
  if (line === format.commandLine(LOGIN_SHELL)) return h("span", { title: line }, "Opened a shell");
  if (line.length <= MAX_COMMAND) return code(line);
  return h("code", { title: line }, `${line.slice(0, MAX_COMMAND)}…`);
}

function command({ argv = [], outcome }: AuditEvent, exit: AuditEvent | undefined): Child[] {
  const status = exit && (exit.details?.["code"] ?? "0");
  return [
    commandLine(argv),
    status ? badge(`exit ${status}`, status === "0" ? "" : "bad") : failure(outcome),
  ];
}

function traffic({
  method,
  protocol,
  host = "",
  port,
  path = "",
  verdict,
  status,
  count = "1",
  secrets,
  detail,
}: EgressLogEntry): Child[] {
  const target = `${host}${!port || (method && [80, 443].includes(port)) ? "" : `:${port}`}${path}`;
  const notes = [
    status,
    count !== "1" && `${format.count(count)} times`,
    secrets && `with ${secrets.join(", ")}`,
  ].filter(Boolean);
  return [
    code(`${method ?? format.word(protocol)} ${target}`),
    badge(format.word(verdict)),
    muted(notes.join(", ")),
    detail && h("small", {}, detail),
  ];
}

const toolOf = ({ server, tool }: Details): string | undefined =>
  server && tool ? `${server}/${tool}` : tool;

function approval({ action, details = {} }: AuditEvent): Child[] {
  const subject = details["url"] ? `${details["method"]} ${details["url"]}` : toolOf(details);
  const title =
    action === "asked" ? "Approval asked for" : `Approval: ${inWords(action).toLowerCase()}`;
  return [h("a", { href: address(["approvals", details["approval"]]) }, title), code(subject)];
}

function other({ action, outcome, details = {} }: AuditEvent): Child[] {
  const subject = toolOf(details) ?? details["path"] ?? details["source"] ?? details["port"];
  return [
    h("span", {}, inWords(action)),
    subject && code(subject),
    failure(outcome),
    muted(details["detail"] ?? details["why"]),
  ];
}

/** `exit` is the event that tells how a command ended, if there is one. */
export function describe(event: AuditEvent, exit?: AuditEvent): Child[] {
  if (event.egress) return traffic(event.egress);
  if (event.argv) return command(event, exit);
  if (isSum(event)) return [...describeSum(event), failure(event.outcome)];
  if (event.action === "exited")
    return [`Process ${event.details?.["pid"]} exited with ${event.details?.["code"] ?? 0}`];
  return event.details?.["approval"] && event.kind === "AUDIT_KIND_APPROVAL"
    ? approval(event)
    : other(event);
}
