"""Python, as E2B's client sees it."""

from itertools import islice

import pytest
from e2b_code_interpreter import Sandbox
from served import Server, read_events, stdout


def test_state_lasts_and_executions_are_counted(server: Server, sandbox: Sandbox):
    with server.context() as context:
        cells = ["x = 6", "x +", "", "x * 7"]
        executions = [sandbox.run_code(cell, context=context) for cell in cells]
    assert [execution.execution_count for execution in executions] == [1, 2, 3, 4]
    assert executions[1].error.name == "SyntaxError"
    assert executions[3].text == "42"


@pytest.mark.parametrize(
    ("code", "text"),
    [
        ("'quoted'", "quoted"),
        ("\n    x = 1\n    x + 1\n    ", "2"),
        ("\ufeffx = 2\r\nx + 1\r\n", "3"),
        ("%%bash --out said\r\nif true; then\r\n  echo\r\nfi\r\n", None),
        ("import asyncio\nawait asyncio.sleep(0, 'awaited')", "awaited"),
        ("'...' in get_ipython().display_formatter.format([0] * 5000)[0]['text/plain']", "False"),
        ("import sys; sys.stdin.read() + '.'", "."),
    ],
)
def test_the_last_expression_is_the_main_result(sandbox: Sandbox, code: str, text: str | None):
    execution = sandbox.run_code(code)
    assert (execution.error, execution.text) == (None, text)


def test_displays_come_in_order_with_all_their_forms(sandbox: Sandbox):
    forms = {"text/html": "<b>x</b>", "application/json": {"a": 1}, "x/own": "kept"}
    first, second = sandbox.run_code(f"display({forms}, raw=True); 2").results
    assert (first.html, first.json, first.extra) == ("<b>x</b>", {"a": 1}, {"x/own": "kept"})
    assert (first.is_main_result, second.is_main_result, second.text) == (False, True, "2")


def test_a_child_process_can_display(server: Server):
    code = """import multiprocessing, time
multiprocessing.Process(target=lambda: display(6 * 7)).start(); time.sleep(1000)"""
    with server.context() as context, server.execute(code, context_id=context.id) as reply:
        _, shown = islice(read_events(reply), 2)
    assert (shown["type"], shown["text"]) == ("result", "42")


def test_output_of_every_origin_arrives_in_order(sandbox: Sandbox):
    execution = sandbox.run_code("""
import multiprocessing, os, subprocess, sys
print("print")
os.system("echo system")
subprocess.run(["echo", "subprocess"], stdout=sys.stdout)
child = multiprocessing.Process(target=print, args=["fork"]); child.start(); child.join()
!echo shell
print("problem", file=sys.stderr)
print("\u2028 no newline", end="")
""")
    assert stdout(execution) == "print\nsystem\nsubprocess\nfork\nshell\r\n\u2028 no newline"
    assert execution.logs.stderr == ["problem\n"]


def test_only_bytes_that_are_not_utf8_are_replaced(sandbox: Sandbox):
    code = "import sys; sys.stdout.buffer.write(b'\\xff' + '€'.encode() * 100_000);"
    assert stdout(sandbox.run_code(code)) == "\ufffd" + "€" * 100_000


def test_an_error_has_a_plain_traceback(sandbox: Sandbox):
    errors = []
    sandbox.run_code("def divide():\n    return 1 / 0\ndivide()", on_error=errors.append)
    (error,) = errors
    assert (error.name, error.value) == ("ZeroDivisionError", "division by zero")
    assert "return 1 / 0\n" in error.traceback
    assert "\x1b" not in error.traceback
    assert len(sandbox.run_code("def again(): again()\nagain()").error.traceback) < 1000


@pytest.mark.parametrize(
    ("code", "name"),
    [
        ("input()", "StdinNotImplementedError"),
        ("import getpass; getpass.getpass()", "StdinNotImplementedError"),
        ("exit()", "SystemExit"),
        ("exit(1)", "SystemExit"),
        ("import sys; sys.exit(3)", "SystemExit"),
        ("%no_such_magic", "UsageError"),
        ("import sys; sys.stdout.close(); print()", "ValueError"),
        ("import os; os.close(1); print()", "OSError"),
        ("display({'text/plain': 'x' * 2**26}, raw=True)", "ResultTooLarge"),
    ],
)
def test_the_context_outlives(sandbox: Sandbox, code: str, name: str):
    sandbox.run_code(f"kept = {name!r}")
    assert sandbox.run_code(code).error.name == name
    assert stdout(sandbox.run_code("print(kept)")) == f"{name}\n"


def test_modules_in_the_directory_can_be_imported(server: Server, sandbox: Sandbox):
    (server.home / "own_module.py").write_text("answer = 42")
    assert sandbox.run_code("import own_module; own_module.answer").text == "42"
