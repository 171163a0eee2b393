import { Screen } from "../../terminal/screen";
import { Shell } from "../../terminal/shell";
import { h, update } from "../../ui/dom";
import { messageOf } from "../../ui/format";
import { within } from "../../ui/live";
import { button } from "../../ui/widgets";
import { View } from "./view";

const HINT = "The shell goes on when you leave. Ctrl+. moves the focus out of it.";

export const terminalView: View = async ({ id }, visit) => {
  const box = h("div", { class: "terminal" });
  const status = h("p", { class: "muted", role: "status" });
  const again = button("New shell", () => hangUp().then(() => start(true)));
  let hangUp: () => Promise<void>;

  function start(afresh: boolean): void {
    const turn = within(visit.signal);
    const screen = new Screen(turn.signal);
    const shell = new Shell(id, screen, turn.signal, (trouble) =>
      update(status, trouble ? `${messageOf(trouble)}.` : HINT),
    );
    hangUp = () => shell.hangUp().then(() => turn.abort());
    screen.onLeave = () => again.focus();
    box.replaceChildren(screen.element);
    update(status, HINT);
    void screen.ready.then(async () => {
      screen.focus();
      const ending = await shell
        .run(afresh)
        .then((code) => `The shell has exited with ${code}`, messageOf);
      if (!turn.signal.aborted) update(status, `${ending}.`);
    });
  }

  start(false);
  return h("div", { class: "stack tight" }, box, h("footer", { class: "heading" }, status, again));
};
