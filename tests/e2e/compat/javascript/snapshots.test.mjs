// Pause, fork and snapshots.
import assert from "node:assert/strict";
import { test } from "node:test";

import { Sandbox } from "e2b";

import { PATIENT, create, newName, waitUntil } from "./support.mjs";

const IN_MEMORY = "/dev/shm/mark";
const sandbox = await create({ lifecycle: { onTimeout: "pause", autoResume: true } });
await sandbox.files.write([IN_MEMORY, "mark"].map((path) => ({ path, data: "kept" })));

test("a pause keeps processes", async () => {
  const { pid } = await sandbox.commands.run("head -1", {
    background: true,
    stdin: true,
    timeoutMs: 0,
  });
  assert.deepEqual([await sandbox.pause(PATIENT), await sandbox.pause()], [true, false]);
  assert.equal(await sandbox.isRunning(), false);
  await sandbox.connect();
  const command = await sandbox.commands.connect(pid);
  await command.sendStdin("still here\n");
  assert.equal((await command.wait()).stdout, "still here\n");
});

test("a timeout pauses, and a call wakes", async () => {
  await sandbox.setTimeout(0);
  await waitUntil(async () => (await sandbox.getInfo()).state === "paused", "the pause");
  assert.equal(await sandbox.files.read(IN_MEMORY), "kept");
});

test("forks have its memory", async () => {
  const forks = await sandbox.fork({ count: 2, ...PATIENT });
  assert.deepEqual(await Promise.all(forks.map((fork) => fork.files.read(IN_MEMORY))), [
    "kept",
    "kept",
  ]);
  assert.deepEqual(await Promise.all(forks.map((fork) => fork.kill())), [true, true]);
});

test("a snapshot is a template until it is deleted", async () => {
  const name = newName();
  const snapshot = await sandbox.createSnapshot({ name, ...PATIENT });
  assert.deepEqual(await Sandbox.listSnapshots({ name }).nextItems(), [snapshot]);
  const child = await create({ template: snapshot.snapshotId });
  assert.equal(await child.files.read(IN_MEMORY), "kept");
  assert.ok(await Sandbox.deleteSnapshot(snapshot.snapshotId));
  await assert.rejects(create({ template: snapshot.snapshotId }), /404/);
});

test("a resume can boot from the disk", async () => {
  await sandbox.pause(PATIENT);
  await sandbox.connect({ onResume: "reboot", ...PATIENT });
  assert.deepEqual(
    [await sandbox.files.exists("mark"), await sandbox.files.exists(IN_MEMORY)],
    [true, false],
  );
});
