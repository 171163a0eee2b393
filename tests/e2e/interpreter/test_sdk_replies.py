"""How `run_code` reads replies, good and bad. A script on `base` stands in for the interpreter."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

import paddock
from harness.flavours import in_both_flavours
from harness.output import read_until
from paddock import Bar, Box, CodeContext, CodeFailure, Process, Sandbox, Series, Slice

from . import scripted_in_guest

pytestmark = in_both_flavours(pytest.mark.full)


def event(kind: str, **fields: object) -> str:
    return json.dumps({"type": kind, **fields}, ensure_ascii=False) + "\n"


def script(*pieces: str, status: int = 200) -> str:
    return json.dumps({"status": status, "pieces": pieces})


END = event("end_of_execution")
FAILURE = event("error", name="KeyError", value="'a'", traceback="line 1")
ENDLESS_CHUNK = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n-1\r\n"


@pytest.fixture(scope="class")
def server(sandbox: Sandbox) -> Iterator[Process]:
    with sandbox.start(["python3", "-c", Path(scripted_in_guest.__file__).read_text()]) as process:
        read_until(process, b"listening")
        yield process


def test_a_sandbox_without_an_interpreter_names_the_template(sandbox: Sandbox) -> None:
    with pytest.raises(paddock.NoInterpreterError, match="code-interpreter-v1"):
        sandbox.run_code("1")
    with pytest.raises(paddock.NoInterpreterError):
        sandbox.contexts.list()


def test_impossible_arguments_are_refused(sandbox: Sandbox) -> None:
    with pytest.raises(paddock.InvalidArgumentError, match="not both"):
        sandbox.run_code("1", language="bash", context="any")
    with pytest.raises(paddock.InvalidArgumentError, match="empty"):
        sandbox.contexts.delete("")


@pytest.mark.usefixtures("server")
class TestReplies:
    def test_the_request(self, sandbox: Sandbox) -> None:
        code = script("ECHO", END)
        context = CodeContext("c1", "bash", "/")
        sent = sandbox.run_code(code, context=context, env={"A": "é\n"}).results[0].json
        assert sent == {
            "code": code,
            "language": None,
            "context_id": "c1",
            "env_vars": {"A": "é\n"},
        }
        assert sandbox.run_code(code, language="js").results[0].json["language"] == "js"

    def test_events_reach_handlers_in_order(self, sandbox: Sandbox) -> None:
        split = event("stdout", text="one\u2028é")
        code = script(
            event("number_of_executions", execution_count=7),
            split[:9],
            split[9:] + event("keepalive") + event("of_the_future"),
            event("stderr", text="two"),
            event("result", png="AAEC", extra={"a/b": 1}),
            event("result", text="42", data={"a": [None]}, is_main_result=True),
            FAILURE,
            END,
        )
        seen: list[object] = []
        handlers = dict.fromkeys(("on_stdout", "on_stderr", "on_result", "on_error"), seen.append)
        done = sandbox.run_code(code, **handlers)
        assert seen == [
            "one\u2028é",
            "two",
            *done.results,
            CodeFailure("KeyError", "'a'", "line 1"),
        ]
        assert (done.stdout, done.stderr, done.text, done.number) == (seen[0], "two", "42", 7)
        picture, table = done.results
        assert (picture.png, picture.extra, picture.is_main) == (b"\0\1\2", {"a/b": 1}, False)
        assert (table.data, table.png, done.timed_out) == ({"a": [None]}, None, False)

    def test_charts_are_typed(self, sandbox: Sandbox) -> None:
        box = {"label": "b", "min": 1, "first_quartile": 2, "median": 3, "third_quartile": 4}
        elements = {
            "line": {"label": "l", "points": [["a", 1.5]]},
            "bar": {"label": "a", "group": "g", "value": 2},
            "pie": {"label": "p", "angle": 360, "radius": 1},
            "box_and_whisker": {**box, "max": 5, "outliers": [9]},
        }
        axis = {"x_label": "t (s)", "x_unit": "s", "x_scale": "log", "x_ticks": [1]}
        parts = [{"type": kind, "elements": [one], **axis} for kind, one in elements.items()]
        whole = {"type": "superchart", "title": "All", "elements": parts}
        chart = sandbox.run_code(script(event("result", chart=whole), END)).results[0].chart
        assert (chart.type, chart.title) == ("superchart", "All")
        line, bar, pie, boxes = chart.charts
        assert line.series == [Series("l", [("a", 1.5)])]
        assert line.x == paddock.Axis("t (s)", "s", "log", [1], [])
        assert (bar.bars, pie.slices) == ([Bar("a", "g", 2)], [Slice("p", 360, 1)])
        assert boxes.boxes == [Box("b", 1, 2, 3, 4, 5, [9])]

    def test_check_raises_the_failure(self, sandbox: Sandbox) -> None:
        with pytest.raises(paddock.CodeError, match="KeyError: 'a'\nline 1") as raised:
            sandbox.run_code(script(event("stdout", text="so far"), FAILURE, END), check=True)
        assert raised.value.execution.stdout == "so far"

    def test_only_handlers_get_what_is_beyond_the_limit(self, sandbox: Sandbox) -> None:
        line, seen = event("stdout", text="x" * 100), []
        code = script(line, line, line, FAILURE, END)
        done = sandbox.run_code(code, max_output=len(line), on_stdout=seen.append)
        assert (done.stdout, done.missed_bytes, len(seen)) == ("x" * 100, 2 * len(line), 3)
        assert done.error.name == "KeyError"

    def test_a_timeout_is_reported(self, sandbox: Sandbox) -> None:
        assert sandbox.run_code(script("STALL"), timeout=0.2).timed_out
        with pytest.raises(paddock.CodeError, match="timed out"):
            sandbox.run_code(script("STALL"), timeout=0, check=True)

    def test_a_handler_that_raises_ends_the_call(self, sandbox: Sandbox, server: Process) -> None:
        def give_up(text: str) -> None:
            raise ValueError(text)

        with pytest.raises(ValueError, match="early"):
            sandbox.run_code(script(event("stdout", text="early"), "WAIT"), on_stdout=give_up)
        read_until(server, b"the client left")

    @pytest.mark.parametrize(
        ("code", "kind", "words"),
        [
            (script("no such language", status=400), paddock.InvalidArgumentError, "no such lang"),
            (script("gone", status=404), paddock.ContextNotFoundError, "gone"),
            (script("broke", status=500), paddock.InterpreterReplyError, "500: broke"),
            (script("<html>\n"), paddock.InterpreterReplyError, "malformed"),
            (script("[]\n"), paddock.InterpreterReplyError, "malformed"),
            (script("[" * 100_000 + "\n"), paddock.InterpreterReplyError, "malformed"),
            (script(event("stdout", text=1)), paddock.InterpreterReplyError, "text is no str"),
            (script(event("result", png="A")), paddock.InterpreterReplyError, "malformed"),
            (script(event("result", chart=[1])), paddock.InterpreterReplyError, "malformed"),
            (script(event("keepalive")), paddock.AbortedError, "ended before"),
            (json.dumps({"raw": "SSH-2.0\r\n"}), paddock.InterpreterReplyError, "not speak HTTP"),
            (json.dumps({"raw": ENDLESS_CHUNK}), paddock.InterpreterReplyError, "not speak HTTP"),
            (json.dumps({"raw": ""}), paddock.AbortedError, "closed the connection"),
        ],
        ids=lambda value: value[:40] if isinstance(value, str) else "",
    )
    def test_bad_replies(self, sandbox: Sandbox, code: str, kind: Any, words: str) -> None:
        with pytest.raises(kind, match=words):
            sandbox.run_code(code)
