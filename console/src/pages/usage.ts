// The tenant's quota, and what it has used in a month.
import { GetQuotaResponse, Usage } from "paddock/v1";
import { call, listAll, may } from "../api/client";
import { Child, h } from "../ui/dom";
import * as format from "../ui/format";
import { live } from "../ui/live";
import { address, Page } from "../ui/navigation";
import { gauge, heading, section, table, tabs } from "../ui/widgets";

const MONTHS_OFFERED = 3;
const MEASURES = [
  "sandboxSeconds",
  "vcpuSeconds",
  "memoryMibSeconds",
  "storageMibSeconds",
  "egressSentBytes",
  "egressReceivedBytes",
] as const;

type Row = { name: string } & Partial<Record<(typeof MEASURES)[number], number | string>>;

function monthStart(monthsAgo: number): Date {
  const now = new Date();
  return new Date(Date.UTC(now.getUTCFullYear(), now.getUTCMonth() - monthsAgo));
}

function drawQuota({ quota = {}, use = {} }: GetQuotaResponse): Child {
  const of = (name: string, field: keyof typeof use, say: (amount: number) => string) =>
    gauge(
      name,
      Number(use[field] ?? 0),
      quota[field] === undefined ? undefined : Number(quota[field]),
      say,
    );
  const gauges = [
    of("Sandboxes", "sandboxes", format.count),
    of("vCPUs", "vcpus", format.count),
    of("Memory", "memoryMib", format.mebibytes),
    of("Storage", "storedBytes", format.bytes),
  ];
  return h("div", { class: "gauges" }, gauges);
}

function drawDays(days: Usage[]): Child {
  const rows: Row[] = days
    .map((usage) => ({ ...usage, name: usage.startTime?.slice(0, 10) ?? "" }))
    .reverse();
  const total: Row = { name: "In all" };
  for (const measure of MEASURES)
    total[measure] = rows.reduce((sum, row) => sum + Number(row[measure] ?? 0), 0);
  const hours = (amount: number | string = 0, unit = 1) =>
    (Number(amount) / unit / 3600).toLocaleString("en", {
      minimumFractionDigits: 2,
      maximumFractionDigits: 2,
    });
  const list = table(
    rows.length ? [total, ...rows] : [],
    ({ name }) => name,
    "Nothing was used in this month.",
    {
      "Day, in UTC": (row) => (row === total ? h("strong", {}, row.name) : row.name),
      "Sandbox hours": (row) => hours(row.sandboxSeconds),
      "vCPU hours": (row) => hours(row.vcpuSeconds),
      "Memory GiB hours": (row) => hours(row.memoryMibSeconds, 1024),
      "Storage GiB hours": (row) => hours(row.storageMibSeconds, 1024),
      Sent: (row) => format.bytes(row.egressSentBytes),
      Received: (row) => format.bytes(row.egressReceivedBytes),
    },
  );
  list.classList.add("figures");
  return list;
}

async function drawMonth(monthsAgo: number, signal: AbortSignal): Promise<Child> {
  const range = {
    startTime: monthStart(monthsAgo).toISOString(),
    endTime: monthsAgo ? monthStart(monthsAgo - 1).toISOString() : undefined,
  };
  const days = await listAll(
    "ListUsage",
    { ...range, period: "USAGE_PERIOD_DAY" },
    (page) => page.usage,
    signal,
  );
  const choices = Array.from({ length: MONTHS_OFFERED }, (_, ago): [string, string, boolean] => [
    monthStart(ago).toLocaleDateString("en", { month: "long", timeZone: "UTC" }),
    address(["usage"], { ago: `${ago}` }),
    ago === monthsAgo,
  ]);
  return section("By day", tabs("Month", "segments", choices.reverse()), drawDays(days));
}

export const usagePage: Page = async ({ query, signal }) => [
  heading("Usage", "What the tenant uses now, of its quota."),
  await live(signal, 10_000, () =>
    Promise.all([
      call("GetQuota", {}, signal).then(drawQuota),
      may("ListUsage") && drawMonth(Number(query.get("ago")) || 0, signal),
    ]),
  ),
];
