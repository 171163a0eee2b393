// Runs in the terminal's frame, which has an origin of its own and no network.
import { Terminal } from "xterm";
import "xterm.css";
import "../../style/terminal.css";
import { FromFrame, ToFrame } from "./messages";

const SCROLLBAR_WIDTH = 16;

const theme = {
  background: "#141917",
  foreground: "#dfe5e1",
  cursor: "#7fd1a4",
  red: "#f0837a",
  green: "#7fd1a4",
  yellow: "#e6c069",
  blue: "#7fb2f0",
  magenta: "#d3a0e8",
  cyan: "#72cfd1",
  brightBlack: "#7d8983",
  brightBlue: "#a3c8f5",
};

const terminal = new Terminal({
  rendererType: "dom",
  fontFamily: 'ui-monospace, Menlo, Consolas, "DejaVu Sans Mono", monospace',
  fontSize: 13,
  scrollback: 5000,
  logLevel: "off",
  theme,
});

function write(text: string, done: () => void): void {
  if ("onData" in terminal) return terminal.write(text, done);
  const { _core: core } = terminal;
  const check = () => (core.writeBuffer.length ? setTimeout(check) : done());
  terminal.write(text);
  check();
}

/** Version 3 overlooks text that comes without a key, as from an emoji picker or dictation. */
function readInput(listener: (text: string) => void): void {
  if ("onData" in terminal) return terminal.onData(listener);
  terminal.on("data", listener);
  let isKeyDown = false;
  for (const name of ["keydown", "keyup"])
    addEventListener(name, () => (isKeyDown = name === "keydown"), true);
  addEventListener("input", (event) => {
    const { inputType, data } = event as InputEvent;
    if (inputType === "insertText" && data && !isKeyDown) listener(data);
  });
}

/** Measures a row, which both versions make exactly as large as its cells. */
function fit(): void {
  const row = document.querySelector(".xterm-rows > div")?.getBoundingClientRect();
  if (!row?.width || !row.height) return;
  const { clientWidth, clientHeight } = document.body;
  const columns = Math.floor(((clientWidth - SCROLLBAR_WIDTH) * terminal.cols) / row.width);
  terminal.resize(Math.max(columns, 10), Math.max(Math.floor(clientHeight / row.height), 2));
}

function serve(port: MessagePort): void {
  const send = (message: FromFrame) => port.postMessage(message);
  terminal.open(document.body);
  readInput((text) => send({ kind: "input", text }));
  terminal.attachCustomKeyEventHandler(({ type, key, ctrlKey }) => {
    if (ctrlKey && key === "." && type === "keydown") send({ kind: "leave" });
    return !(ctrlKey && (key === "." || (key === "c" && terminal.hasSelection())));
  });
  port.onmessage = ({ data }: MessageEvent<ToFrame>) => {
    if (data.kind === "output") write(data.text, () => send({ kind: "drawn" }));
    else terminal.focus();
  };
  new ResizeObserver(() => {
    fit();
    send({ kind: "size", size: { columns: terminal.cols, rows: terminal.rows } });
  }).observe(document.body);
}

onmessage = ({ source, ports: [port] }: MessageEvent) => {
  if (source !== parent || !port) return;
  onmessage = null;
  serve(port);
};
