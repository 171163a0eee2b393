// Templates, their builds, and converted images.
import { Build, BuildLogEntry, Image, Template } from "paddock/v1";
import { fromText } from "../api/bytes";
import { call, listAll, may, stream } from "../api/client";
import { Child, h } from "../ui/dom";
import * as format from "../ui/format";
import { ask, confirm, field, input, textArea, wordsOf } from "../ui/forms";
import { live } from "../ui/live";
import { address, go, Page } from "../ui/navigation";
import {
  actions,
  badge,
  button,
  chips,
  code,
  heading,
  muted,
  notice,
  section,
  table,
  time,
} from "../ui/widgets";

const MAX_BUILDS = 20;
const MAX_LOG_LINES = 5000;
const COLOURS = /\x1b\[[\d;]*m/g;

const buildAddress = (id: string | undefined): string => address(["templates", "builds", id]);
const titleOf = ({ template, origin }: Build): string => template ?? origin ?? "An image";

function askToBuild(): void {
  const [name, hosts] = [
    input({ required: true, placeholder: "name or name:tag" }),
    input({ placeholder: "example.com, files.example.org" }),
  ];
  const dockerfile = textArea("", {
    required: true,
    rows: 8,
    placeholder: "FROM python:3.12\nRUN pip install pandas",
  });
  const hint = ["To COPY files, use ", code("paddock template build"), "."];
  const fields = [
    field("Template", name),
    field("Dockerfile", dockerfile, hint),
    field("Hosts that its steps may reach", hosts),
  ];
  ask("Build a template", fields, "Build", async () => {
    const recipe = {
      dockerfile: btoa(fromText(dockerfile.value)),
      policy: { rules: wordsOf(hosts).map((host) => ({ hosts: [host] })) },
    };
    go(
      buildAddress((await call("CreateBuild", { template: name.value.trim(), recipe })).build?.id),
    );
  });
}

function deleteButton(
  what: string,
  name: string | undefined,
  remove: () => Promise<unknown>,
): Child {
  const consequence = [code(name), " goes. Sandboxes that were made from it run on."];
  return (
    may("DeleteTemplate") &&
    actions(
      button("Delete", () => confirm(`Delete the ${what}`, consequence, "Delete", remove), "quiet"),
    )
  );
}

const drawTemplates = (templates: Template[]): Child =>
  table(
    templates,
    ({ id }) => id,
    ["There are none yet, other than stock templates such as ", code("base"), "."],
    {
      Name: ({ name }) => h("strong", {}, name),
      Tags: ({ tags = [] }) => chips(tags.map(({ name = "" }) => name)),
      "Last build": ({ latestState }) => latestState && badge(format.word(latestState)),
      Shape: ({ shape }) => shape?.vcpus && format.shape(shape),
      Updated: ({ updateTime }) => time(updateTime),
      "": ({ id, name }) =>
        deleteButton("template", name, () => call("DeleteTemplate", { template: id })),
    },
  );

const drawBuilds = (builds: Build[]): Child =>
  table(builds, ({ id }) => id, "Nothing has been built.", {
    Build: (build) =>
      h("a", { href: buildAddress(build.id) }, titleOf(build), " ", build.id?.slice(0, 8)),
    State: ({ state }) => badge(format.word(state)),
    Steps: ({ stepCount, cachedStepCount }) =>
      stepCount && [stepCount, cachedStepCount && muted(`, ${cachedStepCount} cached`)],
    Took: ({ createTime, endTime }) =>
      endTime && format.span((format.millis(endTime) - format.millis(createTime)) / 1000),
    Started: ({ createTime }) => time(createTime),
  });

const drawImages = (images: Image[]): Child =>
  table(images, ({ digest }) => digest, "No image has been pulled.", {
    Image: ({ references = [], digest }) => chips(references) || code(digest),
    Stored: ({ storedBytes }) => format.bytes(storedBytes),
    Used: ({ useTime }) => time(useTime),
    Expires: ({ expireTime }) => time(expireTime),
    "": ({ digest, references }) =>
      deleteButton("image", references?.[0] ?? digest, () =>
        call("DeleteImage", { image: digest }),
      ),
  });

async function drawAll(signal: AbortSignal): Promise<Child> {
  const [templates, { builds = [] }, images] = await Promise.all([
    listAll("ListTemplates", {}, (page) => page.templates, signal),
    call("ListBuilds", { pageSize: MAX_BUILDS }, signal),
    listAll("ListImages", {}, (page) => page.images, signal),
  ]);
  return [
    drawTemplates(templates),
    section("Recent builds", [], drawBuilds(builds)),
    section("Images", [], drawImages(images)),
  ];
}

/** Each call of the result gives the end of the log so far. */
function logReader(buildId: string, signal: AbortSignal): () => Promise<BuildLogEntry[]> {
  let lines: BuildLogEntry[] = [];
  let offset: string | undefined;
  return async () => {
    for await (const { entries = [], nextOffset } of stream(
      "ReadBuildLog",
      { buildId, offset },
      signal,
    )) {
      lines = lines.concat(entries).slice(-MAX_LOG_LINES);
      offset = nextOffset;
    }
    return lines;
  };
}

function drawLog(lines: BuildLogEntry[]): Child {
  const text = lines.map(({ text = "" }) => text.replace(COLOURS, "")).join("\n");
  const log = h(
    "pre",
    { class: "card log", tabindex: 0, role: "region", "aria-label": "Lines" },
    h("span", {}, text || "Nothing yet."),
  );
  return section(
    "Log",
    lines.length === MAX_LOG_LINES && muted(`The last ${format.count(MAX_LOG_LINES)} lines`),
    log,
  );
}

const buildPage: Page = ({ path: [, buildId = ""], signal }) => {
  const readLog = logReader(buildId, signal);
  return live(signal, 2000, async () => {
    const { build = {} } = await call("GetBuild", { buildId }, signal);
    const cancel =
      !build.endTime &&
      may("CancelBuild") &&
      button("Cancel the build", () => call("CancelBuild", { buildId }));
    return [
      heading(
        [titleOf(build), " ", badge(format.word(build.state))],
        ["Build ", code(buildId), ", started ", time(build.createTime)],
        cancel,
      ),
      build.failure && notice("bad", format.sentence(build.failure.message ?? "")),
      may("ReadBuildLog") && drawLog(await readLog()),
    ];
  });
};

export const templatesPage: Page = async (visit) =>
  visit.path[0] === "builds"
    ? buildPage(visit)
    : [
        heading(
          "Templates",
          "What sandboxes start from.",
          may("CreateBuild") && button("Build a template", askToBuild, "primary"),
        ),
        await live(visit.signal, 5000, () => drawAll(visit.signal)),
      ];
