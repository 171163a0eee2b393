// Builds and tags. The working directory is an empty one.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { test } from "node:test";

import { BuildError, Template, waitForPort } from "e2b";

import { create, newName, output } from "./support.mjs";

const SHAPE = { cpuCount: 1, memoryMB: 512 };

test("a built template starts with its server running, under each of its tags", async () => {
  const name = newName();
  writeFileSync("index.html", name);
  const template = Template({ fileContextPath: process.cwd() })
    .fromTemplate("base")
    .setEnvs({ SITE: "/home/user/site" })
    .copy("index.html", "/home/user/site/")
    .runCmd("echo built as $USER")
    .setStartCmd("python3 -m http.server --directory $SITE 8000", waitForPort(8000));
  const log = [];
  const built = await Template.build(template, `${name}:v1`, {
    ...SHAPE,
    onBuildLogs: (entry) => log.push(entry.message),
  });
  assert.match(log.join("\n"), /built as user/);

  await Template.assignTags(`${name}:v1`, ["stable"]);
  await Template.removeTags(name, "v1");
  const tags = await Template.getTags(built.templateId);
  assert.deepEqual(
    tags.map(({ tag, buildId }) => [tag, buildId]),
    [["stable", built.buildId]],
  );
  assert.deepEqual([await Template.exists(name), await Template.exists(newName())], [true, false]);

  const sandbox = await create({ template: `${name}:stable` });
  assert.equal(await (await fetch(`https://${sandbox.getHost(8000)}`)).text(), name);
  assert.equal(await output(sandbox, "cat /home/user/site/index.html"), name);
});

test("a failed step is named", async () => {
  const template = Template().fromTemplate("base").runCmd("exit 7");
  await assert.rejects(Template.build(template, newName(), SHAPE), (error) => {
    assert.ok(error instanceof BuildError);
    assert.match(error.message, /exit 7/);
    return true;
  });
});
