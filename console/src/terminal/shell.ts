// A shell in a sandbox, on a screen. Output is one stream, and input a series of calls: a browser
// cannot stream both ways. The shell outlives the page, and each key has one in each sandbox.
import { ProcessEvent, ProcessSelector } from "paddock/v1";
import { fromText, toArray } from "../api/bytes";
import { call, stream, unless } from "../api/client";
import { hasCode } from "../api/connect";
import { session } from "../api/session";
import { wait, whileVisible } from "../ui/live";
import { Screen } from "./screen";

export const LOGIN_SHELL = ["sh", "-c", 'exec "$(command -v bash || echo sh)" -l'];
const MAX_WRITE = 64 * 1024;
const MAX_UNSENT = 4 * 1024 * 1024;
const RETRY_MS = 2000;
const SIGHUP = 1;

/** Programs ask a terminal these. Answers to old ones would be typed at the prompt. */
const QUERIES =
  /\x1b\[[>=?]?[\d;]*(?:[cn]|\$p)|\x1b\][\d;]+\?(?:\x07|\x1b\\)|\x1bP[$+]q[^\x1b]*\x1b\\/g;

export class Shell {
  private readonly tag = `console-${session().key.id}`;
  private readonly decoder = new TextDecoder();
  private process?: ProcessSelector;
  private offset = "0";
  /** Output up to here was written before this screen existed. */
  private replayEnd = 0;
  private unsent = "";
  private isResized = false;
  private isSending = false;

  /** `report` hears of each trouble that passes, and gets nothing once it has. */
  constructor(
    private sandboxId: string,
    private screen: Screen,
    private signal: AbortSignal,
    private report: (trouble?: unknown) => void,
  ) {
    screen.onInput = (text) => {
      // A guest can keep asking the terminal questions, and never read the answers.
      if (this.unsent.length > MAX_UNSENT) return report("the shell is not reading its input");
      this.unsent += fromText(text);
      void this.send();
    };
    screen.onResize = () => {
      this.isResized = true;
      void this.send();
    };
  }

  /** Gives the exit code. It attaches again after a lost connection, and misses nothing. */
  async run(afresh: boolean): Promise<number> {
    await this.open(afresh ? undefined : await this.find());
    for (;;) {
      try {
        const code = await whileVisible(this.signal, (signal) => this.attach(signal));
        if (code === undefined) await wait(this.signal, RETRY_MS);
        else return code;
      } catch (error) {
        if (
          this.signal.aborted ||
          !hasCode(error, "canceled", "unavailable", "aborted", "resource_exhausted")
        )
          throw error;
        if (hasCode(error, "canceled")) continue;
        this.report(error);
        await wait(this.signal, RETRY_MS);
      }
    }
  }

  /** As closing a terminal's window does. */
  async hangUp(): Promise<void> {
    const { sandboxId, process } = this;
    if (process)
      await unless(
        call("SignalProcess", { sandboxId, process, signal: SIGHUP, mainOnly: true }),
        "not_found",
        "failed_precondition",
      );
  }

  private async find(): Promise<number | undefined> {
    const { processes = [] } = await call(
      "ListProcesses",
      { sandboxId: this.sandboxId },
      this.signal,
    );
    return processes.reverse().find(({ command }) => command?.tag === this.tag)?.pid;
  }

  private async open(pid: number | undefined): Promise<void> {
    const { sandboxId, tag, signal } = this;
    const command = {
      argv: LOGIN_SHELL.map((word) => btoa(word)),
      env: { TERM: "xterm-256color" },
      terminal: this.screen.size,
      openStdin: true,
      tag,
    };
    const events = pid
      ? stream("AttachProcess", { sandboxId, process: { pid }, skipReplay: true }, signal)
      : stream("StartProcess", { sandboxId, command, detach: true }, signal);
    for await (const { event } of events) {
      this.process = { pid: event?.started?.pid };
      this.replayEnd = Number(event?.nextOffset ?? 0);
      break;
    }
    this.screen.onResize?.();
  }

  private async attach(signal: AbortSignal): Promise<number | undefined> {
    const { sandboxId, process, offset } = this;
    // Attaching would wake a sandbox that has been paused meanwhile.
    const { sandbox } = await call("GetSandbox", { sandboxId }, signal).catch(() => ({
      sandbox: undefined,
    }));
    if (sandbox && sandbox.state !== "SANDBOX_STATE_RUNNING") return undefined;
    for await (const { event = {} } of stream(
      "AttachProcess",
      { sandboxId, process, offset },
      signal,
    )) {
      if (event.started) this.report();
      if (event.exited) {
        this.process = undefined;
        return event.exited.code ?? 0;
      }
      await this.draw(event);
    }
    return undefined;
  }

  private async draw({
    stdoutData = "",
    missedBytes,
    nextOffset = "0",
  }: ProcessEvent): Promise<void> {
    const text = this.decoder.decode(toArray(atob(stdoutData)), { stream: true });
    const isReplay = Number(this.offset) < this.replayEnd;
    this.offset = nextOffset;
    if (missedBytes) await this.screen.write("\r\n[Earlier output is gone.]\r\n");
    if (text) await this.screen.write(isReplay ? text.replace(QUERIES, "") : text);
  }

  /** One call at a time keeps the keys in order. Those typed meanwhile go together in the next. */
  private async send(): Promise<void> {
    const { sandboxId, process, signal } = this;
    if (this.isSending || !process) return;
    this.isSending = true;
    try {
      while (this.isResized || this.unsent) {
        const [isResized, data] = [this.isResized, btoa(this.unsent.slice(0, MAX_WRITE))];
        [this.isResized, this.unsent] = [false, this.unsent.slice(MAX_WRITE)];
        if (isResized)
          await call("ResizeTerminal", { sandboxId, process, size: this.screen.size }, signal);
        if (data) await call("WriteInput", { sandboxId, process, data }, signal);
      }
    } catch (error) {
      // The rest of a line must not arrive without its beginning.
      this.unsent = "";
      if (!hasCode(error, "canceled", "not_found", "failed_precondition")) this.report(error);
    }
    this.isSending = false;
  }
}
