// Runs a script as a browser's console does: it may use `await`, its names last, and a later
// script may declare them again. V8 offers that only through its inspector.
"use strict";

const inspector = require("node:inspector");
const vm = require("node:vm");

const session = new inspector.Session();
session.connect();

// The inspector names values by handles. A function that it calls puts the real one in this box.
const box = {};
let boxId;
globalThis.__box = box;
session.post("Runtime.evaluate", { expression: "__box" }, (_, { result }) => {
  boxId = result.objectId;
});
delete globalThis.__box;

function unwrap({ objectId, value, unserializableValue }) {
  session.post("Runtime.callFunctionOn", {
    objectId: boxId,
    functionDeclaration: "function (value) { this.value = value; }",
    arguments: [{ objectId, value, unserializableValue }],
  });
  if (objectId) session.post("Runtime.releaseObject", { objectId });
  const unwrapped = box.value;
  delete box.value;
  return unwrapped;
}

// Lets SIGINT stop a loop that never yields, which a listener could not.
const breakable = new vm.Script("call()");
const sandbox = vm.createContext();

// Resolves to the first item of the script's value, or to what that item promises.
function evaluate(script) {
  return new Promise((resolve, reject) => {
    const finish = (failure, { result, exceptionDetails } = {}) => {
      if (failure) reject(failure);
      else if (exceptionDetails) reject(unwrap(exceptionDetails.exception));
      else resolve(unwrap(result)[0]);
    };
    const request = { expression: `${script}\n//# sourceURL=cell`, replMode: true };
    sandbox.call = () => session.post("Runtime.evaluate", request, finish);
    breakable.runInContext(sandbox, { breakOnSigint: true });
  });
}

module.exports = { evaluate };
