// The inbox of requests and tool calls that wait for a person.
import { Approval, Decision } from "paddock/v1";
import { call, may } from "../api/client";
import { download, verbatim } from "../ui/contents";
import { Child, h } from "../ui/dom";
import * as format from "../ui/format";
import { field, input } from "../ui/forms";
import { live } from "../ui/live";
import { address, Page } from "../ui/navigation";
import {
  actions,
  badge,
  button,
  code,
  facts,
  heading,
  muted,
  notice,
  sandboxLink,
  section,
  table,
  time,
} from "../ui/widgets";

const MAX_PENDING = 1000;
const MAX_RECENT = 50;
const MAX_SUMMARY = 120;

const isPending = ({ state }: Approval): boolean => state === "APPROVAL_STATE_PENDING";
const stateOf = ({ state }: Approval): Child => badge(format.word(state));
const subjectOf = ({ request, toolCall }: Approval): string =>
  request ? `${request.method} ${request.url}` : `${toolCall?.server}/${toolCall?.tool}`;

function link(approval: Approval): Child {
  const subject = subjectOf(approval);
  const summary = subject.length > MAX_SUMMARY ? `${subject.slice(0, MAX_SUMMARY)}…` : subject;
  return h("a", { class: "subject", href: address(["approvals", approval.id]) }, summary);
}

async function drawInbox(signal: AbortSignal): Promise<Child> {
  const [{ approvals: pending = [] }, { approvals: recent = [] }] = await Promise.all([
    call("ListApprovals", { state: "APPROVAL_STATE_PENDING", pageSize: MAX_PENDING }, signal),
    call("ListApprovals", { pageSize: MAX_RECENT }, signal),
  ]);
  const common = { Request: link, Sandbox: ({ sandboxId }: Approval) => sandboxLink(sandboxId) };
  const waiting = table(pending.reverse(), ({ id }) => id, "Nothing waits for a decision.", {
    ...common,
    Rule: ({ rule }) => rule,
    Asked: ({ createTime }) => time(createTime),
    Expires: ({ expireTime }) => time(expireTime),
  });
  const ended = table(
    recent.filter((each) => !isPending(each)),
    ({ id }) => id,
    "Nothing has been decided lately.",
    {
      ...common,
      State: stateOf,
      "Decided by": ({ decision }) => decision?.chain?.links?.[0]?.name ?? decision?.keyId,
      Asked: ({ createTime }) => time(createTime),
    },
  );
  return [section("Waiting", [], waiting), section("Recent", [], ended)];
}

async function* readBody(approvalId: string, size: number): AsyncGenerator<string> {
  for (let offset = 0; offset < size;) {
    const piece = atob(
      (await call("ReadApprovalBody", { approvalId, offset: `${offset}` })).data ?? "",
    );
    if (!piece) throw new Error("the rest of the body is gone");
    offset += piece.length;
    yield piece;
  }
}

async function drawBody(
  { id: approvalId = "", bodySize, bodyStart = "", toolCall }: Approval,
  signal: AbortSignal,
): Promise<Child> {
  const size = Number(bodySize ?? 0);
  let start = atob(bodyStart);
  if (start.length < size)
    start = atob((await call("ReadApprovalBody", { approvalId }, signal)).data ?? bodyStart);
  const title = toolCall ? "Arguments" : "Body";
  const save = button("Download", () => download(`${approvalId}.bin`, readBody(approvalId, size)));
  const cut = start.length < size;
  const warning =
    cut &&
    notice(
      "warn",
      `Only the first ${format.bytes(start.length)} of ${format.bytes(size)} are shown.`,
    );
  return size > 0 && section(title, cut && save, warning, verbatim(`${title} as sent`, start, cut));
}

function drawFacts(approval: Approval): Child {
  const { sandboxId, chain, rule, createTime, expireTime, bodySize, decision, status, detail } =
    approval;
  const list = facts({
    Sandbox: sandboxLink(sandboxId),
    "Acts for": format.chain(chain),
    Rule: rule,
    Body: bodySize ? format.bytes(bodySize) : "None",
    Asked: time(createTime),
    Expires: isPending(approval) && time(expireTime),
    [decision?.approved ? "Approved by" : "Denied by"]: decision && [
      format.chain(decision.chain),
      ", ",
      time(decision.time),
    ],
    Comment: decision?.comment,
    Outcome: status ? `The server answered with ${status}` : detail,
  });
  return h("div", { class: "card" }, list);
}

/** Enter decides nothing, so this is no form. */
function drawDecision(approvalId: string): Child {
  if (!may("DecideApproval")) return muted("It takes an approver to decide.");
  const comment = input({ maxlength: 500 });
  const decide = (decision: Decision) => () =>
    call("DecideApproval", { approvalId, decision, comment: comment.value.trim() });
  const buttons = actions(
    button("Deny", decide("DECISION_DENY")),
    button("Approve", decide("DECISION_APPROVE"), "primary"),
  );
  return [
    field(
      "Comment",
      comment,
      "If you deny, the agent reads this. Approving lets this one request go, once.",
    ),
    buttons,
  ];
}

const approvalPage: Page = async ({ path: [approvalId = ""], signal }) => {
  const decision = h("div", { class: "card stack" }, drawDecision(approvalId));
  let approval: Approval = {};
  const summary = await live(signal, 2000, async () => {
    approval = (await call("GetApproval", { approvalId }, signal)).approval ?? {};
    decision.hidden = !isPending(approval);
    const title = [approval.toolCall ? "Tool call" : "Request", " ", stateOf(approval)];
    const back = h("a", { href: address(["approvals"]) }, "Back to the inbox");
    return [
      heading(title, "As the sandbox sent it, before any secret goes in.", back),
      h("p", { class: "card" }, code(subjectOf(approval))),
      drawFacts(approval),
    ];
  });
  const headers = approval.request?.headers
    ?.map(({ name, value = "" }) => `${name}: ${value}`)
    .join("\n");
  return [
    summary,
    headers && section("Headers", [], verbatim("Headers as sent", headers, false)),
    await drawBody(approval, signal),
    decision,
  ];
};

export const approvalsPage: Page = async (visit) =>
  visit.path[0]
    ? approvalPage(visit)
    : [
        heading("Approvals", "Requests and tool calls that a rule holds until a person decides."),
        await live(visit.signal, 2000, () => drawInbox(visit.signal)),
      ];
