// What surrounds every page: the navigation, the routes and the keys.
import { call, may, Method } from "./api/client";
import { end, session } from "./api/session";
import { approvalsPage } from "./pages/approvals";
import { hostsPage } from "./pages/hosts";
import { keysPage } from "./pages/keys";
import { policiesPage } from "./pages/policies";
import { sandboxPage } from "./pages/sandbox/page";
import { sandboxesPage } from "./pages/sandboxes";
import { secretsPage } from "./pages/secrets";
import { templatesPage } from "./pages/templates";
import { usagePage } from "./pages/usage";
import { Child, h, update } from "./ui/dom";
import { messageOf, sentence, word } from "./ui/format";
import { show } from "./ui/forms";
import { repeat } from "./ui/live";
import { address, followLink, go, Page, ROOT } from "./ui/navigation";
import { actions, button, facts, heading, muted, toasts } from "./ui/widgets";

interface Section {
  name: string;
  /** After "g". */
  key: string;
  needs: Method;
  page: Page;
}

const SECTIONS: Section[] = [
  {
    name: "sandboxes",
    key: "s",
    needs: "ListSandboxes",
    page: (visit) => (visit.path[0] ? sandboxPage : sandboxesPage)(visit),
  },
  { name: "approvals", key: "a", needs: "ListApprovals", page: approvalsPage },
  { name: "secrets", key: "e", needs: "ListSecrets", page: secretsPage },
  { name: "policies", key: "p", needs: "GetTenantNetwork", page: policiesPage },
  { name: "templates", key: "t", needs: "ListTemplates", page: templatesPage },
  { name: "keys", key: "k", needs: "ListKeys", page: keysPage },
  { name: "usage", key: "u", needs: "GetQuota", page: usagePage },
  { name: "hosts", key: "h", needs: "ListHosts", page: hostsPage },
];

const MAX_COUNTED = 99;

const main = h("main", { class: "stack", tabindex: -1 });
const links = h("nav", { "aria-label": "Sections" });
let visit = new AbortController();
let pendingApprovals = "";

const offered = (): Section[] => SECTIONS.filter((section) => may(section.needs));
const segments = (): string[] => location.pathname.slice(ROOT.length).split("/");
const sectionName = (): string => segments()[0] || "sandboxes";

function drawLinks(): void {
  const link = ({ name }: Section) =>
    h(
      "a",
      { href: address([name]), "aria-current": name === sectionName() && "page" },
      sentence(name),
      name === "approvals" && pendingApprovals && h("span", { class: "count" }, pendingApprovals),
    );
  update(links, offered().map(link));
}

/** The inbox's own page reports any failure. */
async function countApprovals(): Promise<void> {
  const page = await call("ListApprovals", {
    state: "APPROVAL_STATE_PENDING",
    pageSize: MAX_COUNTED,
  }).catch(() => undefined);
  pendingApprovals = page?.approvals
    ? `${page.approvals.length}${page.nextPageToken ? "+" : ""}`
    : "";
  drawLinks();
}

async function load(signal: AbortSignal): Promise<Child> {
  const section = SECTIONS.find(({ name }) => name === sectionName());
  if (!section) return heading("No such page", "The address may be mistyped.");
  try {
    const path = segments().slice(1).map(decodeURIComponent);
    return await section.page({ path, query: new URLSearchParams(location.search), signal });
  } catch (error) {
    return heading("This page cannot be shown", messageOf(error), button("Try again", route));
  }
}

/** A tab that was chosen by keyboard keeps the focus. Otherwise it goes to the top of the page. */
function replacePage(content: Child): void {
  const followed =
    main.contains(document.activeElement) && document.activeElement?.getAttribute("href");
  main.replaceChildren();
  update(main, content);
  const same = [...main.querySelectorAll<HTMLElement>("nav a")].find(
    (link) => link.getAttribute("href") === followed,
  );
  (same ?? main).focus({ preventScroll: true });
  scrollTo(0, 0);
  document.title = `${main.querySelector("h1")?.firstChild?.textContent ?? ""} · Paddock`;
}

async function route(): Promise<void> {
  visit.abort();
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  const { signal } = (visit = new AbortController());
  drawLinks();
  main.setAttribute("aria-busy", "true");
  const content = await load(signal);
  if (signal.aborted) return;
  main.removeAttribute("aria-busy");
  replacePage(content);
}

function showKeys(): void {
  const keys = (...names: string[]) => names.map((name) => [h("kbd", {}, name), " "]);
  const sections = Object.fromEntries(
    offered().map(({ name, key }) => [sentence(name), keys("g", key)]),
  );
  show(
    "Keyboard",
    facts({
      ...sections,
      "Filter the list": keys("/"),
      "Leave the terminal": keys("Ctrl", "."),
      "This list": keys("?"),
    }),
  );
}

let lastKey = "";

function takeKey(event: KeyboardEvent): void {
  if (
    event.ctrlKey ||
    event.metaKey ||
    event.altKey ||
    (event.target as Element).closest("input, textarea, select, dialog")
  )
    return;
  const section = lastKey === "g" && offered().find(({ key }) => key === event.key);
  const filter = event.key === "/" && main.querySelector<HTMLElement>("[type=search]");
  lastKey = event.key;
  if (section) go(address([section.name]));
  else if (filter) filter.focus();
  else if (event.key === "?") showKeys();
  else return;
  event.preventDefault();
}

function sidebar(): HTMLElement {
  const { tenant, key } = session();
  const who = key.owner || key.chain?.links?.[0]?.name || key.name;
  const logo = h("img", { src: `${ROOT}assets/icon.svg`, alt: "" });
  const account = h("div", {}, h("strong", {}, tenant.name), muted(who), muted(word(key.role)));
  return h(
    "aside",
    { class: "sidebar" },
    h("a", { class: "brand", href: ROOT }, logo, "Paddock"),
    links,
    h(
      "div",
      { class: "account" },
      account,
      actions(button("Sign out", end, "quiet"), button("Keyboard", showKeys, "quiet")),
    ),
  );
}

export function openShell(): void {
  const skip = h("button", { class: "skip", onclick: () => main.focus() }, "Skip to the page");
  document.body.replaceChildren(skip, h("div", { class: "shell" }, sidebar(), main), toasts);
  addEventListener("click", followLink);
  addEventListener("keydown", takeKey);
  addEventListener("popstate", route);
  void route();
  if (!may("ListApprovals")) return;
  void countApprovals();
  void repeat(new AbortController().signal, 5000, countApprovals);
}
