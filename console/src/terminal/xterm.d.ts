// The parts of xterm.js that are used. Debian 12 has version 3.8; Debian 13 and Ubuntu 24.04 have 5.3.
declare module "xterm" {
  interface Common {
    readonly cols: number;
    readonly rows: number;
    open(parent: HTMLElement): void;
    resize(columns: number, rows: number): void;
    focus(): void;
    hasSelection(): boolean;
    /** A key for which `handler` is false is left to the browser. */
    attachCustomKeyEventHandler(handler: (event: KeyboardEvent) => boolean): void;
  }

  interface Version3 extends Common {
    on(event: "data", listener: (text: string) => void): void;
    write(text: string): void;
    /** It has no public way to say that a write is done. */
    _core: { writeBuffer: string[] };
  }

  interface Version5 extends Common {
    onData(listener: (text: string) => void): void;
    write(text: string, done: () => void): void;
  }

  export const Terminal: new (options: object) => Version3 | Version5;
}
