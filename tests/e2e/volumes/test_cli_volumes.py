"""The commands `paddock volume`."""

import os
import random
import stat
from collections.abc import Iterator
from pathlib import Path

import pytest

from harness import Cli, Fleet


@pytest.fixture(scope="module")
def member(fleet: Fleet) -> Iterator[Cli]:
    with fleet.temporary_tenant() as tenant:
        tenant.cli("volume", "create", "My_data")
        yield tenant.cli


def survey(top: Path) -> dict[str, object]:
    def describe(path: Path) -> object:
        status = path.lstat()
        if path.is_symlink():
            return os.readlink(path)
        contents = (path.read_bytes(), status.st_mtime_ns) if path.is_file() else None
        return (stat.filemode(status.st_mode), contents)

    return {str(path.relative_to(top)): describe(path) for path in top.rglob("*")}


def test_a_folder_comes_back_as_it_went(member: Cli, tmp_path: Path) -> None:
    source = tmp_path / "project"
    (source / "empty").mkdir(0o700, parents=True)
    (source / "a/b").mkdir(parents=True)
    for number in range(20):
        (source / f"a/b/{number}").write_bytes(random.Random(number).randbytes(number**4))
    (source / "a/b/10-large").write_bytes(random.Random(0).randbytes(2 << 20))
    (source / "a-b \n\udcff").write_text("odd")
    (source / "a/b/1").chmod(0o751)
    (source / "link").symlink_to("/etc")
    (source / "a").chmod(0o555)
    expected = survey(source)
    os.mkfifo(source / "pipe")

    assert "left out" in member("volume", "cp", source, "My_data:").stderr
    result = member.json("volume cp", "My_data:project", tmp_path / "copy")
    assert result["fileCount"] == 22
    assert survey(tmp_path / "copy") == expected
    listing = member("volume", "ls", "-r", "My_data:project").stdout
    assert "/project/link -> /etc" in listing and r"/project/a-b \x0a\xff" in listing


def test_a_copy_writes_through_no_local_link(member: Cli, tmp_path: Path) -> None:
    outside, folder = tmp_path / "outside", tmp_path / "folder"
    for each in (outside, folder):
        each.mkdir()
    (folder / "d").symlink_to(outside)
    (folder / "a").symlink_to(outside / "a")
    for path in ("a", "d/f"):
        member("volume", "cp", "-", f"My_data:hostile/{path}", stdin="x")
    member("volume", "set-metadata", "My_data:hostile/a", "--mode", "6755")
    assert "a link is in the way" in member.fails("volume", "cp", "My_data:hostile/.", folder)
    assert list(outside.iterdir()) == []
    assert stat.filemode((folder / "a").lstat().st_mode) == "-rwxr-xr-x"


def test_the_other_commands(member: Cli) -> None:
    volume = member("volume", "create", "small", "--size-limit", "1M").stdout.strip()
    assert (
        "raise it" in member("volume", "cp", "-", "small:f", stdin="x" * 2**21, check=False).stderr
    )
    member("volume", "update", volume, "--size-limit", "3M")
    holder = member.with_variables(
        PADDOCK_API_KEY=member("volume", "token", "small").stdout.strip()
    )
    holder("volume", "cp", "-", "small:f", stdin="text")
    holder("volume", "mkdir", "small:a/b", "--uid", "5")
    holder("volume", "ln", "a/b", "small:l")
    holder("volume", "mv", "small:f", "small:l")
    assert holder("volume", "cp", "small:a/b/f", "-").stdout == "text"
    assert [each["uid"] for each in holder.json("volume ls", "small")["files"]] == [5, 1000]
    assert "not empty" in holder.fails("volume", "rm", "small:a")
    holder("volume", "rm", "-r", "-f", "small:a", "small:missing")
    member("volume", "token", "small", "--reset")
    assert "reset" in holder.fails("volume", "ls", "small")

    assert "3.0 MiB" in member("volume", "show", "small").stdout
    assert volume in member("volume", "list").stdout
    member("volume", "delete", "small")
    assert "not found" in member.fails("volume", "show", "small")
    for misuse in ("cp a b", "rm a", "mv a:x b:x", "mkdir a:x --mode 9", "update a"):
        assert member("volume", *misuse.split(), check=False).returncode == 2, misuse
