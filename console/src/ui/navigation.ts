// The console's addresses.
import { Child } from "./dom";

export const ROOT = "/console/";

export interface Visit {
  /** The path's segments after the section's. */
  path: string[];
  query: URLSearchParams;
  /** Fires when the user leaves the page. */
  signal: AbortSignal;
}

/** It is shown once it has its first data, so nothing flickers. */
export type Page = (visit: Visit) => Promise<Child>;

export function address(
  path: (string | undefined)[],
  query: Record<string, string | undefined> = {},
): string {
  const search = new URLSearchParams();
  for (const [name, value] of Object.entries(query)) if (value) search.set(name, value);
  return `${ROOT}${path.map((segment) => encodeURIComponent(segment ?? "")).join("/")}?${search}`.replace(
    /\?$/,
    "",
  );
}

export function go(to: string): void {
  history.pushState(null, "", to);
  dispatchEvent(new PopStateEvent("popstate"));
}

/** Follows a link within the console without a reload, unless it is meant for another tab. */
export function followLink(event: MouseEvent): void {
  const to = (event.target as Element).closest("a")?.getAttribute("href");
  if (!to?.startsWith(ROOT) || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey)
    return;
  event.preventDefault();
  go(to);
}
