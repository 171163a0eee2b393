"""ipykernel, with what a sandbox needs on top: variables, reseeding and back-pressure."""

# ipykernel and IPython say that they are typed, but most of their methods are not.
# mypy: disable-error-code="no-untyped-call, override"

import importlib
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, TypedDict

import zmq
from ipykernel.ipkernel import IPythonKernel
from ipykernel.kernelapp import IPKernelApp
from ipykernel.zmqshell import ZMQDisplayPublisher, ZMQInteractiveShell
from tornado.ioloop import IOLoop
from traitlets import Type
from traitlets.config import Config

from . import reseeding

EXTENSION = "paddock_results"
# How many messages wait in the kernel's socket before a cell has to.
BACKLOG = 4
STREAMS = {"stdout": 1, "stderr": 2}

spare_descriptors: dict[str, int] = {}


class Request(TypedDict):
    connection_file: str
    cwd: str
    env: dict[str, str]


class Publisher(ZMQDisplayPublisher):
    def publish(self, *args: Any, **kwargs: Any) -> None:
        """Waits for the sending thread, whose queue has no limit."""
        super().publish(*args, **kwargs)
        sent = threading.Event()
        self.pub_socket.io_thread.schedule(sent.set)
        sent.wait()


class Shell(ZMQInteractiveShell):
    display_pub_class = Type(Publisher)

    def ask_exit(self) -> None:
        """`exit()` ends the cell, like `sys.exit()`, and not the kernel."""
        raise SystemExit

    def _tee(self, channel: str) -> AbstractContextManager[None]:
        """IPython would keep all that is ever printed."""
        return nullcontext()


class Kernel(IPythonKernel):
    shell_class = Type(Shell)

    def pre_handler_hook(self) -> None:
        """Only the cell can be interrupted, so that its variables are always set and taken back."""
        self.saved_sigint_handler = signal.signal(signal.SIGINT, signal.SIG_IGN)

    async def do_execute(self, *args: Any, cell_meta: Any, **kwargs: Any) -> Any:
        if cell_meta["changes"]["cloned"]:
            reseeding.reseed()
        set_variables(cell_meta["changes"]["variables"])
        replaced = set_variables(cell_meta["variables"])
        try:
            with interruptible():
                reply = await super().do_execute(*args, **kwargs)
        finally:
            set_variables(replaced)
            mend_streams()
        if reply["status"] == "error":
            # IPython does not publish some errors, such as an unknown magic. The first one counts.
            error = {"ename": reply["ename"], "evalue": reply["evalue"], "traceback": []}
            self.send_response(self.iopub_socket, "error", error)
        return reply


class App(IPKernelApp):
    def init_iopub(self, context: zmq.Context[Any]) -> None:
        """A publishing socket would drop what its reader is too slow for."""
        context.sockopts.update({zmq.XPUB_NODROP: 1, zmq.SNDHWM: BACKLOG})
        super().init_iopub(context)
        context.sockopts.clear()

    def init_signal(self) -> None:
        """An interrupt must also wake the event loop, or a cell that awaits would sleep on."""
        super().init_signal()
        reader, writer = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(writer, warn_on_full_buffer=False)

        def drain(*_: object) -> None:
            os.read(reader, 4096)

        IOLoop.current().add_handler(reader, drain, IOLoop.READ)

    def init_heartbeat(self) -> None:
        """The server learns of a kernel's end from its parent."""


@contextmanager
def interruptible() -> Iterator[None]:
    try:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        yield
    finally:
        signal.signal(signal.SIGINT, signal.SIG_IGN)


def set_variables(variables: Mapping[str, str | None]) -> dict[str, str | None]:
    """Returns the values that were replaced. None stands for a variable that is not set."""
    replaced = {name: os.environ.get(name) for name in variables}
    for name, value in variables.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
    if "TZ" in variables:
        time.tzset()
    return replaced


def open_stream(name: str) -> None:
    descriptor = STREAMS[name]
    os.dup2(spare_descriptors[name], descriptor)
    stream = os.fdopen(descriptor, "w", 1, "utf-8", "backslashreplace", closefd=False)
    setattr(sys, name, stream)
    setattr(sys, f"__{name}__", stream)


def mend_streams() -> None:
    """ipykernel would never end a cell that has closed one of them."""
    for name, descriptor in STREAMS.items():
        try:
            os.fstat(descriptor)
            getattr(sys, name).flush()
        except (AttributeError, OSError, ValueError):
            open_stream(name)


def settings(connection_file: str) -> Config:
    config = Config()
    config.IPKernelApp.connection_file = connection_file
    config.IPKernelApp.kernel_class = Kernel
    config.IPKernelApp.extra_extensions = [EXTENSION]
    config.IPKernelApp.outstream_class = None  # the server reads the pipes
    config.IPKernelApp.parent_handle = 0  # which it would poll
    config.Session.check_pid = False  # or a child process's display is dumped on stderr
    config.InteractiveShell.colors = "nocolor"
    # The default form parses each frame's file, which takes seconds in an emulated guest.
    config.InteractiveShell.xmode = "Plain"
    config.InteractiveShell.display_page = True
    config.HistoryManager.enabled = False
    config.PlainTextFormatter.max_seq_length = 0
    return config


def prepare(preload: bool) -> None:
    """Before the first fork. Python must still run if an upgrade has broken a data package."""
    os.environ.setdefault("MPLBACKEND", "module://matplotlib_inline.backend_inline")
    reseeding.watch_seeds()
    try:
        extension = importlib.import_module(EXTENSION)
        if preload:
            extension.preload()
    except Exception:
        traceback.print_exc()


def run(request: Request) -> None:
    """In a fresh fork."""
    for name, descriptor in STREAMS.items():
        spare_descriptors[name] = os.dup(descriptor)
        open_stream(name)
    os.chdir(request["cwd"])
    set_variables(request["env"])
    importlib.invalidate_caches()
    reseeding.reseed()
    app = App.instance(config=settings(request["connection_file"]))
    app.initialize([])
    app.start()
