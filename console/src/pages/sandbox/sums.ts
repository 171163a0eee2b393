// The audit events that sum up what one caller passed to a process or a port within a few seconds.
import { AuditEvent } from "paddock/v1";
import { Child, h } from "../../ui/dom";
import * as format from "../../ui/format";
import { muted } from "../../ui/widgets";

const TITLES = new Map([
  ["input", "Input"],
  ["visits", "Visits"],
  ["traffic", "Traffic"],
  ["ssh", "SSH"],
]);
const AMOUNTS = ["calls", "sent_bytes", "received_bytes"];
/** Those who show no API key have one of these in its place. */
const KEYLESS = new Map([
  ["access-token", "with the sandbox's token"],
  ["port-token", "with a port's token"],
  ["anonymous", "from the public"],
]);
const MAX_REQUESTS = 8;

export const isSum = ({ action = "" }: AuditEvent): boolean => TITLES.has(action);

/** An event that a gateway has merged from many has none. */
function targetOf({ details: { pid, tag, port, user } = {} }: AuditEvent): string {
  if (pid ?? tag) return ` to process ${pid ?? tag}`;
  if (port) return ` to port ${port}`;
  return user ? ` as ${user}` : "";
}

const titleOf = (event: AuditEvent): string => TITLES.get(event.action ?? "") + targetOf(event);
const requestsOf = ({ details }: AuditEvent): string[] => details?.["requests"]?.split(", ") ?? [];

/** Undefined unless both are sums of the same thing, by the same caller. */
export function addUp(first: AuditEvent, second: AuditEvent): AuditEvent | undefined {
  const thingOf = (event: AuditEvent) => `${event.keyId} ${event.outcome} ${titleOf(event)}`;
  if (!isSum(first) || !isSum(second) || thingOf(first) !== thingOf(second)) return undefined;
  const requests = [...new Set([...requestsOf(first), ...requestsOf(second)])];
  const details = { ...first.details };
  if (requests.length > 0) details["requests"] = requests.join(", ");
  for (const name of AMOUNTS)
    details[name] = `${Number(details[name] ?? 0) + Number(second.details?.[name] ?? 0)}`;
  return { ...first, details };
}

export function describeSum(event: AuditEvent): Child[] {
  const { action, keyId = "", details = {} } = event;
  const [calls, sent, received] = AMOUNTS.map((name) => Number(details[name] ?? 0));
  const requests = requestsOf(event);
  const notes = [
    action === "visits" && calls && format.plural(calls, "request"),
    sent && `${format.bytes(sent)} in`,
    received && `${format.bytes(received)} out`,
    KEYLESS.get(keyId),
  ];
  const named = requests.slice(0, MAX_REQUESTS).join(", ");
  return [
    h("span", {}, titleOf(event)),
    muted(notes.filter(Boolean).join(", ")),
    named && h("small", {}, named, requests.length > MAX_REQUESTS && ", …"),
  ];
}
