import { Provider } from "paddock/v1";
import { goToProvider, listProviders } from "../api/code_flow";
import { begin } from "../api/session";
import { Child, h } from "../ui/dom";
import { field, form, input } from "../ui/forms";
import { ROOT } from "../ui/navigation";
import { button, code, notice, toasts } from "../ui/widgets";

function providerChoice(providers: Provider[]): Child {
  const tenant = input({ placeholder: "The first that admits you" });
  const leave = (provider: Provider) => () =>
    goToProvider(provider, tenant.value.trim().toLowerCase());
  return [
    providers.map((provider) =>
      button(`Continue with ${provider.name}`, leave(provider), "primary"),
    ),
    h("details", {}, h("summary", {}, "Choose a tenant"), field("Tenant", tenant)),
    h("p", { class: "or" }, "or"),
  ];
}

/** People paste a whole line of `paddock env` too. */
function secretIn(text: string): string {
  const secret = text
    .trim()
    .replace(/^(export\s+)?\w+_API_KEY=/, "")
    .replace(/^(['"])(.*)\1$/, "$2");
  if (!/^[!-~]+$/.test(secret))
    throw new Error("a key has no spaces or special characters; copy it again");
  return secret;
}

/** Returns once the user has given a key that works. */
export async function signIn(trouble: string): Promise<void> {
  const providers = await listProviders().catch(() => undefined);
  const key = input({ type: "password", required: true, autocomplete: "current-password" });
  const hint = ["On the fleet's machine, ", code("sudo paddock env"), " prints the operator's."];
  return new Promise((resolve) => {
    const submit = () => begin({ secret: secretIn(key.value), disposable: false }).then(resolve);
    const card = h(
      "main",
      { class: "card stack sign-in" },
      h(
        "h1",
        { class: "brand" },
        h("img", { src: `${ROOT}assets/icon.svg`, alt: "" }),
        "Sign in to Paddock",
      ),
      notice(
        "bad",
        trouble ||
          (!providers && "Paddock cannot say which providers it has. Reload to try again."),
      ),
      !!providers?.length && providerChoice(providers),
      form(field("API key", key, hint), "Sign in", submit, providers?.length ? "" : "primary"),
    );
    document.title = "Sign in · Paddock";
    document.body.replaceChildren(card, toasts);
    card.querySelector<HTMLElement>("button, input")?.focus();
  });
}
