"""The limits as the source has them."""

import ast
import functools
import operator
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[3]

# A constant or a setting with such a name is a limit, unless internal.txt says otherwise.
LIMIT_NAME = re.compile(r"(^|_)(MAX|LIMIT|BURST|PER_SECOND)(_|$)|(^|\.)(limits\.|max_)")
CONSTANT = re.compile(r"^#define (\w+) +(.+)|\b([A-Z][A-Z0-9_]+) = ([^,}\n]+)", re.MULTILINE)
MEMBER = re.compile(r"(\.\w+) = ([^,;}\n]+)[,}]")
SETTING = re.compile(
    r'\{"([a-z_.]+)",\s*PD_OPTION_(?:NUMBER|MEBIBYTES),[^"]*(?:"[^"]*"\s*)+,\s*"(\w+)"'
)
NOISE = re.compile(r"/\*.*|#.*|\((?:size_t|u?int64_t)\)|U?INT64_C|(?<=\d)L\b")
OPERATORS: dict[type, Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.floordiv,
    ast.LShift: operator.lshift,
}


class Place(NamedTuple):
    """A constant, a `.member` that is given a value, or a setting, and the file that has it."""

    path: str
    name: str

    def __str__(self) -> str:
        return f"{self.path} {self.name}"


def source_files() -> Iterator[Path]:
    for folder in ("cli", "common", "services"):
        yield from (ROOT / folder).rglob("*.[ch]")
    yield from (ROOT / "services/code-interpreter").glob("paddock_*/**/*.py")


@functools.cache
def definitions() -> dict[Place, str]:
    found = {}
    for file in source_files():
        path, text = str(file.relative_to(ROOT)), file.read_text()
        for match in CONSTANT.finditer(text):
            found[Place(path, match[1] or match[3])] = match[2] or match[4]
        for name, expression in MEMBER.findall(text) + SETTING.findall(text):
            found[Place(path, name)] = expression
    return found


def named_like_limits() -> set[Place]:
    return {p for p in definitions() if not p.name.startswith(".") and LIMIT_NAME.search(p.name)}


def is_setting(place: Place) -> bool:
    return place.name[0].islower()


def value_of(place: Place) -> int:
    """A setting gives its default, and for a size that is in bytes."""
    text = definitions()[place]
    if is_setting(place):
        return int(text) if text.isdigit() else int(text[:-1]) << {"M": 20, "G": 30}[text[-1]]
    return _evaluate(ast.parse(NOISE.sub("", text).strip(), mode="eval").body, place.path)


def _evaluate(node: ast.expr, path: str) -> int:
    match node:
        case ast.Constant(value=int(value)):
            return value
        case ast.BinOp(left, sign, right):
            return OPERATORS[type(sign)](_evaluate(left, path), _evaluate(right, path))
        case ast.Name(name):
            return value_of(_resolve(name, path))
    raise ValueError(f"{path}: cannot work out {ast.unparse(node)}")


def _resolve(name: str, path: str) -> Place:
    if Place(path, name) in definitions():
        return Place(path, name)
    (shared,) = (p for p in definitions() if p.name == name and p.path.endswith(".h"))
    return shared
