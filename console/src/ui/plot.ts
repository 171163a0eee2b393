// A value over time.
import { h, svg, update } from "./dom";
import * as format from "./format";
import { muted } from "./widgets";

export interface Sample {
  time: number;
  value: number;
}

export interface Plot {
  name: string;
  /** Oldest first. */
  samples: Sample[];
  start: number;
  end: number;
  top: number;
  /** The line breaks where samples are further apart than this. */
  gap: number;
  say: (value: number) => string;
}

/** Of the drawing, which is stretched to its box. */
const SIZE = 1000;

const xOf = ({ start, end }: Plot, time: number): number =>
  Math.round(SIZE * Math.max((time - start) / (end - start), 0));
const yOf = ({ top }: Plot, value: number): number =>
  Math.round(SIZE * (1 - Math.min(value / top, 1)));

function runsOf({ samples, gap }: Plot): Sample[][] {
  const runs: Sample[][] = [];
  samples.forEach((sample, i) => {
    if (sample.time - (samples[i - 1]?.time ?? -Infinity) > gap) runs.push([]);
    runs[runs.length - 1]?.push(sample);
  });
  return runs;
}

function shapesOf(plot: Plot, run: Sample[]): SVGElement[] {
  const line = `M${run.map(({ time, value }) => `${xOf(plot, time)} ${yOf(plot, value)}`).join("L")}h0`;
  const area = `${line}V${SIZE}H${xOf(plot, run[0]?.time ?? 0)}Z`;
  return [svg("path", { class: "area", d: area }), svg("path", { class: "line", d: line })];
}

/** Shows the sample that is nearest to the pointer, or else the latest. */
function point(plot: Plot, drawing: Element, clientX?: number): void {
  const { left, width } = drawing.getBoundingClientRect();
  const x = clientX === undefined ? SIZE : (SIZE * (clientX - left)) / width;
  const distance = (sample: Sample) => Math.abs(xOf(plot, sample.time) - x);
  const [nearest] = [...plot.samples].reverse().sort((a, b) => distance(a) - distance(b));
  const reading = drawing.closest("figure")?.querySelector("output");
  if (!nearest || !reading) return;
  update(reading, [
    clientX !== undefined && muted(format.clock(nearest.time), " "),
    plot.say(nearest.value),
  ]);
  drawing
    .querySelector(".cursor")
    ?.setAttribute("d", clientX === undefined ? "" : `M${xOf(plot, nearest.time)} 0V${SIZE}`);
}

export function drawPlot(plot: Plot): HTMLElement {
  const { name, samples, start, end, top, say } = plot;
  const latest = say(samples[samples.length - 1]?.value ?? 0);
  const peak = say(Math.max(0, ...samples.map((sample) => sample.value)));
  const when = end - start > 12 * 3600_000 ? format.moment : format.clock;
  const drawing = svg(
    "svg",
    {
      viewBox: `0 0 ${SIZE} ${SIZE}`,
      preserveAspectRatio: "none",
      role: "img",
      "aria-label": `${name}: ${latest} at last, ${peak} at most`,
      onpointermove: (event) => point(plot, event.currentTarget as Element, event.clientX),
      onpointerleave: (event) => point(plot, event.currentTarget as Element),
    },
    svg("path", { class: "grid", d: [0, SIZE / 2, SIZE].map((y) => `M0 ${y}H${SIZE}`).join("") }),
    runsOf(plot).map((run) => shapesOf(plot, run)),
    svg("path", { class: "cursor" }),
  );
  return h(
    "figure",
    { class: "card plot", key: name },
    h("figcaption", {}, name, h("output", { "aria-live": "off" }, latest)),
    h("div", { class: "scale" }, muted(say(top)), muted(say(top / 2)), muted("0")),
    drawing,
    h("div", { class: "times" }, muted(when(start)), muted(when(end))),
  );
}
