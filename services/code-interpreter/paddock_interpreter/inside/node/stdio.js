// The kernel's socket, and its standard output and error.
"use strict";

const { Buffer } = require("node:buffer");
const fs = require("node:fs");
const net = require("node:net");

// Kept here, because cells share the globals and may replace them.
const { parse, stringify } = JSON;

function openChannel(fd) {
  const socket = new net.Socket({ fd }).setEncoding("utf8");
  const send = (reply) => socket.write(`${stringify(reply)}\n`);
  // The server sends a request only when the last one is answered.
  const onRequest = (handle) => {
    let line = "";
    socket.on("data", (text) => {
      line += text;
      if (!text.endsWith("\n")) return;
      handle(parse(line));
      line = "";
    });
  };
  return { send, onRequest };
}

function writeWhole(fd, bytes) {
  for (let written = 0; written < bytes.length; ) {
    try {
      written += fs.writeSync(fd, bytes, written);
    } catch (error) {
      // A child process has made the pipe non-blocking.
      if (error.code !== "EAGAIN") throw error;
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 10);
    }
  }
}

// Node's own writes queue up without a limit, and one that an interrupt cuts short jams the stream.
function writeAtOnce(stream) {
  stream._handle.setBlocking(true);
  stream.write = (chunk, ...rest) => {
    const encoding = rest.find((argument) => typeof argument === "string");
    writeWhole(stream.fd, Buffer.from(chunk, encoding));
    rest.find((argument) => typeof argument === "function")?.();
    return true;
  };
}

module.exports = { openChannel, writeAtOnce };
