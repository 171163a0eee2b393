"""Contexts: their directories, their independence, and their ends."""

import pytest
from e2b import NotFoundException, SandboxException
from e2b_code_interpreter import Sandbox
from paddock_interpreter import limits
from served import Server, language, read_events, read_until, stdout

from harness import Process, wait_until

SLEEP = "import time; print('asleep'); time.sleep(1000)"


def test_the_defaults_are_listed_and_then_the_created_ones(server: Server, sandbox: Sandbox):
    with server.context(" Bash ") as context:
        listed = sandbox.list_code_contexts()
    assert [one.language for one in listed] == ["python", "javascript", "typescript"] + ["bash"] * 2
    assert {one.cwd for one in listed} == {str(server.home)}
    assert listed[-1] == context
    assert sandbox.list_code_contexts() == listed[:-1]


@pytest.mark.parametrize(
    ("name", "code"),
    [
        language("python", "import os; print(os.getcwd())"),
        language("ts", "console.log(process.cwd())"),
        language("bash", "pwd"),
    ],
)
def test_the_directory_is_text(server: Server, sandbox: Sandbox, name: str, code: str):
    folder = server.home / f"{name} '\"$(x)"
    folder.mkdir()
    with server.context(name, f"~/{folder.name}") as context:
        assert context.cwd == str(folder)
        assert stdout(sandbox.run_code(code, context=context)) == f"{folder}\n"


def test_a_new_python_context_has_the_data_packages_loaded(server: Server, sandbox: Sandbox):
    with server.context() as context:
        assert (
            sandbox.run_code("import sys; 'pandas' in sys.modules", context=context).text == "True"
        )


def test_a_restart_ends_the_execution_and_the_state(server: Server, sandbox: Sandbox):
    sandbox.run_code("where = 'default'")
    with server.context() as context:
        with server.execute(f"where = 'created'; {SLEEP}", context_id=context.id) as reply:
            read_until(reply, "asleep")
            assert sandbox.run_code("where").text == "default"
            sandbox.restart_code_context(context)
            assert next(read_events(reply))["name"] == "ContextRestarted"
        after = sandbox.run_code("where", context=context)
    assert (after.error.name, after.execution_count, after.logs.stderr) == ("NameError", 1, [])


def test_a_removal_ends_all_executions_and_processes(server: Server, sandbox: Sandbox):
    context = sandbox.create_code_context(language="bash")
    child = Process(int(stdout(sandbox.run_code("sleep 1000 & echo $!", context=context))))
    with (
        server.execute("echo asleep; wait", context_id=context.id) as running,
        server.execute("echo late", context_id=context.id) as waiting,
    ):
        read_until(running, "asleep")
        sandbox.remove_code_context(context)
        assert [next(read_events(r))["name"] for r in (running, waiting)] == ["ContextRemoved"] * 2
    wait_until(lambda: not child.lives, "the end of the kernel's child")
    for call in (sandbox.remove_code_context, sandbox.restart_code_context):
        with pytest.raises(NotFoundException, match=context.id):
            call(context)
    with pytest.raises(NotFoundException, match=context.id):
        sandbox.run_code("true", context=context)


def test_a_removed_default_has_a_successor(sandbox: Sandbox):
    sandbox.run_code("word=old", "bash")
    sandbox.remove_code_context(
        next(c for c in sandbox.list_code_contexts() if c.language == "bash")
    )
    assert stdout(sandbox.run_code("echo ${word-new}", "bash")) == "new\n"


def test_a_kernel_that_cannot_start_says_why(server: Server, sandbox: Sandbox):
    folder = server.home / "fleeting"
    folder.mkdir()
    with server.context("bash", "fleeting") as context:
        folder.rmdir()
        with pytest.raises(SandboxException, match="fleeting is not a directory"):
            sandbox.restart_code_context(context)
        assert sandbox.run_code("true", context=context).error.name == "KernelFailed"
        folder.mkdir()
        assert stdout(sandbox.run_code("echo mended", context=context)) == "mended\n"


@pytest.mark.parametrize("name", [language("javascript")])
def test_a_failed_start_has_the_programs_words(server: Server, sandbox: Sandbox, name: str):
    before = sandbox.list_code_contexts()
    server.activate(NODE_OPTIONS="--no-such-option")
    try:
        with pytest.raises(SandboxException, match="--no-such-option is not allowed"):
            sandbox.create_code_context(language=name)
    finally:
        server.activate()
    assert sandbox.list_code_contexts() == before


def test_contexts_have_a_limit(sandbox: Sandbox):
    made = [sandbox.create_code_context(language="bash") for _ in range(limits.CREATED_CONTEXTS)]
    try:
        with pytest.raises(SandboxException, match=r"429 .* 64 contexts"):
            sandbox.create_code_context(language="bash")
    finally:
        for context in made:
            sandbox.remove_code_context(context)
