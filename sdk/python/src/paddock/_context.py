"""A folder as a build context: a tar without what its .dockerignore names."""

from __future__ import annotations

import gzip
import os
import posixpath
import re
import stat
import tarfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

from paddock.errors import InvalidArgumentError

_PARTS = re.compile(r"\*\*/?|\[[^\]]*\]?|\\?.", re.DOTALL)
_WILDCARDS = {"**/": "(.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


def _translate(part: str) -> str:
    if part.startswith("["):
        return "[" + part[1:].replace("[", r"\[")
    return _WILDCARDS.get(part) or re.escape(part[-1])


class IgnoreRules:
    """The last rule that matches a path, or a folder above it, decides."""

    def __init__(self, lines: Iterable[str]) -> None:
        self._rules: list[tuple[re.Pattern[str], bool]] = []
        for line in map(str.strip, lines):
            pattern = posixpath.normpath(line.removeprefix("!").strip().lstrip("/"))
            if line.startswith("#") or pattern == ".":
                continue
            if re.search("[\udc80-\udcff]", line):
                message = f".dockerignore: {line!a} is not UTF-8; save the file as UTF-8"
                raise InvalidArgumentError(message)
            expression = "".join(map(_translate, _PARTS.findall(pattern))) + r"(/|\Z)"
            try:
                self._rules.append((re.compile(expression, re.DOTALL), line.startswith("!")))
            except re.error:
                message = f".dockerignore: '{line}' is no pattern: check its brackets"
                raise InvalidArgumentError(message) from None
        self.has_exceptions = any(is_exception for _, is_exception in self._rules)

    @classmethod
    def of(cls, folder: Path, dockerfile: Path | None) -> IgnoreRules:
        own = [Path(f"{dockerfile}.dockerignore")] if dockerfile else []
        for path in (*own, folder / ".dockerignore"):
            if path.exists():
                text = path.read_text("utf-8-sig", "surrogateescape")
                if "\0" in text:
                    raise InvalidArgumentError(f"{path} is not text; save it as UTF-8")
                return cls(text.splitlines())
        return cls(())

    def excludes(self, path: str) -> bool:
        for expression, is_exception in reversed(self._rules):
            if expression.match(path):
                return not is_exception
        return False


def _names(folder: Path, prefix: str, rules: IgnoreRules) -> Iterator[str]:
    for name in sorted(os.listdir(folder)):
        path = folder / name
        excluded = rules.excludes(prefix + name)
        if not excluded:
            yield prefix + name
        # One that cannot be read may be excluded for just that reason.
        wanted = not excluded or (rules.has_exceptions and os.access(path, os.R_OK | os.X_OK))
        if wanted and stat.S_ISDIR(path.lstat().st_mode):
            yield from _names(path, f"{prefix}{name}/", rules)


def _add(tar: tarfile.TarFile, path: Path, name: str) -> None:
    status = path.lstat()
    entry = tarfile.TarInfo(name)
    entry.mode = stat.S_IMODE(status.st_mode)
    entry.mtime = int(status.st_mtime)
    if stat.S_ISREG(status.st_mode):
        entry.size = status.st_size
        with path.open("rb") as contents:
            tar.addfile(entry, contents)
    elif stat.S_ISLNK(status.st_mode):
        entry.type, entry.linkname = tarfile.SYMTYPE, os.readlink(path)
        tar.addfile(entry)
    elif stat.S_ISDIR(status.st_mode):
        entry.type = tarfile.DIRTYPE
        tar.addfile(entry)


def pack(folder: Path, rules: IgnoreRules, out: IO[bytes]) -> None:
    """Links are not followed. The same folder gives the same bytes."""
    with (
        gzip.GzipFile("", "wb", compresslevel=1, fileobj=out, mtime=0) as packed,
        tarfile.open(fileobj=packed, mode="w|", format=tarfile.GNU_FORMAT) as tar,
    ):
        for name in _names(folder, "", rules):
            _add(tar, folder / name, name)
