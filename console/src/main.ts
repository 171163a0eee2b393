import "../style/console.css";
import { isCallback, returnFromProvider } from "./api/code_flow";
import { resume, takeFarewell } from "./api/session";
import { signIn } from "./pages/sign_in";
import { openShell } from "./shell";
import { messageOf } from "./ui/format";

async function main(): Promise<void> {
  let trouble = takeFarewell();
  const signedIn = await (isCallback() ? returnFromProvider().then(() => true) : resume()).catch(
    (error) => {
      trouble = messageOf(error);
      return false;
    },
  );
  if (!signedIn) await signIn(trouble);
  openShell();
}

void main();
