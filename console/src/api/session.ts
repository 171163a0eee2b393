// Who is signed in. The key is in sessionStorage and never in a cookie, so no other page can have
// the browser send it, and it goes when the last tab closes.
import { GetIdentityResponse, Key, methods, Tenant } from "paddock/v1";
import { hasCode, unary } from "./connect";

export interface Login {
  secret: string;
  /** The key was made for this session, and is revoked at its end. */
  disposable: boolean;
}

export interface Session extends Login {
  tenant: Tenant;
  key: Key;
}

type Notice =
  { kind: "wanted" } | { kind: "offered"; login: Login } | { kind: "ended"; secret: string };

const LOGIN = "login";
const FAREWELL = "farewell";
/** How long a new tab waits for the others to answer, before it shows the form. */
const OFFER_MS = 150;

const tabs = new BroadcastChannel("session");
const tell = (notice: Notice): void => tabs.postMessage(notice);
let current: Session | undefined;
/** The page is about to reload, and must not hand its key to a tab that has just signed out. */
let isOver = false;
let awaitsOffer: ((login: Login) => void) | undefined;

export const pathOf = (method: keyof typeof methods): string =>
  `/paddock.v1.${methods[method][0]}/${method}`;

export function session(): Session {
  if (!current) throw new Error("nobody is signed in");
  return current;
}

/** Fails unless the key works. */
export async function begin({ secret, disposable }: Login): Promise<void> {
  const { tenant = {}, key = {} } = await unary<GetIdentityResponse>(
    pathOf("GetIdentity"),
    {},
    { secret },
  );
  current = { secret, disposable, tenant, key };
  sessionStorage.setItem(LOGIN, JSON.stringify({ secret, disposable }));
}

/** A reload leaves nothing of the session in memory or on the screen. */
function forget(farewell: string): void {
  isOver = true;
  sessionStorage.removeItem(LOGIN);
  sessionStorage.setItem(FAREWELL, farewell);
  location.reload();
}

/** Why the last session ended, once. */
export function takeFarewell(): string {
  const farewell = sessionStorage.getItem(FAREWELL) ?? "";
  sessionStorage.removeItem(FAREWELL);
  return farewell;
}

/** Ends the session if its key has stopped working. A registry's refusal looks the same at first. */
export async function recheck(): Promise<void> {
  await unary(pathOf("GetIdentity"), {}, { secret: session().secret }).catch((error) => {
    if (hasCode(error, "unauthenticated"))
      forget("Your key has expired or was revoked. Sign in again.");
  });
}

/** Signs all tabs out. */
export async function end(): Promise<void> {
  const { secret, disposable, key } = session();
  let farewell = "";
  if (disposable)
    await unary(pathOf("RevokeKey"), { keyId: key.id }, { secret }).catch((error) => {
      if (!hasCode(error, "unauthenticated"))
        farewell = "You are signed out, but your key could not be revoked.";
    });
  tell({ kind: "ended", secret });
  forget(farewell);
}

/** A tab that answers late still signs this one in. */
function askOtherTabs(): Promise<Login | undefined> {
  return new Promise((resolve) => {
    awaitsOffer = resolve;
    tell({ kind: "wanted" });
    setTimeout(() => {
      if (awaitsOffer)
        awaitsOffer = (login) =>
          void begin(login).then(
            () => location.reload(),
            () => undefined,
          );
      resolve(undefined);
    }, OFFER_MS);
  });
}

/** Goes on with the session of this tab or another, and says whether there was one. */
export async function resume(): Promise<boolean> {
  const stored = sessionStorage.getItem(LOGIN);
  const login: Login | undefined = stored ? JSON.parse(stored) : await askOtherTabs();
  if (!login) return false;
  try {
    await begin(login);
  } catch (error) {
    if (!hasCode(error, "unauthenticated")) throw error;
    sessionStorage.removeItem(LOGIN);
  }
  return current !== undefined;
}

tabs.onmessage = ({ data: notice }: MessageEvent<Notice>) => {
  if (notice.kind === "wanted" && current && !isOver) {
    tell({ kind: "offered", login: current });
  } else if (notice.kind === "offered" && !current) {
    awaitsOffer?.(notice.login);
    awaitsOffer = undefined;
  } else if (notice.kind === "ended" && notice.secret === current?.secret) {
    forget("");
  }
};
