// One sandbox, from its creation to its death.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { test } from "node:test";

import * as e2b from "e2b";

import { create, newName, output, waitUntil } from "./support.mjs";

const metadata = { [newName()]: "a b&c=d%20+é" };
const idempotencyKey = newName();
const settings = { metadata, envs: { COLOUR: "red" }, idempotencyKey, timeoutMs: 3_600_000 };
const sandbox = await create(settings);
const { commands, files, pty, sandboxId } = sandbox;

test("a repeated create, a list and a connect all find it", async () => {
  assert.equal((await e2b.Sandbox.create(settings)).sandboxId, sandboxId);
  const listed = await e2b.Sandbox.list({ query: { metadata, state: ["running"] } }).nextItems();
  assert.deepEqual(
    listed.map((info) => [info.sandboxId, info.metadata]),
    [[sandboxId, metadata]],
  );
  const again = await e2b.Sandbox.connect(sandboxId, { timeoutMs: 7_200_000 });
  assert.ok((await again.getInfo()).endAt > listed[0].endAt);
  assert.equal(await output(again, "echo $COLOUR $E2B_SANDBOX_ID"), `red ${sandboxId}\n`);
});

test("a command has its user, folder, variables and status", async () => {
  const options = { user: "root", cwd: "/tmp", envs: { COLOUR: "blue" } };
  await assert.rejects(commands.run("echo $USER $PWD $COLOUR; echo é >&2; exit 3", options), {
    name: "CommandExitError",
    exitCode: 3,
    stdout: "root /tmp blue\n",
    stderr: "é\n",
  });
  await assert.rejects(commands.run("sleep 1000", { timeoutMs: 200 }), e2b.TimeoutError);
  await assert.rejects(commands.run("true", { user: "absent" }), e2b.AuthenticationError);
  await assert.rejects(commands.run("true", { cwd: "/absent" }), e2b.InvalidArgumentError);
});

test("a command in the background takes input, and a second reader", async () => {
  const first = await commands.run("cat", { background: true, stdin: true });
  assert.ok((await commands.list()).some(({ pid }) => pid === first.pid));
  await first.disconnect();
  const second = await commands.connect(first.pid);
  await second.sendStdin("sent ");
  const input = commands.streamInput(first.pid);
  await input.send("streamed");
  await input.close();
  await second.closeStdin();
  assert.equal((await second.wait()).stdout, "sent streamed");
  assert.equal(await commands.kill(first.pid), false);
});

test("a terminal is resized and typed into", async () => {
  const screen = [];
  const terminal = await pty.create({ cols: 80, rows: 24, onData: (data) => screen.push(data) });
  // While bash starts, it can write an older size back.
  await waitUntil(() => Buffer.concat(screen).includes("$ "), "the prompt");
  await pty.resize(terminal.pid, { cols: 100, rows: 30 });
  await pty.sendInput(terminal.pid, Buffer.from("stty size; exit\n"));
  await terminal.wait();
  assert.match(Buffer.concat(screen).toString(), /30 100/);
});

test("files are written and read in every form", async () => {
  const bytes = randomBytes(300_000);
  const forms = [
    [new Blob([bytes]), {}],
    [new Blob([bytes]), { gzip: true }],
    [new Blob([bytes]).stream(), { useOctetStream: true }],
  ];
  for (const [index, [data, options]] of forms.entries()) {
    const { path } = await files.write(`forms/${index}`, data, options);
    assert.ok(bytes.equals(await files.read(path, { format: "bytes", ...options })));
  }
  const names = ['many/a "b" é.txt', "many/empty"];
  await files.write(
    [
      { path: names[0], data: "é" },
      { path: names[1], data: "" },
    ],
    { metadata: { k: "v" } },
  );
  assert.deepEqual(await Promise.all(names.map((name) => files.read(name))), ["é", ""]);
  const listed = (await files.list("many")).map((file) => [file.path, file.size, file.metadata]);
  assert.deepEqual(listed, [
    [`/home/user/${names[0]}`, 2, { k: "v" }],
    [`/home/user/${names[1]}`, 0, { k: "v" }],
  ]);
  await assert.rejects(files.read("absent"), e2b.FileNotFoundError);
});

test("a watch sees a file come, move and go", async () => {
  assert.deepEqual([await files.makeDir("watched"), await files.makeDir("watched")], [true, false]);
  const events = [];
  const watch = await files.watchDir("watched", ({ type, name }) => events.push(`${type} ${name}`));
  await files.write("watched/old", "");
  await files.rename("watched/old", "watched/new");
  await files.remove("watched/new");
  await waitUntil(() => events.includes("remove new"), "the last event");
  await watch.stop();
  assert.ok(events.includes("create old") && events.includes("rename old"), events.join());
});

test("signed URLs need no SDK, until they expire", async () => {
  const body = new FormData();
  body.append("file", new Blob(["signed"]), "any");
  assert.equal(
    (await fetch(await sandbox.uploadUrl("signed"), { method: "POST", body })).status,
    200,
  );
  assert.equal(await (await fetch(await sandbox.downloadUrl("signed"))).text(), "signed");
  const late = await fetch(await sandbox.downloadUrl("signed", { useSignatureExpiration: -10 }));
  assert.deepEqual(await late.json(), { code: 401, message: "signature is already expired" });
});

test("getHost leads to a server in it", async () => {
  const url = `https://${sandbox.getHost(8000)}/signed`;
  const closed = await (await fetch(url)).json();
  assert.deepEqual([closed.code, closed.port], [502, 8000]);
  await files.write("served/signed", "served");
  const server = await commands.run("python3 -m http.server 8000", {
    cwd: "served",
    background: true,
    timeoutMs: 0,
  });
  await waitUntil(async () => (await (await fetch(url)).text()) === "served", "the server");
  assert.ok(await server.kill());
});

test("it has metrics", async () => {
  const sample = await waitUntil(async () => (await sandbox.getMetrics())[0], "a sample");
  assert.equal(sample.cpuCount, 1);
  assert.ok(sample.memUsed > 0 && sample.memUsed < sample.memTotal);
});

test("its death ends commands, and later calls say so", async () => {
  const command = await commands.run("sleep 1000", { background: true, timeoutMs: 0 });
  assert.ok(await sandbox.kill());
  await assert.rejects(command.wait(), /killed or reached its end of life/);
  assert.deepEqual([await sandbox.isRunning(), await sandbox.kill()], [false, false]);
  await assert.rejects(sandbox.getInfo(), e2b.SandboxNotFoundError);
  await assert.rejects(files.read("signed"), /was not found/);
  await assert.rejects(
    e2b.Sandbox.create({ apiKey: `e2b_${"0".repeat(40)}` }),
    e2b.AuthenticationError,
  );
});
