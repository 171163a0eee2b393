// V8 cannot seed Math.random again, so in a clone it draws on the kernel of the operating system.
"use strict";

const fs = require("node:fs");

const pool = new Uint32Array(4096);
let left = 0;
let source;

function random() {
  if (left === 0) {
    fs.readSync(source, pool);
    left = pool.length;
  }
  left -= 2;
  return ((pool[left] >>> 11) * 2 ** 32 + pool[left + 1]) / 2 ** 53;
}

const builtIn = Math.random;

// A generator that a cell has put in Math.random's place stays.
function reseed() {
  source ??= fs.openSync("/dev/urandom");
  left = 0;
  if (Math.random === builtIn) Math.random = random;
}

module.exports = { reseed };
