"""Bash, as E2B's client sees it."""

import pytest
from e2b_code_interpreter import Sandbox
from served import Server, stdout


def test_state_lasts(server: Server, sandbox: Sandbox):
    with server.context("bash") as context:
        code = "declare -A map=([a]=1); f() { echo $1; }; cd /usr; PS1=prompt PROMPT_COMMAND=true"
        assert stdout(sandbox.run_code(code, context=context)) == ""
        execution = sandbox.run_code("f ${map[a]}; pwd", context=context)
    assert (stdout(execution), execution.logs.stderr) == ("1\n/usr\n", [])


@pytest.mark.parametrize(
    ("code", "output"),
    [
        ("cat <<END\r\none\r\nEND\r\n", "one\n"),
        ('echo "wow!x"', "wow!x\n"),
        ("read line; cat; echo no input", "no input\n"),
        ("tail --pid=$$ -f /dev/null & echo behind", "behind\n"),
        ("echo shown; exec >/dev/null; echo hidden", "shown\n"),
        ("", ""),
    ],
)
def test_output(sandbox: Sandbox, code: str, output: str):
    execution = sandbox.run_code(code, "bash")
    assert (stdout(execution), execution.logs.stderr) == (output, [])
    assert stdout(sandbox.run_code("echo next", "bash")) == "next\n"


@pytest.mark.parametrize(
    ("code", "status", "complaint"),
    [
        ("echo problem >&2; (exit 7)", "7", "problem"),
        ("no-such-program", "127", "command not found"),
        ("echo 'open", "2", "unexpected EOF"),
        ("echo ${missing:?is needed}", "1", "is needed"),
    ],
)
def test_the_context_outlives(sandbox: Sandbox, code: str, status: str, complaint: str):
    sandbox.run_code(f"kept={status}; set -e", "bash")
    execution = sandbox.run_code(code, "bash")
    assert (execution.error.name, execution.error.value) == ("ExitStatus", status)
    assert complaint in "".join(execution.logs.stderr)
    assert stdout(sandbox.run_code("echo $kept", "bash")) == f"{status}\n"


@pytest.mark.parametrize(("code", "status"), [("exit 0", None), ("set -e; (exit 3); echo on", "3")])
def test_a_shell_may_exit(sandbox: Sandbox, code: str, status: str | None):
    execution = sandbox.run_code(f"word=old; echo last; {code}", "bash")
    assert execution.logs.stdout == ["last\n"]
    assert (execution.error and execution.error.value) == status
    assert stdout(sandbox.run_code("echo ${word-new}", "bash")) == "new\n"


def test_a_value_is_not_evaluated_for_an_integer_variable(server: Server, sandbox: Sandbox):
    sandbox.run_code("declare -i NUMBER=1", "bash")
    value = "a[$(touch evaluated)]"
    execution = sandbox.run_code('echo "$NUMBER"', "bash", envs={"NUMBER": value, "OPTIND": value})
    assert not (server.home / "evaluated").exists()
    assert stdout(execution) == f"{value}\n"


def test_a_name_that_bash_cannot_have_is_refused(sandbox: Sandbox):
    execution = sandbox.run_code("echo ran", "bash", envs={"a;b": "c"})
    assert (execution.error.value, execution.logs.stdout) == ("bash cannot set 'a;b'", [])
