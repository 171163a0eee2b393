// OpenID Connect's authorization code flow, with PKCE.
import {
  ListBrowserProvidersResponse,
  Provider,
  RedeemCodeRequest,
  RedeemCodeResponse,
  SignInResponse,
} from "paddock/v1";
import { base64Url, randomText, toText } from "./bytes";
import { unary } from "./connect";
import { begin, pathOf } from "./session";

/** What this tab remembers while it is at the provider. */
interface Attempt {
  provider: string;
  issuer: string;
  tenant: string;
  state: string;
  nonce: string;
  verifier: string;
  returnTo: string;
}

const ATTEMPT = "attempt";
const CALLBACK = "/console/callback/";

/** Each provider has its own, so that one's code is never sent to another (RFC 9700, 4.4.2). */
const redirectUri = (provider: string): string => location.origin + CALLBACK + provider;

export const isCallback = (): boolean => location.pathname.startsWith(CALLBACK);

export async function listProviders(): Promise<Provider[]> {
  return (await unary<ListBrowserProvidersResponse>("/sign-in/providers", {})).providers ?? [];
}

/** Leaves the page. `tenant` may be empty. */
export async function goToProvider(
  { name = "", issuer = "", console: client = {} }: Provider,
  tenant: string,
): Promise<void> {
  if (!isSecureContext) throw new Error("signing in with a provider needs HTTPS");
  const [state, nonce, verifier] = [randomText(), randomText(), randomText()];
  const returnTo = location.pathname + location.search;
  const attempt: Attempt = { provider: name, issuer, tenant, state, nonce, verifier, returnTo };
  const challenge = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(verifier));
  const url = new URL(client.authorizationEndpoint ?? "");
  const parameters = {
    response_type: "code",
    client_id: client.clientId ?? "",
    scope: client.scopes ?? "",
    redirect_uri: redirectUri(name),
    code_challenge: base64Url(new Uint8Array(challenge)),
    code_challenge_method: "S256",
    state,
    nonce,
  };
  for (const [parameter, value] of Object.entries(parameters))
    url.searchParams.set(parameter, value);
  sessionStorage.setItem(ATTEMPT, JSON.stringify(attempt));
  location.assign(url.href);
}

function answers(attempt: Attempt, { origin, pathname, searchParams }: URL): boolean {
  return (
    origin + pathname === redirectUri(attempt.provider) &&
    searchParams.get("state") === attempt.state &&
    (searchParams.get("iss") ?? attempt.issuer) === attempt.issuer
  );
}

/** The scheduler checks all else of the token. */
function checkToken(token: string, attempt: Attempt): void {
  const payload = (token.split(".")[1] ?? "").replaceAll("-", "+").replaceAll("_", "/");
  const claims: { nonce?: unknown; iss?: unknown } = JSON.parse(toText(atob(payload)));
  if (claims.nonce !== attempt.nonce || claims.iss !== attempt.issuer)
    throw new Error("the provider's token is not for this sign-in");
}

async function redeem(attempt: Attempt, answer: URLSearchParams): Promise<string> {
  const [code, error] = [
    answer.get("code"),
    answer.get("error_description") ?? answer.get("error"),
  ];
  if (!code) throw new Error(`the provider says: ${error ?? "nothing"}`);
  const { provider, verifier } = attempt;
  const request: RedeemCodeRequest = {
    provider,
    code,
    codeVerifier: verifier,
    redirectUri: redirectUri(provider),
  };
  const { idToken = "" } = await unary<RedeemCodeResponse>("/sign-in/token", request);
  checkToken(idToken, attempt);
  return idToken;
}

/** On the callback's page: begins the session, and puts back the address at which the user was. */
export async function returnFromProvider(): Promise<void> {
  const url = new URL(location.href);
  const attempt: Attempt | null = JSON.parse(sessionStorage.getItem(ATTEMPT) ?? "null");
  sessionStorage.removeItem(ATTEMPT);
  history.replaceState(null, "", attempt?.returnTo ?? "/console/");
  if (!attempt || !answers(attempt, url))
    throw new Error("this sign-in did not begin in this tab; try again");
  const token = await redeem(attempt, url.searchParams);
  const secret = attempt.tenant ? `${attempt.tenant}/${token}` : token;
  const signedIn = await unary<SignInResponse>(
    pathOf("SignIn"),
    { idempotencyKey: attempt.state },
    { secret },
  );
  await begin({ secret: signedIn.secret ?? "", disposable: true });
}
