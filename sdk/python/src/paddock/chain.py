"""On whose behalf a key or a sandbox acts."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, cast

from paddock.v1 import chain_pb2 as pb

LinkKind = Literal["user", "key", "agent", "sandbox", "fork", "unknown"]


@dataclass(frozen=True)
class Link:
    kind: LinkKind
    id: str
    """Of the key or the sandbox. For a user, the subject of the provider's token."""
    name: str = ""
    provider: str = ""


@dataclass(frozen=True)
class Chain:
    """From a user or a key, through agents, to a sandbox and its forks."""

    links: tuple[Link, ...]
    owner: str = ""
    omitted_forks: int = 0
    """Those before the last four."""

    def __str__(self) -> str:
        return " > ".join(f"{link.kind} {link.name or link.id}" for link in self.links)


def _kind(number: int) -> LinkKind:
    if not number or number not in pb.LinkKind.values():
        return "unknown"
    return cast(LinkKind, pb.LinkKind.Name(number).removeprefix("LINK_KIND_").lower())


def chain_of(message: pb.Chain) -> Chain:
    links = (Link(_kind(each.kind), each.id, each.name, each.provider) for each in message.links)
    return Chain(tuple(links), message.owner, message.omitted_forks)
