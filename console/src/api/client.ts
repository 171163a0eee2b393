// Calls of the public API, as whoever is signed in.
import { Calls, methods, Role, Streams } from "paddock/v1";
import { randomText } from "./bytes";
import { ApiError, envelope, hasCode, streaming, unary } from "./connect";
import { pathOf, recheck, session } from "./session";

export type Method = keyof typeof methods;

/** Each includes those before it. */
export const ROLES: Role[] = [
  "ROLE_READ_ONLY",
  "ROLE_MEMBER",
  "ROLE_APPROVER",
  "ROLE_ADMIN",
  "ROLE_OPERATOR",
];

const MAX_LISTED = 10_000;

export const hasRole = (role: Role): boolean =>
  ROLES.indexOf(session().key.role ?? "ROLE_READ_ONLY") >= ROLES.indexOf(role);

/** Whether the role suffices. It only decides what is offered: the API has the last word. */
export const may = (method: Method): boolean => hasRole(methods[method][1]);

/** A browser repeats a request by itself if its connection turns out to be dead. */
const keyed = (method: Method, request: object): object =>
  methods[method][2] ? { idempotencyKey: randomText(), ...request } : request;

function fail(error: unknown): never {
  if (hasCode(error, "unauthenticated")) void recheck();
  throw error;
}

export function call<M extends keyof Calls>(
  method: M,
  request: Calls[M][0],
  signal?: AbortSignal,
): Promise<Calls[M][1]> {
  return unary<Calls[M][1]>(pathOf(method), keyed(method, request), {
    secret: session().secret,
    signal,
  }).catch(fail);
}

/** In place of one request it takes the envelopes of many. */
export async function* stream<M extends keyof Streams>(
  method: M,
  request: Streams[M][0] | Blob,
  signal?: AbortSignal,
): AsyncGenerator<Streams[M][1], void> {
  const body = request instanceof Blob ? request : envelope(keyed(method, request));
  try {
    yield* streaming<Streams[M][1]>(pathOf(method), body, { secret: session().secret, signal });
  } catch (error) {
    fail(error);
  }
}

type Paged = {
  [M in keyof Calls]: "nextPageToken" extends keyof Calls[M][1] ? M : never;
}[keyof Calls];

/** The items of all pages. */
export async function listAll<M extends Paged, Item>(
  method: M,
  request: Calls[M][0],
  itemsOf: (page: Calls[M][1]) => Item[] | undefined,
  signal?: AbortSignal,
): Promise<Item[]> {
  const items: Item[] = [];
  let pageToken: string | undefined;
  do {
    if (items.length >= MAX_LISTED)
      throw new ApiError(
        "resource_exhausted",
        `there are more than ${MAX_LISTED}; the CLI lists them all`,
      );
    const page = await call(method, { ...request, pageSize: 1000, pageToken }, signal);
    items.push(...(itemsOf(page) ?? []));
    pageToken = page.nextPageToken;
  } while (pageToken);
  return items;
}

/** For a call whose failure with one of these codes only means that there is nothing to show. */
export function unless<Answer>(
  pending: Promise<Answer>,
  ...codes: string[]
): Promise<Answer | undefined> {
  return pending.catch((error) => (hasCode(error, ...codes) ? undefined : Promise.reject(error)));
}
