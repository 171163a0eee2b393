import { Key, Role } from "paddock/v1";
import { call, hasRole, listAll, ROLES } from "../api/client";
import { session } from "../api/session";
import { Child, h } from "../ui/dom";
import * as format from "../ui/format";
import { ask, confirm, field, input, select, showOnce, sideBySide } from "../ui/forms";
import { live } from "../ui/live";
import { address, Page } from "../ui/navigation";
import { actions, badge, button, code, heading, muted, table, tabs, time } from "../ui/widgets";

const LIFETIMES: [string, string][] = [
  ["", "As long as this key"],
  ["86400s", "1 day"],
  ["2592000s", "30 days"],
  ["31536000s", "1 year"],
];

function askToCreate(): void {
  const [name, owner] = [
    input({ required: true, placeholder: "ci" }),
    input({ placeholder: "The whole tenant" }),
  ];
  const role = select(
    ROLES.filter(hasRole).map((each) => [each, format.sentence(format.word(each))]),
    "ROLE_MEMBER",
  );
  const lifetime = select(LIFETIMES);
  const fields = [
    field("Name", name),
    sideBySide(field("Role", role), field("Lifetime", lifetime)),
    field("Owner", owner, "Who owns what it makes."),
  ];
  ask("New key", fields, "Create", async () => {
    const request = {
      name: name.value.trim(),
      owner: owner.value.trim(),
      role: role.value as Role,
      lifetime: lifetime.value || undefined,
    };
    showOnce("Your new key", "Copy it now.", (await call("CreateKey", request)).secret ?? "");
  });
}

const isOwn = ({ id }: Key): boolean => id === session().key.id;

function askToRevoke(key: Key): void {
  const consequence = [
    code(key.name ?? key.id),
    " stops working, with all keys that were minted from it.",
    isOwn(key) && " You are signed in with it.",
  ];
  confirm("Revoke the key", consequence, "Revoke", () => call("RevokeKey", { keyId: key.id }));
}

function expiry({ expireTime }: Key): Child {
  if (!expireTime) return muted("Never");
  return format.millis(expireTime) < Date.now() ? badge("expired") : time(expireTime);
}

const drawKeys = (keys: Key[]): Child =>
  table(keys, ({ id }) => id, "There are no keys.", {
    Name: (key) => [h("strong", {}, key.name ?? key.id), isOwn(key) && muted(" in use here")],
    "Begins with": ({ prefix }) => prefix && code(prefix),
    Role: ({ role }) => format.word(role),
    Owner: ({ owner }) => owner ?? muted("The whole tenant"),
    Created: ({ createTime }) => time(createTime),
    Expires: expiry,
    "": (key) =>
      hasRole(key.role ?? "ROLE_OPERATOR") &&
      actions(button("Revoke", () => askToRevoke(key), "quiet")),
  });

export const keysPage: Page = async ({ query, signal }) => {
  const all = query.has("all");
  return [
    heading(
      "Keys",
      "For programs and people that use this tenant.",
      button("New key", askToCreate, "primary"),
    ),
    tabs("Show", "segments", [
      ["Made by admins", address(["keys"]), !all],
      ["All keys", address(["keys"], { all: "1" }), all],
    ]),
    await live(signal, 10_000, async () =>
      drawKeys(await listAll("ListKeys", { all }, (page) => page.keys, signal)),
    ),
  ];
};
