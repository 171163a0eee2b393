// What joins a sandbox to things outside it: rules, a secret, a volume and a traffic token.
// a.test and b.test are mocks. test_javascript.py checks that $MOCK_TOKEN reached the first.
import assert from "node:assert/strict";
import { test } from "node:test";

import { ALL_TRAFFIC, Secret, Volume, VolumePathNotFoundError } from "e2b";

import { create, newName, output } from "./support.mjs";

const name = newName();
const token = process.env.MOCK_TOKEN;
await Secret.create(name, token);
const volume = await Volume.create(name);
const headers = { authorization: `Bearer ${Secret.fill(name)}` };
const sandbox = await create({
  volumeMounts: { "/data": volume },
  network: {
    allowOut: ["a.test"],
    denyOut: [ALL_TRAFFIC],
    rules: { "a.test": [{ transform: { headers } }] },
    allowPublicTraffic: false,
  },
});

const curl = (url) => output(sandbox, `curl -sf ${url} || echo refused`);

test("only the allowed host is reached, with a secret that the guest never sees", async () => {
  const echoed = await curl("https://a.test/echo");
  assert.match(echoed, /Bearer/);
  assert.ok(!echoed.includes(token));
  assert.equal(await curl("https://b.test"), "refused\n");
});

test("an update replaces the rules", async () => {
  await sandbox.updateNetwork({ allowOut: ["b.test"], denyOut: [ALL_TRAFFIC] });
  assert.deepEqual(
    [await curl("http://a.test"), await curl("http://b.test")],
    ["refused\n", "b.test"],
  );
  assert.deepEqual((await sandbox.getInfo()).network.allowOut, ["b.test"]);
  assert.deepEqual([await Secret.destroy(name), await Secret.exists(name)], [true, false]);
});

test("a port takes the traffic token", async () => {
  const url = `https://${sandbox.getHost(8000)}`;
  assert.equal((await fetch(url)).status, 403);
  const admitted = await fetch(url, {
    headers: { "e2b-traffic-access-token": sandbox.trafficAccessToken },
  });
  assert.match((await admitted.json()).message, /port is not open/);
});

test("the SDK and the guest see the same volume", async () => {
  await volume.makeDir("/notes", { mode: 0o777 });
  await volume.writeFile("/notes/in", "from the SDK");
  await sandbox.commands.run("tr a-z A-Z </data/notes/in >/data/notes/out");
  assert.equal(await volume.readFile("/notes/out"), "FROM THE SDK");
  assert.deepEqual((await volume.list("/notes")).map((entry) => entry.name).sort(), ["in", "out"]);
  assert.equal((await volume.updateMetadata("/notes/in", { mode: 0o600 })).mode & 0o777, 0o600);
  await volume.remove("/notes");
  await assert.rejects(volume.readFile("/notes/out"), VolumePathNotFoundError);

  assert.ok((await Volume.list()).some((each) => each.name === name));
  await sandbox.kill();
  assert.deepEqual(
    [await Volume.destroy(volume.volumeId), await Volume.destroy(volume.volumeId)],
    [true, false],
  );
});
