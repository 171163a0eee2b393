// `require` and `import` for cells, as a file in the working directory would have them. Both also
// find what `npm install --global` put in place.
"use strict";

const Module = require("node:module");
const path = require("node:path");
const process = require("node:process");
const { pathToFileURL } = require("node:url");

const cellPath = () => path.join(process.cwd(), "cell.js");
const globalFolders = ["/usr/local/lib", path.join(process.execPath, "../../lib")];

function resolveGlobal(name, failure) {
  try {
    return require.resolve(name, { paths: globalFolders });
  } catch {
    throw failure;
  }
}

function requireInCell(name) {
  const local = Module.createRequire(cellPath());
  let file;
  try {
    file = local.resolve(name);
  } catch (failure) {
    file = resolveGlobal(name, failure);
  }
  return local(file);
}

async function importInCell(name, options) {
  const importer = new Module(cellPath());
  importer._compile("module.exports = (name, options) => import(name, options)", cellPath());
  try {
    return await importer.exports(name, options);
  } catch (failure) {
    if (failure?.code !== "ERR_MODULE_NOT_FOUND") throw failure;
    return import(pathToFileURL(resolveGlobal(name, failure)), options);
  }
}

// For an import statement. Node finds only some of the names that a CommonJS module exports, and
// in TypeScript a name that the module lacks may be a type's.
async function importNames(typescript, name, names, options) {
  const namespace = await importInCell(name, options);
  const holder = (wanted) => (wanted in namespace ? namespace : Object(namespace.default));
  const missing = !typescript && names.find((wanted) => !(wanted in holder(wanted)));
  if (missing) throw new SyntaxError(`The module '${name}' has no export named '${missing}'`);
  return [namespace, Object.fromEntries(names.map((wanted) => [wanted, holder(wanted)[wanted]]))];
}

function offerModules(typescript) {
  const local = Module.createRequire(cellPath());
  const exports = {};
  Object.assign(globalThis, {
    require: Object.assign(requireInCell, local),
    module: { exports },
    exports,
    __dirname: process.cwd(),
    __filename: cellPath(),
  });
  Object.defineProperties(globalThis, {
    __import: { value: importInCell },
    __importNames: { value: importNames.bind(null, typescript) },
    __importMeta: { value: { url: pathToFileURL(cellPath()).href, dirname: process.cwd() } },
  });
}

module.exports = { offerModules };
