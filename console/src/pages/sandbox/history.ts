// One page of a sandbox's past: its snapshots and its events, in one order.
import { AuditEvent, AuditKind, AuditRecord, Point, Snapshot } from "paddock/v1";
import { call, listAll, unless } from "../../api/client";
import { millis } from "../../ui/format";
import { isEcho } from "./events";
import { addUp } from "./sums";

const PAGE_SIZE = 100;

/** The log is paged by arrival, and each page has the snapshots of the time that it covers. */
export interface Cursor {
  page?: string;
  until?: string;
}

export interface Entry {
  key: string;
  time: number;
  /** Where a fork or a rollback would go. Absent if no snapshot is that old. */
  point?: Point;
  snapshot?: Snapshot;
  event?: AuditEvent;
  exit?: AuditEvent;
}

export interface History {
  /** Newest first. */
  entries: Entry[];
  older?: Cursor;
  /** The key may not read this sandbox's audit log, so the only events are its traffic. */
  isPartial: boolean;
}

interface Records {
  records: AuditRecord[];
  next?: string;
  isPartial: boolean;
}

async function readRecords(
  sandboxId: string,
  kinds: AuditKind[],
  pageToken: string | undefined,
  signal: AbortSignal,
): Promise<Records> {
  const request = { sandboxId, newestFirst: true, pageSize: PAGE_SIZE, pageToken };
  const audit = await unless(
    call("ListAuditRecords", { ...request, kinds }, signal),
    "permission_denied",
    "not_found",
  );
  if (audit) return { records: audit.records ?? [], next: audit.nextPageToken, isPartial: false };
  if (kinds.length && !kinds.includes("AUDIT_KIND_EGRESS")) return { records: [], isPartial: true };
  const { entries = [], nextPageToken } =
    (await unless(call("ListEgressLog", request, signal), "not_found")) ?? {};
  const records = entries.map((egress): AuditRecord => ({
    arriveTime: egress.time,
    event: { kind: "AUDIT_KIND_EGRESS", time: egress.time, egress },
  }));
  return { records, next: nextPageToken, isPartial: true };
}

/** Puts each exit with its command. Pids repeat after a rollback, so it is the last start before it. */
function joinExits(entries: Entry[]): Entry[] {
  const started = new Map<string | undefined, Entry>();
  return entries
    .sort((a, b) => a.time - b.time)
    .filter((entry) => {
      const pid = entry.event?.details?.["pid"];
      const start = entry.event?.action === "exited" && started.get(pid);
      if (entry.event?.argv && pid) started.set(pid, entry);
      if (start) start.exit = entry.event;
      return !start;
    });
}

/** What takes long has a record when it has begun, and another of the same deed when it ends. */
function withoutBeginnings(records: AuditRecord[]): AuditRecord[] {
  const deedOf = ({ event }: AuditRecord) => `${event?.requestId} ${event?.action} ${event?.time}`;
  const isBeginning = ({ event }: AuditRecord) => event?.outcome === "begun";
  const ended = new Set(records.filter((each) => !isBeginning(each)).map(deedOf));
  return records.filter((each) => !isBeginning(each) || !ended.has(deedOf(each)));
}

/** Typing makes a record every few seconds. A run of them becomes one entry, at its start. */
function joinSums(oldestFirst: Entry[]): Entry[] {
  const joined: Entry[] = [];
  for (const entry of oldestFirst) {
    const last = joined[joined.length - 1];
    const both = last?.event && entry.event && addUp(last.event, entry.event);
    if (last && both) last.event = both;
    else joined.push(entry);
  }
  return joined;
}

function eventEntries(records: AuditRecord[], snapshots: Snapshot[]): Entry[] {
  const earliest = Math.min(...snapshots.map(({ createTime }) => millis(createTime)));
  const entries = withoutBeginnings(records).flatMap(({ position, event, purged }): Entry[] => {
    if (!event || purged || isEcho(event)) return [];
    const time = millis(event.time);
    const point = position && time > earliest ? { beforeEvent: position } : undefined;
    return [{ key: position ?? `${event.time}`, time, point, event }];
  });
  return joinExits(entries.reverse());
}

/** `kinds` is empty for all events, and undefined for none. */
export async function readHistory(
  sandboxId: string,
  kinds: AuditKind[] | undefined,
  cursor: Cursor,
  signal: AbortSignal,
): Promise<History> {
  const none: Records = { records: [], isPartial: false };
  const [{ records, next, isPartial }, snapshots] = await Promise.all([
    kinds ? readRecords(sandboxId, kinds, cursor.page, signal) : none,
    listAll("ListSnapshots", { sandboxId }, (page) => page.snapshots, signal),
  ]);
  const older = next
    ? {
        page: next,
        until: records[records.length - 1]?.arriveTime ?? cursor.until ?? new Date().toISOString(),
      }
    : undefined;
  const saved = snapshots
    .map((snapshot) => ({
      key: `${snapshot.id}`,
      time: millis(snapshot.createTime),
      point: { snapshot: snapshot.id },
      snapshot,
    }))
    .filter(
      ({ time }) => time > millis(older?.until) && time <= (millis(cursor.until) || Infinity),
    );
  const entries = [...saved.reverse(), ...eventEntries(records, snapshots)];
  entries.sort((a, b) => a.time - b.time);
  return { entries: joinSums(entries).reverse(), older, isPartial };
}
