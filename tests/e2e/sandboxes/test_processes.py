"""Processes and terminals, through the Python SDK."""

import hashlib
import random
import signal
import time
from collections.abc import Iterator

import pytest

import paddock
from harness import Fleet, wait_until
from harness.flavours import in_both_flavours
from harness.output import output_of, read_until
from paddock import Client, Sandbox

pytestmark = in_both_flavours(pytest.mark.full)

MIB = 1024 * 1024
# Perl, because an emulated guest starts it far sooner than Python.
SERVER = """perl -MSocket -e '
    socket(S, PF_INET, SOCK_STREAM, 0); bind(S, sockaddr_in($ARGV[0], INADDR_LOOPBACK)) or die $!;
    listen(S, 5); syswrite(STDOUT, "listening\\n");
    while (accept(C, S)) { print C "hello\\n"; close C }'"""


def greets(sandbox: Sandbox, port: int) -> bool:
    return sandbox.run(["bash", "-c", f"cat </dev/tcp/127.0.0.1/{port}"]).stdout == "hello\n"


def lives(sandbox: Sandbox, pattern: str) -> bool:
    return sandbox.run(["pgrep", "--runstates", "RSD", "--full", pattern]).exit_code == 0


def test_streams_and_exit_code_are_kept_apart(sandbox: Sandbox) -> None:
    result = sandbox.run("echo out; echo err >&2; exit 3")
    assert (result.stdout, result.stderr, result.exit_code) == ("out\n", "err\n", 3)
    with pytest.raises(paddock.CommandError, match="exited with 3\nwhy") as failure:
        sandbox.run("echo why >&2; exit 3", check=True)
    assert failure.value.result.exit_code == 3


def test_arguments_are_bytes_that_no_shell_reads(sandbox: Sandbox) -> None:
    result = sandbox.run(["printf", "%s|", "$HOME; *", "", "a\nb", b"\xff\xfe", "é"])
    assert result.stdout_bytes == b"$HOME; *||a\nb|\xff\xfe|\xc3\xa9|"


def test_user_directory_and_environment(sandbox: Sandbox) -> None:
    script = 'echo "$(id -un) $PWD $HOME $PADDOCK_SANDBOX_ID $EXTRA"'
    assert output_of(sandbox, script) == f"user /home/user /home/user {sandbox.id}"
    result = sandbox.run(script, user="root", cwd="/tmp", env={"EXTRA": "a=b ü"})
    assert result.stdout == f"root /tmp /root {sandbox.id} a=b ü\n"


def test_a_process_inherits_nothing_of_the_agent(sandbox: Sandbox) -> None:
    assert sandbox.run(["ls", "/proc/self/fd"]).stdout.split() == ["0", "1", "2", "3"]
    masks = sandbox.run(["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"]).stdout.split()
    assert [int(mask, 16) for mask in masks[1::2]] == [0, 0]


def test_bad_commands_name_their_cause(sandbox: Sandbox) -> None:
    with pytest.raises(paddock.CommandNotFoundError, match="no-such-program"):
        sandbox.run(["no-such-program"])
    with pytest.raises(paddock.UserNotFoundError, match="no-such-user"):
        sandbox.run("true", user="no-such-user")
    with pytest.raises(paddock.PaddockError, match="/no/such/folder"):
        sandbox.run("true", cwd="/no/such/folder")
    with pytest.raises(paddock.PaddockError, match="/etc/passwd"):
        sandbox.run(["/etc/passwd"])
    with pytest.raises(paddock.ProcessNotFoundError):
        sandbox.attach("no-such-tag")
    for argv in ([], ["echo", "a\0b"]):
        with pytest.raises(paddock.InvalidArgumentError):
            sandbox.run(argv)


def test_cat_without_stdin_exits_at_once(sandbox: Sandbox) -> None:
    result = sandbox.run(["cat"], timeout=60)
    assert (result.exit_code, result.stdout) == (0, "")


def test_more_than_any_buffer_passes_through_cat(sandbox: Sandbox) -> None:
    data = random.Random(1).randbytes(6 * MIB)
    result = sandbox.run(["cat"], stdin=data)
    assert hashlib.sha256(result.stdout_bytes).digest() == hashlib.sha256(data).digest()
    assert result.missed_bytes == 0


def test_a_command_may_leave_its_stdin_unread(sandbox: Sandbox) -> None:
    assert sandbox.run("head -c 3", stdin=b"x" * (4 * MIB)).stdout == "xxx"


def test_a_failing_source_does_not_look_like_the_end_of_stdin(sandbox: Sandbox) -> None:
    def source() -> Iterator[bytes]:
        yield b"part"
        raise OSError("the source broke")

    with pytest.raises(OSError, match="the source broke"):
        sandbox.run("cat && touch took-a-part", stdin=source())
    assert not sandbox.files.exists("took-a-part")


def test_handlers_get_whole_characters_and_all_that_the_result_drops(sandbox: Sandbox) -> None:
    pieces: list[str] = []
    script = r"printf '\342\202'; sleep 0.3; printf '\254 and more'"
    result = sandbox.run(script, on_stdout=pieces.append, max_output=3)
    assert "".join(pieces) == "€ and more"
    assert (result.stdout, result.missed_bytes) == ("€", 9)


def test_an_interrupted_run_kills_its_command(sandbox: Sandbox) -> None:
    def interrupt(_: str) -> None:
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        sandbox.run("echo go; sleep 7001", on_stdout=interrupt)
    assert not lives(sandbox, "sleep 7001")


def test_a_signal_reaches_the_process(sandbox: Sandbox) -> None:
    with sandbox.start("trap 'echo caught' USR1; echo ready; while :; do sleep 0.1; done") as shell:
        read_until(shell, b"ready")
        shell.signal(signal.SIGUSR1, main_only=True)
        read_until(shell, b"caught")
        shell.signal(signal.SIGTERM)
        status = shell.wait().status
    assert (status.code, status.signal, status.timed_out) == (143, signal.SIGTERM, False)


def test_a_background_server_outlives_its_command_and_client(
    fleet: Fleet, sandbox: Sandbox
) -> None:
    with Client(fleet.url, fleet.api_key) as client:
        Sandbox(sandbox.id, client=client).run(f"{SERVER} 8001 >/dev/null 2>&1 &", check=True)
    wait_until(lambda: greets(sandbox, 8001), "the server's greeting")
    assert greets(sandbox, 8001)


def test_kill_leaves_no_descendant(sandbox: Sandbox) -> None:
    child = "trap '' TERM HUP; while :; do echo x >>kill.log; echo appending; sleep 0.05; done"
    shell = sandbox.start(["sh", "-c", '(setsid sh -c "$0" &); sleep 7002', child])
    read_until(shell, b"appending")
    assert lives(sandbox, "kill.log")
    shell.kill()
    size = sandbox.files.stat("kill.log").size
    assert not lives(sandbox, "kill.log|sleep 7002")
    assert shell.wait().status.signal == signal.SIGKILL
    assert sandbox.files.stat("kill.log").size == size


def test_a_time_limit_ends_the_parent_and_its_listening_child(sandbox: Sandbox) -> None:
    def run_until_it_listened() -> paddock.Result | None:
        result = sandbox.run(f"{SERVER} 8002 & sleep 7003", timeout=2)
        return result if "listening" in result.stdout else None

    result = wait_until(run_until_it_listened, "a server that starts within its time limit")
    assert result.status.timed_out
    assert not lives(sandbox, "8002|sleep 7003")
    with sandbox.start(f"{SERVER} 8002") as again:
        read_until(again, b"listening")


def test_a_stalled_reader_does_not_hold_up_a_second(sandbox: Sandbox) -> None:
    ticker = "while :; do head -c 262144 /dev/zero; echo tick; done"
    with sandbox.start(ticker) as first:
        read_until(first, b"tick")
        written = f"grep wchar /proc/{first.pid}/io"
        wait_until(lambda: stays_the_same(sandbox, written), "the ticker to be held up")
        with sandbox.attach(first.pid, offset=None) as second:
            for _ in range(12):
                read_until(second, b"tick")
        first.kill()
        assert first.wait().missed_bytes > 0


def stays_the_same(sandbox: Sandbox, script: str) -> bool:
    before = output_of(sandbox, script)
    time.sleep(1)
    return output_of(sandbox, script) == before


def test_a_detached_process_is_found_and_replayed(sandbox: Sandbox) -> None:
    started = sandbox.start("echo one; read _; echo two", open_stdin=True, tag="job", detach=True)
    listed = next(each for each in sandbox.processes() if each.tag == "job")
    assert (listed.pid, listed.argv[0], listed.status) == (started.pid, "/bin/sh", None)
    with sandbox.attach("job") as reader:
        assert read_until(reader, b"\n") == b"one\n"
    started.write("\n")
    assert sandbox.attach(started.pid, offset=reader.offset).wait().stdout == "two\n"
    assert started.wait().stdout == "one\ntwo\n"
    assert started.pid not in [each.pid for each in sandbox.processes()]
    assert started.pid in [each.pid for each in sandbox.processes(include_exited=True)]


def test_replay_is_bounded_and_says_what_it_missed(sandbox: Sandbox) -> None:
    process = sandbox.start(f"head -c {3 * MIB} /dev/zero; printf end", detach=True)
    wait_until(lambda: process.pid not in [p.pid for p in sandbox.processes()], "its exit")
    result = process.wait()
    assert result.stdout.endswith("end")
    assert MIB // 2 < len(result.stdout_bytes) <= MIB
    assert result.missed_bytes + len(result.stdout_bytes) == 3 * MIB + 3


def test_a_terminal_resizes_and_takes_control_keys(sandbox: Sandbox) -> None:
    with sandbox.terminal(columns=101, rows=31) as shell:
        shell.write("echo $(stty size) $TERM $(stat -c %U $(tty))\n")
        read_until(shell, b"31 101 xterm-256color user")
        shell.resize(57, 13)
        shell.write("sh -c 'stty size; exec sleep 7004'\n")
        read_until(shell, b"13 57")
        shell.write("\x03")
        wait_until(lambda: not lives(sandbox, "sleep 7004"), "Ctrl-C to end the command")
        shell.write("exit\n")
        assert shell.wait().exit_code == 128 + signal.SIGINT
