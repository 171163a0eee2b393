"""Runs in a guest, in a jail or on the host, as more functions for harness/probe_in_guest.py.

All is imported first, since a jail has no files. Bytes travel as Latin-1.
"""

import contextlib
import ctypes
import encodings.idna  # noqa: F401
import os
import signal
import socket
import subprocess
import threading

LIBC = ctypes.CDLL(None, use_errno=True)
LIBC.shmat.restype = ctypes.c_void_p
IPC_PRIVATE, IPC_RMID, SHM_RDONLY = 0, 0, 0o10000
ETH_P_ALL = 3
# Harmless to a process that happens to have the same number.
KNOCK = signal.SIGURG
kept = {}


def checked(result):
    if result in (-1, ctypes.c_void_p(-1).value):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def enter(pid, uid):
    """Goes on with a process's namespaces, root and user. It lacks only its seccomp filter."""
    root = os.open(f"/proc/{pid}/root", os.O_PATH)
    kinds = ("pid", "net", "ipc", "uts", "mnt")
    for namespace in [os.open(f"/proc/{pid}/ns/{kind}", os.O_RDONLY) for kind in kinds]:
        checked(LIBC.setns(namespace, 0))
    os.fchdir(root)
    os.chroot(".")
    os.setgroups([])
    os.setgid(uid)
    os.setuid(uid)
    if child := os.fork():
        os._exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))


def offer(family, address, marker):
    listener = socket.socket(family)
    listener.bind(address)
    listener.listen()

    def serve():
        while True:
            with contextlib.suppress(OSError), listener.accept()[0] as client:
                client.recv(4096)
                client.sendall(marker.encode())

    threading.Thread(target=serve, daemon=True).start()
    return listener.getsockname()


def plant(marker, folder):
    """Leaves the marker in each kind of place, open to all users, and says where."""
    os.makedirs(folder, exist_ok=True)
    os.chmod(folder, 0o777)
    with open(f"{folder}/canary", "w") as file:
        file.write(marker)
        os.fchmod(file.fileno(), 0o644)
    segment = checked(LIBC.shmget(IPC_PRIVATE, 4096, 0o644))
    address = checked(LIBC.shmat(segment, None, 0))
    LIBC.shmctl(segment, IPC_RMID, None)  # it goes with this process
    ctypes.memmove(address, marker.encode(), len(marker))
    kept["child"] = subprocess.Popen(["sh", "-c", "read _", marker], stdin=subprocess.PIPE)
    signal.signal(KNOCK, lambda *_: kept.update(knocked=True))
    name = f"\0{folder}"
    offer(socket.AF_UNIX, name, marker)
    os.chmod(offer(socket.AF_UNIX, f"{folder}/socket", marker), 0o777)
    return {
        "pid": os.getpid(),
        "child": kept["child"].pid,
        "segment": segment,
        "memory": address,
        "abstract_name": name,
        "port": offer(socket.AF_INET, ("0.0.0.0", 0), marker)[1],
    }


def was_knocked():
    return kept.pop("knocked", False)


def knock(pid):
    os.kill(pid, KNOCK)


def read_file(path):
    with open(path, "rb") as file:
        return file.read().decode("latin-1")


def write_file(path, text):
    with open(path, "w") as file:
        file.write(text)


def read_above_root(path):
    """A root that is only a chroot has a way up."""
    reading, writing = os.pipe()
    if not (child := os.fork()):
        with contextlib.suppress(OSError):
            os.chdir("/")
            os.chroot("/dev")
            os.chdir("../" * 64)
            os.chroot(".")
            os.write(writing, read_file(path).encode())
        os._exit(0)
    os.close(writing)
    os.waitpid(child, 0)
    with open(reading) as pipe:
        return pipe.read()


def read_memory(pid, address):
    copy = ctypes.create_string_buffer(64)
    here, there = ((ctypes.c_size_t * 2)(at, 64) for at in (ctypes.addressof(copy), address))
    one, flags = ctypes.c_ulong(1), ctypes.c_ulong(0)
    checked(LIBC.process_vm_readv(pid, here, one, there, one, flags))
    return copy.value.decode("latin-1")


def read_segment(segment):
    return ctypes.string_at(checked(LIBC.shmat(segment, None, SHM_RDONLY))).decode("latin-1")


def read_socket(address):
    local = isinstance(address, str)
    with socket.socket(socket.AF_UNIX if local else socket.AF_INET) as client:
        client.settimeout(60)
        client.connect(address if local else tuple(address))
        client.shutdown(socket.SHUT_WR)
        return client.recv(4096).decode("latin-1")


def read_environment():
    return repr(os.environ)


def talk(host, port, udp, messages):
    """Sends each message and waits for some answer, until the other side has had enough."""
    heard = b""
    with socket.socket(type=socket.SOCK_DGRAM if udp else socket.SOCK_STREAM) as client:
        client.settimeout(60)
        address = socket.gethostbyname(host)
        with contextlib.suppress(ConnectionError):
            client.connect((address, port))
            for message in messages:
                client.sendall(message.encode("latin-1"))
                heard += client.recv(65536)
    return heard.decode("latin-1")


def send_packet(device, packet):
    """An IPv4 packet. The kernel fills in its length, its checksum, and a source of zeros."""
    data = packet.encode("latin-1")
    with socket.socket(type=socket.SOCK_RAW, proto=socket.IPPROTO_RAW) as raw:
        raw.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, device.encode())
        raw.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
        raw.sendto(data, (socket.inet_ntoa(data[16:20]), 0))


def send_frame(device, kind, payload):
    """To every station on the link."""
    with socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM) as link:
        link.sendto(payload.encode("latin-1"), (device, kind, 0, 0, b"\xff" * 6))


def start_listening(device):
    if "listener" in kept:
        kept["listener"].close()
    kept["listener"] = socket.socket(socket.AF_PACKET, socket.SOCK_RAW | socket.SOCK_NONBLOCK)
    kept["listener"].bind((device, ETH_P_ALL))
    kept["heard"] = b""


def overheard():
    with contextlib.suppress(BlockingIOError):
        while True:
            kept["heard"] += kept["listener"].recv(65536)
    return kept["heard"].decode("latin-1")
