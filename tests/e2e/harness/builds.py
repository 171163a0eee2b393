"""Builds through the bare gRPC API."""

from typing import Any

from harness.rpc import Rpc
from paddock.v1 import templates_pb2

SUCCEEDED = templates_pb2.BUILD_STATE_SUCCEEDED
FAILED = templates_pb2.BUILD_STATE_FAILED
CANCELLED = templates_pb2.BUILD_STATE_CANCELLED
# Small guests boot and are saved sooner.
SMALL = {"memory_mib": 128, "disk_mib": 256}


def begin_build(rpc: Rpc, name: str, dockerfile: str = "", **recipe: Any) -> str:
    recipe = {"dockerfile": dockerfile.encode(), "shape": SMALL} | recipe
    return str(rpc("CreateBuild", template=name, recipe=recipe).build.id)


def await_build(rpc: Rpc, build_id: str) -> tuple[Any, list[str]]:
    """The build once it has ended, and the lines of its log."""
    replies = list(rpc.open("ReadBuildLog", build_id=build_id, follow=True))
    return replies[-1].build, [entry.text for reply in replies for entry in reply.entries]


def await_line(rpc: Rpc, build_id: str, text: str) -> None:
    for reply in rpc.open("ReadBuildLog", build_id=build_id, follow=True):
        if any(entry.text == text for entry in reply.entries):
            return
    raise AssertionError(f"the build ended without saying {text!r}: {await_build(rpc, build_id)}")


def build(rpc: Rpc, name: str, dockerfile: str = "", **recipe: Any) -> tuple[Any, list[str]]:
    return await_build(rpc, begin_build(rpc, name, dockerfile, **recipe))
