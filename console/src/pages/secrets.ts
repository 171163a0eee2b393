import { Secret, SecretValue } from "paddock/v1";
import { call, hasRole, listAll, may } from "../api/client";
import { session } from "../api/session";
import { Child, h } from "../ui/dom";
import { ask, confirm, field, input, sideBySide, wordsOf } from "../ui/forms";
import { live } from "../ui/live";
import { Page } from "../ui/navigation";
import { actions, button, chips, code, heading, muted, table, time } from "../ui/widgets";

/** A password manager must not fill these in with the user's key. */
const hidden = (required: boolean) =>
  input({ type: "password", autocomplete: "new-password", required });

function valueFields(isAws: boolean): [Child, () => SecretValue] {
  const [first, second, third] = [hidden(true), hidden(true), hidden(false)];
  if (!isAws)
    return [
      field("Value", first, "Nobody can read it again."),
      () => ({ token: first.value.trim() }),
    ];
  return [
    [
      field("Access key id", first),
      field("Secret access key", second),
      field("Session token", third, "If it has one."),
    ],
    () => ({
      aws: {
        accessKeyId: first.value.trim(),
        secretAccessKey: second.value.trim(),
        sessionToken: third.value.trim(),
      },
    }),
  ];
}

function askToCreate(isAws: boolean): void {
  const name = input({ required: true, placeholder: isAws ? "AWS" : "GITHUB_TOKEN" });
  const hosts = input({
    required: true,
    placeholder: isAws ? "*.amazonaws.com" : "api.github.com",
  });
  const [methods, paths] = [input({ placeholder: "All" }), input({ placeholder: "All" })];
  const [fields, value] = valueFields(isAws);
  const where = [
    field("Hosts", hosts, "It is sent to no other."),
    sideBySide(field("Methods", methods), field("Paths", paths)),
  ];
  ask(
    isAws ? "New AWS credentials" : "New secret",
    [field("Name", name), fields, where],
    "Create",
    () => {
      const binding = { hosts: wordsOf(hosts), methods: wordsOf(methods), paths: wordsOf(paths) };
      return call("CreateSecret", { name: name.value.trim(), value: value(), binding });
    },
  );
}

function askToRotate({ id, name, kind }: Secret): void {
  const [fields, value] = valueFields(kind === "SECRET_KIND_AWS");
  ask(`Rotate ${name}`, fields, "Rotate", () =>
    call("UpdateSecret", { secret: id, value: value() }),
  );
}

function askToDelete({ id, name }: Secret): void {
  const consequence = [
    "The value of ",
    code(name),
    " is erased, and requests that use it are cut off.",
  ];
  confirm("Delete the secret", consequence, "Delete", () => call("DeleteSecret", { secret: id }));
}

/** Below an admin, a key writes only its own owner's. */
const mayWrite = (owner: string | undefined): boolean =>
  hasRole("ROLE_ADMIN") ||
  (may("CreateSecret") && owner !== undefined && owner === session().key.owner);

const drawSecrets = (secrets: Secret[]): Child =>
  table(secrets, ({ id }) => id, "There are no secrets yet.", {
    Name: ({ name, kind }) => [h("strong", {}, name), kind === "SECRET_KIND_AWS" && muted(" AWS")],
    "Sent to": ({ binding = {} }) =>
      chips([
        ...(binding.hosts ?? []),
        ...(binding.anyHeaderRule ? ["any host of a header rule"] : []),
      ]),
    Only: ({ binding = {} }) => chips([...(binding.methods ?? []), ...(binding.paths ?? [])]),
    Owner: ({ owner }) => owner ?? muted("The whole tenant"),
    Version: ({ version }) => version,
    Updated: ({ updateTime }) => time(updateTime),
    "": (secret) =>
      mayWrite(secret.owner) &&
      actions(
        button("Rotate", () => askToRotate(secret), "quiet"),
        button("Delete", () => askToDelete(secret), "quiet"),
      ),
  });

export const secretsPage: Page = async ({ signal }) => [
  heading(
    "Secrets",
    "A sandbox holds only a placeholder, which becomes the value after a request has left the VM.",
    mayWrite(session().key.owner) && [
      button("New AWS credentials", () => askToCreate(true)),
      button("New secret", () => askToCreate(false), "primary"),
    ],
  ),
  await live(signal, 10_000, async () =>
    drawSecrets(await listAll("ListSecrets", {}, (page) => page.secrets, signal)),
  ),
];
