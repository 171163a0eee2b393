// Turns a cell into a script, which has no types, imports or exports: modules.js has the functions
// that it calls instead. Its value is an array that holds the cell's last expression, if any.
"use strict";

const { stripTypeScriptTypes } = require("node:module");
const acorn = require("acorn");

const nameOf = (node) => node.name ?? node.value;
const quote = JSON.stringify;

function importStatement({ source, specifiers, attributes }) {
  const whole = specifiers.find(({ type }) => type === "ImportNamespaceSpecifier");
  const parts = specifiers.filter((specifier) => specifier !== whole);
  const names = parts.map(({ imported }) => (imported ? nameOf(imported) : "default"));
  const fields = parts.map(({ local }, index) => `${quote(names[index])}: ${local.name}`);
  const pairs = attributes.map(({ key, value }) => [nameOf(key), value.value]);
  const options = { with: Object.fromEntries(pairs) };
  const call = `await __importNames(${source.raw}, ${quote(names)}, ${quote(options)})`;
  return `let [${whole?.local.name ?? ""}, {${fields}}] = ${call};`;
}

// What replaces the start of a node, and up to where. Undefined for a node that stays.
function editFor(node) {
  switch (node.type) {
    case "ImportDeclaration":
      return { end: node.end, text: importStatement(node) };
    case "ImportExpression":
      return { end: node.start + "import".length, text: "__import" };
    case "MetaProperty":
      return node.meta.name === "import" ? { end: node.end, text: "__importMeta" } : undefined;
    case "ExportAllDeclaration":
    case "ExportNamedDeclaration":
      return { end: node.declaration?.start ?? node.end, text: ";" };
    case "ExportDefaultDeclaration": {
      const { start, id } = node.declaration;
      return { end: start, text: id ? ";" : "exports.default = " };
    }
  }
}

// V8 lets a later script declare a name again only with the same keyword.
function constantsAsVariables(tree) {
  return tree.body
    .map((statement) => statement.declaration ?? statement)
    .filter(({ kind }) => kind === "const")
    .map(({ start }) => ({ start, end: start + "const".length, text: "let  " }));
}

// In an array, since the inspector would copy a bare string twice, and slowly.
function lastValue(tree) {
  const insert = (at, text) => ({ start: at, end: at, text });
  // TypeScript's namespaces leave a bare `var` at the end.
  const idle = ({ type, declarations }) =>
    type === "EmptyStatement" || declarations?.every(({ init }) => !init);
  const last = tree.body.findLast((statement) => !idle(statement));
  if (last?.type !== "ExpressionStatement") return [insert(tree.end, "\n;[]")];
  return [insert(last.start, ";[("), insert(last.expression.end, ")]")];
}

// In the order of the source.
function findEdits(tree) {
  const edits = [...lastValue(tree), ...constantsAsVariables(tree)];
  for (const pending = [tree]; pending.length > 0; ) {
    const node = pending.pop();
    const edit = editFor(node);
    if (edit) edits.push({ start: node.start, ...edit });
    for (const child of Object.values(node).flat()) if (child?.type) pending.push(child);
  }
  return edits.sort((a, b) => a.start - b.start);
}

function rewrite(code) {
  const tree = acorn.parse(code, {
    ecmaVersion: "latest",
    allowImportExportEverywhere: true,
    allowAwaitOutsideFunction: true,
    preserveParens: true,
  });
  let script = "";
  let position = 0;
  for (const { start, end, text } of findEdits(tree)) {
    // The line breaks stay, for the line numbers in tracebacks.
    script += code.slice(position, start) + text + code.slice(start, end).replace(/[^\n]/g, "");
    position = end;
  }
  return script + code.slice(position);
}

function withoutTypes(code) {
  try {
    // This mode keeps every position, but knows no enums, namespaces or parameter properties.
    return stripTypeScriptTypes(code, { mode: "strip" });
  } catch {
    return stripTypeScriptTypes(code, { mode: "transform" });
  }
}

function toScript(code, typescript) {
  try {
    return rewrite(typescript ? withoutTypes(code) : code);
  } catch (failure) {
    // Without the parser's own stack.
    throw new SyntaxError(failure.message);
  }
}

module.exports = { toScript };
