"""Does the slow imports once, and then forks a kernel for each request.

A request is one byte on standard input, with three descriptors: a lifeline, and the kernel's
standard output and error. On the lifeline the server sends a line of JSON, and gets a line with the
kernel's id and later one with its exit status. If it closes the lifeline, the kernel is killed.
"""

import gc
import json
import os
import signal
import socket
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from . import kernel


def fork(child: Callable[[], None]) -> int:
    if pid := os.fork():
        return pid
    status = 1
    try:
        child()
        status = 0
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(status)


def keep_kernel(lifeline: int, stdout: int, stderr: int) -> None:
    """The kernel's parent. With one for each, kernels do not depend on the fork server."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    with open(os.devnull, "rb") as nothing:
        for number, descriptor in enumerate((nothing.fileno(), stdout, stderr)):
            os.dup2(descriptor, number)
    os.close(stdout)
    os.close(stderr)
    with open(lifeline, "rb", closefd=False) as lines:
        request = json.loads(lines.readline())
    pid = fork(partial(become_kernel, lifeline, request))
    os.setpgid(pid, pid)
    with suppress(ConnectionError):
        os.write(lifeline, b"%d\n" % pid)
    threading.Thread(target=kill_at_close, args=(lifeline, pid), daemon=True).start()
    os.write(lifeline, b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))


def kill_at_close(lifeline: int, group: int) -> None:
    with suppress(ConnectionError):
        os.read(lifeline, 1)
    with suppress(ProcessLookupError):
        os.killpg(group, signal.SIGKILL)


def become_kernel(lifeline: int, request: kernel.Request) -> None:
    os.close(lifeline)
    kernel.run(request)


def serve() -> None:
    kernel.prepare(preload=sys.argv[1:] == ["--preload"])
    sys.stdout.flush()
    # The collector then leaves these pages alone, and so they stay shared.
    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    requests = socket.socket(fileno=0)
    while descriptors := socket.recv_fds(requests, 1, 3)[1]:
        fork(partial(keep_kernel, *descriptors))
        for descriptor in descriptors:
            os.close(descriptor)


if __name__ == "__main__":
    serve()
