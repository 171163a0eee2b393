// A JavaScript or TypeScript kernel. Its descriptor 3 is a socket with one JSON object a line.
//   Request: {cell: {code, variables}, changes: {variables, cloned}}
//   Replies: {result: text} or {error: {name, value, traceback}} if there is one, and then {}.
//   The first {} says that the kernel is ready.
"use strict";

// A cell may declare its own `process`, which hides the global one from this code too.
const process = require("node:process");
const console = require("node:console");
const util = require("node:util");
const { evaluate } = require("./evaluate.js");
const { offerModules } = require("./modules.js");
const { reseed } = require("./random.js");
const { toScript } = require("./rewrite.js");
const { openChannel, writeAtOnce } = require("./stdio.js");

const PLUMBING = /^ +at .*(node:inspector|node:vm|evalmachine|processImmediate|new Promise)/;

const typescript = process.argv.includes("--typescript");
const channel = openChannel(3);
let interrupt = () => {};

// Returns the values that were replaced. Null stands for a variable that is not set.
function setVariables(variables) {
  return Object.entries(variables).map(([name, value]) => {
    const before = Object.hasOwn(process.env, name) ? process.env[name] : null;
    if (value === null) delete process.env[name];
    else process.env[name] = value;
    return [name, before];
  });
}

function describeValue(value) {
  const whole = { depth: 4, maxArrayLength: null, maxStringLength: null };
  return typeof value === "string" ? value : util.inspect(value, whole);
}

function describeError(thrown) {
  if (!util.types.isNativeError(thrown) && !(thrown instanceof Error)) {
    return { name: "Error", value: describeValue(thrown), traceback: "" };
  }
  const lines = util.inspect(thrown).split("\n");
  const ours = (line) => line.includes(__dirname) || PLUMBING.test(line);
  const traceback = lines.filter((line) => !ours(line)).join("\n");
  return { name: String(thrown.name), value: String(thrown.message), traceback };
}

async function run({ cell, changes }) {
  if (changes.cloned) reseed();
  setVariables(changes.variables);
  const replaced = setVariables(cell.variables);
  try {
    const interrupted = new Promise((_, reject) => {
      interrupt = () => reject(new Error("The execution was interrupted"));
    });
    interrupted.catch(() => {});
    const value = await Promise.race([evaluate(toScript(cell.code, typescript)), interrupted]);
    if (value !== undefined) channel.send({ result: describeValue(value) });
  } catch (thrown) {
    channel.send({ error: describeError(thrown) });
  } finally {
    setVariables(Object.fromEntries(replaced));
  }
}

// The server waits for the last line, whatever the cell has done to the globals.
async function answer(request) {
  try {
    await run(request);
  } finally {
    channel.send({});
  }
}

writeAtOnce(process.stdout);
writeAtOnce(process.stderr);
offerModules(typescript);
process.on("SIGINT", () => interrupt());
// A fault in a timer or a forgotten promise must not cost the context its state.
process.on("uncaughtException", (thrown) => console.error("Uncaught", thrown));
// One turn later, so that an interrupt that was meant for the last cell is out of the way.
channel.onRequest((request) => setImmediate(answer, request));
channel.send({});
