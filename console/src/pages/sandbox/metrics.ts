import { SandboxMetrics } from "paddock/v1";
import { call } from "../../api/client";
import { Child, h } from "../../ui/dom";
import * as format from "../../ui/format";
import { live } from "../../ui/live";
import { address } from "../../ui/navigation";
import { drawPlot } from "../../ui/plot";
import { empty, tabs } from "../../ui/widgets";
import { View } from "./view";

/** In seconds. */
const RANGES = new Map([
  ["5 min", 300],
  ["1 hour", 3600],
  ["1 day", 86400],
  ["1 week", 604800],
]);
const SAMPLE_SECONDS = 5;
const MAX_SAMPLES = 300;

const rate = (amount: string | undefined, { duration }: SandboxMetrics) =>
  Number(amount ?? 0) / (format.seconds(duration) || SAMPLE_SECONDS);

function drawPlots(metrics: SandboxMetrics[], start: number, end: number, step: number): Child {
  const highest = (valueOf: (sample: SandboxMetrics) => number) =>
    Math.max(1024, ...metrics.map(valueOf));
  const plot = (
    name: string,
    valueOf: (sample: SandboxMetrics) => number,
    top: number,
    say: (value: number) => string,
  ) => {
    const samples = metrics.map((sample) => ({
      time: format.millis(sample.time),
      value: valueOf(sample),
    }));
    return drawPlot({ name, samples, start, end, top, gap: 3000 * step, say });
  };
  const traffic = (sample: SandboxMetrics) =>
    rate(sample.networkReceivedBytes, sample) + rate(sample.networkSentBytes, sample);
  return h(
    "div",
    { class: "plots" },
    plot(
      "CPU",
      (sample) => sample.cpuPercent ?? 0,
      100,
      (value) => `${Math.round(value)}%`,
    ),
    plot(
      "Memory",
      (sample) => Number(sample.memoryUsedBytes ?? 0),
      highest((sample) => Number(sample.memoryTotalBytes ?? 0)),
      format.bytes,
    ),
    plot(
      "Disk",
      (sample) => Number(sample.diskUsedBytes ?? 0),
      highest((sample) => Number(sample.diskTotalBytes ?? 0)),
      format.bytes,
    ),
    plot(
      "Network",
      traffic,
      2 ** Math.ceil(Math.log2(highest(traffic))),
      (value) => `${format.bytes(value)}/s`,
    ),
  );
}

export const metricsView: View = async ({ id: sandboxId }, { query, signal }) => {
  const length = RANGES.get(query.get("range") ?? "") ?? 300;
  const step = Math.max(SAMPLE_SECONDS, Math.ceil(length / MAX_SAMPLES));
  const plots = await live(signal, 1000 * Math.min(step, 60), async () => {
    const [start, end] = [Date.now() - 1000 * length, Date.now()];
    const request = {
      sandboxId,
      startTime: new Date(start).toISOString(),
      step: step > SAMPLE_SECONDS ? `${step}s` : undefined,
    };
    const { metrics } = await call("ListSandboxMetrics", request, signal);
    if (!metrics)
      return empty(
        "There is no sample from this time. A running sandbox has one for every 5 seconds.",
      );
    // This machine's clock may be behind.
    return drawPlots(
      metrics,
      start,
      Math.max(end, format.millis(metrics[metrics.length - 1]?.time)),
      step,
    );
  });
  const to = (range: string) => address(["sandboxes", sandboxId, "metrics"], { range });
  return [
    tabs(
      "Range",
      "segments",
      [...RANGES].map(([range, seconds]) => [range, to(range), seconds === length]),
    ),
    plots,
  ];
};
