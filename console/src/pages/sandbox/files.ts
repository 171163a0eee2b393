// A sandbox's folders and files. Paths are bytes, as in api/bytes.ts.
import { FileInfo } from "paddock/v1";
import { fromArray, fromText, toText } from "../../api/bytes";
import { call, stream } from "../../api/client";
import { envelope } from "../../api/connect";
import { asText, checkDownloadSize, download, picture, verbatim } from "../../ui/contents";
import { Child, h } from "../../ui/dom";
import * as format from "../../ui/format";
import { ask, confirm, field, input } from "../../ui/forms";
import { address, go } from "../../ui/navigation";
import { actions, button, code, empty, muted, table, time } from "../../ui/widgets";
import { View } from "./view";

const MAX_ENTRIES = 2000;
const MAX_TEXT = 256 * 1024;
const MAX_PICTURE = 8 * format.MIB;
const MAX_UPLOAD = 256 * format.MIB;
const PIECE_SIZE = 256 * 1024;

interface Place {
  sandboxId: string;
  path: string;
}

const pathOf = (file: FileInfo): string => atob(file.path ?? "");
const nameOf = (path: string): string => toText(path.slice(path.lastIndexOf("/") + 1));
const below = (folder: string, name: string): string =>
  `${folder.replace(/\/$/, "")}/${fromText(name)}`;
const isFolder = (file: FileInfo): boolean => file.type === "FILE_TYPE_DIRECTORY";
const addressOf = ({ sandboxId, path }: Place): string =>
  address(["sandboxes", sandboxId, "files"], { path });

/** Without a `length`, all of it. The guest's word on sizes is not relied on. */
async function* read(
  { sandboxId, path }: Place,
  length = 0,
  signal?: AbortSignal,
): AsyncGenerator<string> {
  let size = 0;
  for await (const { data = "" } of stream(
    "ReadFile",
    { sandboxId, path: btoa(path), length: `${length}` },
    signal,
  )) {
    const piece = atob(data);
    yield piece;
    if (length && (size += piece.length) >= length) return;
  }
}

async function upload({ sandboxId, path }: Place, file: File): Promise<void> {
  if (file.size > MAX_UPLOAD)
    throw new Error(
      `${file.name} has more than ${format.bytes(MAX_UPLOAD)}; use 'paddock sandbox cp'`,
    );
  const messages = [envelope({ sandboxId, target: { path: btoa(below(path, file.name)) } })];
  for (let at = 0; at < file.size; at += PIECE_SIZE)
    messages.push(
      envelope({
        data: btoa(fromArray(new Uint8Array(await file.slice(at, at + PIECE_SIZE).arrayBuffer()))),
      }),
    );
  for await (const _ of stream("WriteFile", new Blob([...messages, envelope({ last: true })])));
}

function askToUpload(folder: Place): void {
  const chosen = input({ type: "file", multiple: true, required: true });
  ask(
    "Upload files",
    field("Files", chosen, "A file of the same name is replaced."),
    "Upload",
    async () => {
      for (const file of chosen.files ?? []) await upload(folder, file);
      go(addressOf(folder));
    },
  );
}

function askToMakeFolder(folder: Place): void {
  const name = input({ required: true });
  ask("New folder", field("Name", name), "Create", async () => {
    await call("MakeDirectory", {
      sandboxId: folder.sandboxId,
      path: btoa(below(folder.path, name.value)),
    });
    go(addressOf(folder));
  });
}

function askToRemove(folder: Place, file: FileInfo): void {
  const consequence = [
    "This removes ",
    code(toText(pathOf(file))),
    isFolder(file) && !file.linkTarget && " and all that is in it",
    ".",
  ];
  confirm("Remove", consequence, "Remove", async () => {
    await call("RemoveFile", { sandboxId: folder.sandboxId, path: file.path, recursive: true });
    go(addressOf(folder));
  });
}

function downloadButton(sandboxId: string, file: FileInfo, look: "" | "quiet"): Child {
  const save = () => {
    checkDownloadSize(Number(file.size ?? 0));
    return download(nameOf(pathOf(file)), read({ sandboxId, path: pathOf(file) }));
  };
  return file.type === "FILE_TYPE_REGULAR" && button("Download", save, look);
}

function drawCrumbs({ sandboxId, path }: Place, ...buttons: Child[]): Child {
  const names = path.split("/").filter(Boolean);
  const crumb = (label: string, depth: number) =>
    h("a", { href: addressOf({ sandboxId, path: `/${names.slice(0, depth).join("/")}` }) }, label);
  const crumbs = [
    crumb("/", 0),
    names.map((name, i) => [i > 0 && muted("/"), crumb(toText(name), i + 1)]),
  ];
  return h(
    "header",
    { class: "heading" },
    h("nav", { class: "crumbs", "aria-label": "Path" }, crumbs),
    actions(buttons),
  );
}

async function list({ sandboxId, path }: Place, signal: AbortSignal): Promise<FileInfo[]> {
  let entries: FileInfo[] = [];
  for await (const { files = [] } of stream("ListFiles", { sandboxId, path: btoa(path) }, signal))
    if ((entries = entries.concat(files)).length > MAX_ENTRIES) break;
  return entries;
}

async function drawFolder(folder: Place, signal: AbortSignal): Promise<Child> {
  const { sandboxId } = folder;
  const entries = await list(folder, signal);
  const shown = entries
    .slice(0, MAX_ENTRIES)
    .sort((a, b) => Number(isFolder(b)) - Number(isFolder(a)));
  const link = (file: FileInfo) =>
    h(
      "a",
      { href: addressOf({ sandboxId, path: pathOf(file) }) },
      nameOf(pathOf(file)),
      isFolder(file) && "/",
    );
  return [
    drawCrumbs(
      folder,
      button("New folder", () => askToMakeFolder(folder)),
      button("Upload", () => askToUpload(folder)),
    ),
    table(shown, (file) => file.path, "This folder is empty.", {
      Name: (file) => [link(file), file.linkTarget && muted(" → ", toText(atob(file.linkTarget)))],
      Size: (file) =>
        file.type === "FILE_TYPE_REGULAR" &&
        h("span", { class: "number" }, format.bytes(file.size)),
      Owner: ({ owner, mode = 0 }) => [owner, " ", muted(mode.toString(8).padStart(3, "0"))],
      Modified: ({ modifyTime }) => time(modifyTime),
      "": (file) =>
        actions(
          downloadButton(sandboxId, file, "quiet"),
          button("Remove", () => askToRemove(folder, file), "quiet"),
        ),
    }),
    entries.length > MAX_ENTRIES && muted(`These are the first ${format.count(MAX_ENTRIES)}.`),
  ];
}

async function drawContents(place: Place, signal: AbortSignal): Promise<Child> {
  const mayBePicture = /\.(png|jpe?g|gif|webp)$/i.test(place.path);
  const limit = mayBePicture ? MAX_PICTURE : MAX_TEXT;
  let bytes = "";
  for await (const piece of read(place, limit + 1, signal)) bytes += piece;
  const image = mayBePicture && bytes.length <= limit && (await picture(nameOf(place.path), bytes));
  if (image) return image;
  const [start, cut] = [bytes.slice(0, MAX_TEXT), bytes.length > MAX_TEXT];
  if (!start || start.includes("\0") || asText(start, cut) === undefined)
    return empty(start ? "This file is not text." : "This file is empty.");
  return [
    verbatim("Contents", start.replaceAll("\r\n", "\n"), cut),
    cut && muted(`These are the first ${format.bytes(MAX_TEXT)}.`),
  ];
}

export const filesView: View = async ({ id: sandboxId }, { query, signal }) => {
  const { file = {} } = await call(
    "StatFile",
    { sandboxId, path: btoa(query.get("path") ?? "~") },
    signal,
  );
  const place = { sandboxId, path: pathOf(file) };
  if (isFolder(file)) return drawFolder(place, signal);
  // Reading a pipe or a device might never end, or take what a program waits for.
  const contents =
    file.type === "FILE_TYPE_REGULAR"
      ? await drawContents(place, signal)
      : empty("This is not a regular file.");
  return [
    drawCrumbs(place, muted(format.bytes(file.size)), downloadButton(sandboxId, file, "")),
    contents,
  ];
};
