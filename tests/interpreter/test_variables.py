"""What a kernel learns of its sandbox: variables, and that it is a copy."""

import pytest
from e2b_code_interpreter import Sandbox
from served import Server, language, stdout

# Each asks a child process, which sees only what is really in the environment.
SHOW = 'printf %s "${WORD-unset}"'
SHOWING = [
    language("python", f"import os; os.system({SHOW!r});"),
    language("javascript", f"require('child_process').execSync({SHOW!r}, {{stdio: 'inherit'}})"),
    language("bash", f"sh -c '{SHOW}'"),
]
AWKWARD = "'\"`touch x` $(touch x) ${x} \\ {y} ü\n=\n"


@pytest.mark.parametrize(("name", "show"), SHOWING)
def test_variables_are_text_and_last_as_long_as_they_should(
    server: Server, sandbox: Sandbox, name: str, show: str
):
    def shown(**envs: str) -> str:
        return stdout(sandbox.run_code(show, name, envs=envs))

    assert [shown(), shown(WORD=AWKWARD), shown(WORD=""), shown()] == [
        "unset",
        AWKWARD,
        "",
        "unset",
    ]
    server.activate(WORD=AWKWARD)
    assert [shown(), shown(WORD="own"), shown()] == [AWKWARD, "own", AWKWARD]
    assert sandbox.run_code("(", name, envs={"WORD": "failed"}).error
    assert shown() == AWKWARD
    with server.context(name) as context:
        assert stdout(sandbox.run_code(show, context=context)) == AWKWARD
    server.activate()
    assert shown() == "unset"


def test_an_interrupt_beside_the_cell_leaves_no_variable(server: Server, sandbox: Sandbox):
    with server.context() as context:
        # The kernel calls it whenever it has set TZ.
        hook = "import os, signal, time; time.tzset = lambda: signal.raise_signal(signal.SIGINT)"
        sandbox.run_code(hook, context=context)
        show = "print(os.environ.get('TZ'))"
        shown = [sandbox.run_code(show, context=context, envs=envs) for envs in ({"TZ": "UTC"}, {})]
    assert [stdout(execution) for execution in shown] == ["UTC\n", "None\n"]


def test_what_code_has_set_outlasts_a_resume(server: Server, sandbox: Sandbox):
    server.activate(CHANGED="by the sandbox")
    sandbox.run_code("import os; os.environ['CHANGED'] = 'by code'")
    server.activate(CHANGED="by the sandbox")
    assert sandbox.run_code("os.environ['CHANGED']").text == "by code"


def test_an_unknown_format_is_an_error(server: Server, sandbox: Sandbox):
    server.activation.write_text("2\0id\0")
    error = sandbox.run_code("1").error
    server.activate()
    assert "is not in format 1" in error.value


@pytest.mark.parametrize("module", ["random", "numpy.random"])
def test_a_copy_draws_its_own_numbers_unless_it_was_seeded(
    server: Server, sandbox: Sandbox, module: str
):
    get, put = ("getstate", "setstate") if module == "random" else ("get_state", "set_state")
    peek = f"import {module} as r; state = r.{get}(); n = r.random(); r.{put}(state); n"
    with server.context() as context:

        def peeked() -> float:
            return float(sandbox.run_code(peek, context=context).text)

        assert peeked() == peeked() != float(sandbox.run_code(peek).text)
        for seeding, repeats in (("", False), ("r.seed(1)", True)):
            sandbox.run_code(seeding, context=context)
            before = peeked()
            server.activate()
            assert (peeked() == before) == repeats


def test_bash_draws_its_own_numbers_in_a_copy(server: Server, sandbox: Sandbox):
    def drawn(cloned: bool) -> str:
        sandbox.run_code("RANDOM=1", "bash")
        if cloned:
            server.activate()
        return stdout(sandbox.run_code("echo $RANDOM $RANDOM $RANDOM", "bash"))

    assert drawn(False) == drawn(False) != drawn(True)


@pytest.mark.parametrize("name", [language("javascript")])
def test_javascript_draws_its_own_numbers_in_a_copy(server: Server, sandbox: Sandbox, name: str):
    with server.context(name) as context:
        sandbox.run_code("const original = Math.random", context=context)
        server.activate()
        code = "const n = Array.from({ length: 5000 }, Math.random);"
        code += "[Math.random === original, new Set(n).size, n.every((x) => x >= 0 && x < 1)]"
        assert sandbox.run_code(code, context=context).text == "[ false, 5000, true ]"
