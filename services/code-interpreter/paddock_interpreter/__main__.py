import argparse
import asyncio
import logging
import shutil
import signal
from pathlib import Path

from .kernels.languages import Launcher
from .server.contexts import Contexts
from .server.refusal import Refusal
from .server.routes import listen


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="paddock_interpreter",
        description="Runs code for E2B's code interpreter SDKs.",
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    add = parser.add_argument
    add("--port", type=int, default=49999, help="the port on 127.0.0.1")
    add("--home", type=Path, default="/home/user", help="the contexts' default directory")
    add("--activation", type=Path, default="/run/paddock/activation", help="the guest agent's file")
    add("--scratch", type=Path, default="/dev/shm/code-interpreter", help="emptied at the start")
    add("--patience", type=float, default=30, help="seconds from an interrupt to a restart")
    add("--preload", action=argparse.BooleanOptionalAction, help="import the data packages first")
    return parser.parse_args()


async def serve(options: argparse.Namespace) -> None:
    launcher = Launcher(options.activation, options.scratch, bool(options.preload))
    contexts = Contexts(launcher, options.home, options.patience)
    # First, so that a second server fails before it touches the first one's files.
    listen(contexts, options.port)
    shutil.rmtree(options.scratch, ignore_errors=True)
    try:
        await contexts.warm()
    except Refusal as refusal:
        logging.error("%s", refusal.words)
    await asyncio.Future()


if __name__ == "__main__":
    logging.basicConfig(format="code interpreter: %(message)s")
    # If it were inherited as ignored, bash could not be interrupted.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    asyncio.run(serve(parse_arguments()))
