"""The wire: the stream's lines, their order and pace, and what is refused."""

import json
from contextlib import ExitStack
from datetime import datetime
from functools import partial

import pytest
from paddock_interpreter import limits
from served import Server, has_node, read_events, read_until, stdout


def test_the_lines_of_an_execution(server: Server):
    with server.execute("print('a'); 1", context_id=None, language=None, env_vars=None) as reply:
        assert reply.headers["Content-Type"] == "application/x-ndjson"
        count, output, result, end = read_events(reply)
    assert count["type"] == "number_of_executions"
    assert datetime.fromisoformat(output.pop("timestamp")).tzinfo
    assert output == {"type": "stdout", "text": "a\n"}
    assert result == {"type": "result", "is_main_result": True, "text": "1", "extra": {}}
    assert end == {"type": "end_of_execution"}


def test_executions_wait_in_order_up_to_a_limit(server: Server):
    numbers = [str(number) for number in range(limits.EXECUTIONS_PER_CONTEXT - 2)]
    with server.context("bash") as context, ExitStack() as stack:
        execute = partial(server.execute, context_id=context.id)
        with execute("echo asleep; sleep 1000") as first:
            read_until(first, "asleep")
            with execute("seen+=' abandoned'"):
                pass
            waiting = [stack.enter_context(execute(f"seen+=' {number}'")) for number in numbers]
            with execute("true") as refused:
                assert refused.status == 429
        waiting[-1].read()
        assert stdout(server.sandbox.run_code("echo $seen", context=context)).split() == numbers


FLOODS = [
    ("python", "for _ in range(512): print('x' * 2**16, end='')\nopen('flooded', 'w').close()"),
    (
        "python",
        "for _ in range(512): display({'text/plain': 'x' * 2**16}, raw=True)\n"
        "open('flooded', 'w').close()",
    ),
    ("bash", "head -c 32M /dev/zero | tr '\\0' x; touch flooded"),
    (
        "js",
        "for (let i = 0; i < 512; i++) process.stdout.write('x'.repeat(2 ** 16));"
        "require('fs').writeFileSync('flooded', '')",
    ),
]


def test_code_waits_for_a_slow_reader_and_a_quiet_stream_has_keepalives(server: Server):
    with ExitStack() as stack:
        floods = []
        for name, code in FLOODS if has_node() else FLOODS[:-1]:
            context = stack.enter_context(server.context(name))
            floods.append(stack.enter_context(server.execute(code, context_id=context.id)))
        # The seconds until the keepalive would have been enough for any of them.
        with server.execute("", context_id=context.id) as queued:
            assert json.loads(queued.readline()) == {"type": "keepalive"}
        assert not (server.home / "flooded").exists()
        for flood in floods:
            assert sum(len(event.get("text", "")) for event in read_events(flood)) == 32 * 2**20
    assert (server.home / "flooded").exists()


@pytest.mark.parametrize(
    ("path", "body", "status", "words"),
    [
        ("/execute", b"{", 400, "not JSON"),
        ("/execute", b"[" * 5000, 400, "not JSON"),
        ("/execute", [], 400, "must be a JSON object"),
        ("/execute", {}, 400, "code must be a string"),
        ("/execute", {"code": "\ud800"}, 400, "surrogate"),
        ("/execute", {"code": "", "stdin": "x"}, 400, "unknown field 'stdin'"),
        ("/execute", {"code": "", "language": "js", "context_id": "x"}, 400, "not both"),
        ("/execute", {"code": "", "context_id": "x"}, 404, "context x not found"),
        ("/execute", {"code": "", "language": "r"}, 400, "no kernel for 'r', only python, java"),
        ("/execute", {"code": "", "env_vars": ["A"]}, 400, "env_vars must be an object"),
        ("/execute", {"code": "", "env_vars": {"A": 1}}, 400, "'A' must be a string"),
        ("/execute", {"code": "", "env_vars": {"A=": ""}}, 400, "without '='"),
        ("/execute", {"code": "", "env_vars": {"A": "\0"}}, 400, "cannot hold a NUL"),
        ("/execute", {"code": "#" * limits.REQUEST_BYTES}, 413, "at most 16 MiB"),
        ("/contexts", {"language": "java"}, 400, "no kernel for 'java'"),
        ("/contexts", {"language": 1}, 400, "language must be a string"),
        ("/contexts", {"cwd": "/no/such"}, 400, "'/no/such' is not a directory"),
        ("/contexts", {"cwd": "\0"}, 400, "is not a directory"),
        ("/health", {}, 405, "Method Not Allowed"),
        ("/kernels", {}, 404, "no such route"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(server: Server, path: str, body: object, status: int, words: str):
    with server.request("POST", path, body) as reply:
        assert reply.status == status
        assert words in reply.read().decode()


def test_what_a_web_page_could_send_is_refused(server: Server):
    with server.request("POST", "/execute", {"code": "1"}, kind="text/plain") as reply:
        assert reply.status == 415
