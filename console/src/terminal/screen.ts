// The console's side of the terminal's frame.
import { TerminalSize } from "paddock/v1";
import { h } from "../ui/dom";
import { ROOT } from "../ui/navigation";
import { FromFrame, ToFrame } from "./messages";

/** Output comes in small pieces. What arrives while the frame draws goes to it together. */
const MAX_WAITING = 64 * 1024;

export class Screen {
  readonly element = h("iframe", {
    title: "Terminal",
    src: `${ROOT}assets/terminal.html`,
    sandbox: "allow-scripts",
  });
  /** Settles once the element is in the page and has a size. */
  readonly ready: Promise<void>;
  size: TerminalSize = {};
  onInput?: (text: string) => void;
  onResize?: () => void;
  onLeave?: () => void;

  private readonly channel = new MessageChannel();
  private waiting = "";
  private isDrawing = false;
  private onDrawn?: () => void;

  constructor(signal: AbortSignal) {
    const connect = () => this.element.contentWindow?.postMessage(null, "*", [this.channel.port2]);
    this.element.addEventListener("load", connect, { once: true });
    this.ready = new Promise((resolve) => {
      this.channel.port1.onmessage = ({ data }: MessageEvent<FromFrame>) => {
        this.receive(data);
        resolve();
      };
    });
    signal.addEventListener("abort", () => {
      this.channel.port1.close();
      this.onDrawn?.();
    });
  }

  /** Waiting for this holds a fast process up, where it would otherwise fill the tab's memory. */
  async write(text: string): Promise<void> {
    this.waiting += text;
    if (!this.isDrawing) this.draw();
    if (this.waiting.length > MAX_WAITING)
      await new Promise<void>((resolve) => (this.onDrawn = resolve));
  }

  focus(): void {
    this.element.focus();
    this.send({ kind: "focus" });
  }

  private draw(): void {
    this.isDrawing = this.waiting !== "";
    if (this.isDrawing) this.send({ kind: "output", text: this.waiting });
    this.waiting = "";
  }

  private send(message: ToFrame): void {
    this.channel.port1.postMessage(message);
  }

  private receive(message: FromFrame): void {
    switch (message.kind) {
      case "size":
        this.size = message.size;
        return this.onResize?.();
      case "input":
        return this.onInput?.(message.text);
      case "drawn":
        this.draw();
        return this.onDrawn?.();
      case "leave":
        return this.onLeave?.();
    }
  }
}
