// What the test files share. harness/clients.py runs each of them.
import { randomBytes } from "node:crypto";
import { after } from "node:test";
import { setTimeout } from "node:timers/promises";

import { Sandbox } from "e2b";

// For calls that wait on a boot or on a first snapshot, which take long in emulation.
export const PATIENT = { requestTimeoutMs: 480_000 };

export const newName = () => `js-${randomBytes(4).toString("hex")}`;

// A sandbox that lasts until the end of the test at hand, or else of the file.
export async function create(options = {}, kind = Sandbox) {
  const sandbox = await kind.create({ timeoutMs: 3_600_000, ...PATIENT, ...options });
  after(() => sandbox.kill());
  return sandbox;
}

export const output = async (sandbox, command, options) =>
  (await sandbox.commands.run(command, options)).stdout;

// The first true value of `probe`.
export async function waitUntil(probe, what) {
  const deadline = Date.now() + 120_000;
  for (;;) {
    const value = await probe();
    if (value) return value;
    if (Date.now() > deadline) throw new Error(`waited in vain for ${what}`);
    await setTimeout(100);
  }
}
