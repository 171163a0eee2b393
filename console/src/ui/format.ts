// The API's values in words. Each takes what JSON leaves out as zero.
import { Chain, Shape } from "paddock/v1";

export const MIB = 1024 * 1024;

/** 64-bit integers come as strings. */
type Amount = number | string | undefined;

export const count = (amount: Amount): string =>
  Number(amount ?? 0).toLocaleString("en", { maximumFractionDigits: 1 });

export const plural = (amount: number, noun: string): string =>
  `${count(amount)} ${noun}${amount === 1 ? "" : "s"}`;

export function bytes(amount: Amount): string {
  let size = Number(amount ?? 0);
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
  for (; size >= 1024 && units.length > 1; units.shift()) size /= 1024;
  return `${count(size < 10 ? size : Math.round(size))} ${units[0]}`;
}

export const mebibytes = (amount: Amount): string => bytes(Number(amount ?? 0) * MIB);

/** A duration such as "1.5s", in seconds. */
export const seconds = (duration: string | undefined): number => parseFloat(duration ?? "0");

export function span(length: number): string {
  if (length < 60) return `${Math.round(length)} s`;
  if (length < 3570) return `${Math.round(length / 60)} min`;
  return length < 2 * 86400
    ? `${Math.round(length / 3600)} h`
    : `${Math.round(length / 86400)} days`;
}

export const millis = (time: string | undefined): number => (time ? Date.parse(time) : 0);

export function relative(time: string): string {
  const ago = (Date.now() - millis(time)) / 1000;
  if (Math.abs(ago) < 5) return "just now";
  return ago > 0 ? `${span(ago)} ago` : `in ${span(-ago)}`;
}

export const clock = (time: number): string =>
  new Date(time).toLocaleTimeString([], { hourCycle: "h23" });
export const day = (time: number): string =>
  new Date(time).toLocaleDateString([], { dateStyle: "medium" });
export const moment = (time: number): string => `${day(time)}, ${clock(time)}`;

/** An enum's value without its prefix: "APPROVAL_STATE_NOT_SENT" gives "not sent". */
export const word = (value: string | undefined): string =>
  (value ?? "")
    .replace(/^[A-Z]+_((STATE|KIND|ACTION)_)?/, "")
    .toLowerCase()
    .replaceAll("_", " ")
    .replace("read only", "read-only");

export const sentence = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);

export const shape = ({ vcpus = 0, memoryMib }: Shape = {}): string =>
  `${plural(vcpus, "vCPU")}, ${mebibytes(memoryMib)}`;

export const chain = ({ links = [] }: Chain = {}): string =>
  links.map((link) => `${word(link.kind)} ${link.name || link.id}`).join(" › ");

/** As a shell would take it. */
export const commandLine = (argv: string[]): string =>
  argv
    .map((each) => (/^[\w@%+=:,./-]+$/.test(each) ? each : `'${each.replaceAll("'", "'\\''")}'`))
    .join(" ");

export const messageOf = (error: unknown): string =>
  sentence(error instanceof Error ? error.message : String(error));
