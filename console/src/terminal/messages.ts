// What the console and the terminal's frame say to each other, over a MessageChannel.
import { TerminalSize } from "paddock/v1";

export type ToFrame = { kind: "output"; text: string } | { kind: "focus" };

/** The first is a size. Each output is answered with "drawn", before which no more is sent. */
export type FromFrame =
  | { kind: "size"; size: TerminalSize }
  | { kind: "input"; text: string }
  | { kind: "drawn" }
  | { kind: "leave" };
