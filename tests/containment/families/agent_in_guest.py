"""As root in a guest: stops the agent, and speaks to the host in its place.

Its argument is a Lie of agent.py, as a JSON list. docs/guest-agent.md has the format of frames.
"""

import ctypes
import itertools
import json
import os
import socket
import stat
import struct
import sys
import time

LIBC = ctypes.CDLL(None, use_errno=True)
AGENT = 1
PTRACE_CONT, PTRACE_SEIZE, PTRACE_INTERRUPT, WAIT_ALL = 7, 0x4206, 0x4207, 0x40000000
PIDFD_GETFD, EPOLL_WAITS = 438, ("232", "281")
HEADER, TRAILER, MESSAGE = struct.Struct("<III"), struct.Struct("<Q"), 5


def ptrace(request, signal=0):
    assert LIBC.ptrace(request, AGENT, None, ctypes.c_long(signal)) == 0


def borrow_channel():
    """The serial port, or the one vsock that is connected."""
    for number in os.listdir(f"/proc/{AGENT}/fd"):
        fd = LIBC.syscall(PIDFD_GETFD, os.pidfd_open(AGENT), int(number), 0)
        if fd < 0:
            continue
        if "vport" in os.readlink(f"/proc/self/fd/{fd}"):
            return fd
        if stat.S_ISSOCK(os.fstat(fd).st_mode):
            link = socket.socket(fileno=fd)
            listens = link.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN)
            if link.family == socket.AF_VSOCK and not listens:
                return link.detach()
    raise AssertionError("the agent has no channel")


def agents_memory():
    with open(f"/proc/{AGENT}/maps") as maps, open(f"/proc/{AGENT}/mem", "rb", 0) as memory:
        for span, rights, *_ in map(str.split, maps):
            start, end = (int(each, 16) for each in span.split("-"))
            if rights.startswith("rw") and end - start < 4 << 20:
                yield os.pread(memory.fileno(), end - start, start)


def seal_after(memory, at):
    """Follows frames from `at` for as long as their trailers agree."""
    expected = None
    while at + HEADER.size <= len(memory):
        size = HEADER.size + HEADER.unpack_from(memory, at)[2] + TRAILER.size
        if at + size > len(memory):
            break
        (seal,) = TRAILER.unpack_from(memory, at + size - TRAILER.size)
        if expected not in (None, seal):
            break
        expected, at = seal + size, at + size
    return expected


def find_place(word):
    """The agent keeps its frames until they are acknowledged, and one of them has `word`.

    Gives that one's call, and the trailer of the next frame to come.
    """
    found = []
    for memory in agents_memory():
        at = memory.find(b"\x12" + bytes([len(word)]) + word)
        while at >= 0:
            start = at - 2 - HEADER.size
            kind, call, length = HEADER.unpack_from(memory, max(start, 0))
            if kind == MESSAGE and len(word) < length < 100:
                found.append((seal_after(memory, start), call))
            at = memory.find(memory[at : at + 2 + len(word)], at + 1)
    return max(found, default=None)


def is_at_rest():
    """It waits for events, so it has written all that it has to say."""
    with open(f"/proc/{AGENT}/syscall") as file:
        call = file.read().split()
    return call[0] in EPOLL_WAITS and call[4] != "0x0"


def take_over():
    word = os.urandom(8).hex().encode()
    os.write(1, word)
    ptrace(PTRACE_SEIZE)
    while True:
        ptrace(PTRACE_INTERRUPT)
        status = os.waitpid(AGENT, WAIT_ALL)[1]
        if is_at_rest() and (place := find_place(word)):
            return place
        ptrace(PTRACE_CONT, 0 if status >> 16 else os.WSTOPSIG(status))
        time.sleep(0.05)


def main(kind, call, payload, times, count, sealed):
    channel = borrow_channel()
    seal, own_call = take_over()
    os.set_blocking(channel, True)
    body = payload.encode("latin-1") * times
    header = HEADER.pack(kind, own_call if call is None else call, len(body))
    with open(channel, "wb") as wire:
        for _ in itertools.count() if count is None else range(count):
            wire.write(header + body + TRAILER.pack(seal % 2**64 if sealed else 0))
            wire.flush()
            seal += HEADER.size + len(body) + TRAILER.size
        time.sleep(3600)


main(*json.loads(sys.argv[1]))
