import { Sandbox } from "paddock/v1";
import { Child } from "../../ui/dom";
import { Visit } from "../../ui/navigation";

/** One tab of a sandbox's page. A deleted sandbox has only its id and its state. */
export type View = (sandbox: Sandbox & { id: string }, visit: Visit) => Promise<Child>;
