// @e2b/code-interpreter on the template code-interpreter-v1.
import assert from "node:assert/strict";
import { test } from "node:test";

import { Sandbox, TimeoutError } from "@e2b/code-interpreter";

import { PATIENT, create } from "./support.mjs";

const sandbox = await create({ envs: { COLOUR: "red" } }, Sandbox);
const run = (code, options) => sandbox.runCode(code, { timeoutMs: 480_000, ...options });

test("Python keeps its state, and reports output and errors", async () => {
  const streamed = [];
  await run('import os; x = 6; print(os.environ["COLOUR"])', {
    onStdout: ({ line }) => streamed.push(line),
  });
  assert.equal(streamed.join(""), "red\n");
  assert.equal((await run("x * 7")).text, "42");
  assert.equal((await run("1 / 0")).error.name, "ZeroDivisionError");
});

test("a table and a plot come back as data", async () => {
  const table = await run(
    'import pandas as pd; t = pd.DataFrame({"k": ["a", "b"], "v": [1, 2]}); t',
  );
  assert.deepEqual(table.results[0].data, { k: ["a", "b"], v: [1, 2] });
  const [plot] = (await run("import matplotlib.pyplot as plt; plt.bar(t.k, t.v); plt.show()"))
    .results;
  assert.equal(Buffer.from(plot.png, "base64").toString("latin1", 1, 4), "PNG");
  assert.deepEqual(
    plot.chart.elements.map(({ label, value }) => [label, value]),
    [
      ["a", 1],
      ["b", 2],
    ],
  );
});

test("TypeScript and bash run too", async () => {
  assert.equal(
    (await run("const n: number = await Promise.resolve(6); n * 7", { language: "ts" })).text,
    "42",
  );
  assert.equal((await run("echo $COLOUR", { language: "bash" })).logs.stdout.join(""), "red\n");
});

test("a context has a state of its own, until it is restarted", async () => {
  const context = await sandbox.createCodeContext({ cwd: "/tmp", ...PATIENT });
  assert.equal((await run("import os; own = os.getcwd(); own", { context })).text, "/tmp");
  assert.equal((await run("own")).error.name, "NameError");
  await sandbox.restartCodeContext(context);
  assert.equal((await run("own", { context })).error.name, "NameError");
  await sandbox.removeCodeContext(context);
  assert.ok((await sandbox.listCodeContexts()).every(({ id }) => id !== context.id));
});

test("a timeout interrupts the code, and the state stays", async () => {
  await run("kept = 1");
  await assert.rejects(run("import time; time.sleep(100_000)", { timeoutMs: 2000 }), TimeoutError);
  assert.equal((await run("kept")).text, "1");
});
