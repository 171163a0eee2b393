"""Has an agent change a git repository and push a branch, with a token that it never holds.

    GIT_TOKEN=... python agent.py https://git.example.com/acme/app.git 'my-agent "fix the tests"'

The agent is any command. It runs in a clone, in a sandbox that reaches only that repository.
"""

import argparse
import os
import secrets
import sys
from urllib.parse import urlsplit

from paddock import Binding, Client, PaddockError, Sandbox

# Git sends $GIT_TOKEN, which is a placeholder. The token takes its place outside the VM.
CLONE = """
login=$(printf %s "x-access-token:$GIT_TOKEN" | base64 -w 0)
git clone --quiet --config "http.extraHeader=Authorization: Basic $login" -- "$URL" app
git -C app switch --quiet --create "$BRANCH"
"""
PUSH = """
git add --all
git -c user.name=Agent -c user.email=agent@example.test commit --quiet --message "Agent's change"
git push --quiet origin "$BRANCH"
git show --stat --oneline
"""


def run(sandbox: Sandbox, script: str, cwd: str = "") -> None:
    sandbox.run(
        ["sh", "-ec", script],
        cwd=cwd,
        check=True,
        on_stdout=sys.stdout.write,
        on_stderr=sys.stderr.write,
    )


def work(client: Client, url: str, token: str, agent: str, branch: str) -> None:
    repository = urlsplit(url)
    # Even a request that the policy allows gets the token only on these paths.
    binding = Binding(
        hosts=repository.hostname or "",
        paths=f"{repository.path.rstrip('/')}/**",
        allow_plain_http=repository.scheme == "http",
    )
    secret = client.secrets.create(f"git_{secrets.token_hex(4)}", token, binding)
    variables = {"URL": url, "BRANCH": branch, "GIT_TOKEN": secret.placeholder}
    try:
        with Sandbox.create(
            allow=url, secrets=secret.name, env=variables, timeout=3600, client=client
        ) as sandbox:
            run(sandbox, CLONE)
            run(sandbox, agent, cwd="app")
            run(sandbox, PUSH, cwd="app")
    finally:
        client.secrets.delete(secret.id)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("url", help="the repository, over HTTPS")
    parser.add_argument("agent", help="a command for the shell, which changes the clone")
    parser.add_argument("--branch", default="agent", help="what is pushed; default: agent")
    arguments = parser.parse_args()
    if not (token := os.environ.get("GIT_TOKEN", "").strip()):
        parser.error("set GIT_TOKEN to a token that may push")
    try:
        with Client() as client:
            work(client, arguments.url, token, arguments.agent, arguments.branch)
    except PaddockError as error:
        sys.exit(f"agent.py: {error}")


if __name__ == "__main__":
    main()
