"""`sandbox cp`."""

import os
import random
import stat
import subprocess
from pathlib import Path

from harness import Cli


def git(repository: Path, *args: str) -> str:
    identity = ("-c", "user.name=Test", "-c", "user.email=test@example.invalid")
    return subprocess.check_output(["git", "-C", repository, *identity, *args], text=True)


def describe(folder: Path) -> dict[Path, tuple[int, bytes | str]]:
    def contents(path: Path) -> bytes | str:
        return (
            os.readlink(path) if path.is_symlink() else b"" if path.is_dir() else path.read_bytes()
        )

    paths = (folder, *folder.rglob("*"))
    return {path.relative_to(folder): (path.lstat().st_mode, contents(path)) for path in paths}


def test_a_project_goes_in_is_tested_and_comes_out(
    cli: Cli, sandbox_id: str, tmp_path: Path
) -> None:
    project = tmp_path / "project"
    project.mkdir()
    (project / "answer.c").write_text('#include <stdio.h>\nint main(void) { printf("%d", 6*7); }\n')
    (project / "test.sh").write_text("#!/bin/sh\ncc link.c && ./a.out | tee result | grep -qx 42\n")
    (project / "test.sh").chmod(0o755)
    (project / "link.c").symlink_to("answer.c")
    git(project, "init", "--quiet")
    git(project, "add", ".")
    git(project, "commit", "--quiet", "-m", "Start")

    cli("sandbox", "cp", project, f"{sandbox_id}:")
    inside = ("sandbox", "exec", sandbox_id, "--cwd", "project", "--")
    assert cli(*inside, "git", "status", "--porcelain").stdout == ""
    cli(*inside, "./test.sh")
    cli("sandbox", "cp", f"{sandbox_id}:project/result", tmp_path)
    assert (tmp_path / "result").read_text() == "42"

    cli("sandbox", "cp", f"{sandbox_id}:project", tmp_path / "back")
    git(tmp_path / "back", "fsck", "--strict")
    assert git(tmp_path / "back", "status", "--porcelain") == "?? a.out\n?? result\n"


def test_a_folder_comes_back_as_it_went(cli: Cli, sandbox_id: str, tmp_path: Path) -> None:
    original = tmp_path / "original"
    (original / ("d" * 200) / "empty").mkdir(parents=True)
    for name in ("-rf", "a b\n$(c)", "café", "not-utf8-\udcff"):
        (original / name).write_bytes(os.fsencode(name))
    (original / "large").write_bytes(random.Random(1).randbytes(3 << 20))
    (original / "large").chmod(0o400)
    (original / "dangling").symlink_to("/no/such/file")
    original.chmod(0o750)

    remote = f"{sandbox_id}:deep/er/it's $HOME"
    assert cli.json("sandbox cp", original, remote)["remotePath"] == "deep/er/it's $HOME"
    cli("sandbox", "cp", remote, tmp_path / "copy")
    assert describe(tmp_path / "copy") == describe(original)

    # Both ways, "/." merges into what is there.
    cli("sandbox", "cp", f"{original}/.", remote)
    cli("sandbox", "cp", f"{remote}/.", tmp_path / "copy")
    assert describe(tmp_path / "copy") == describe(original)


def test_a_file_keeps_its_bytes_and_mode(cli: Cli, sandbox_id: str, tmp_path: Path) -> None:
    for name, size in (("empty", 0), ("large", 5 << 20)):
        data = random.Random(2).randbytes(size)
        (tmp_path / name).write_bytes(data)
        (tmp_path / name).chmod(0o751)
        cli("sandbox", "cp", tmp_path / name, f"{sandbox_id}:new/")
        cli("sandbox", "cp", f"{sandbox_id}:new/{name}", tmp_path / "back")
        assert (tmp_path / "back").read_bytes() == data
        assert stat.S_IMODE((tmp_path / "back").stat().st_mode) == 0o751


def test_a_dash_is_stdin_or_stdout(cli: Cli, sandbox_id: str) -> None:
    cli("sandbox", "cp", "-", f"{sandbox_id}:piped", stdin="through a pipe")
    assert cli("sandbox", "cp", f"{sandbox_id}:piped", "-").stdout == "through a pipe"


def test_a_failed_copy_says_why_and_leaves_nothing(
    cli: Cli, sandbox_id: str, tmp_path: Path
) -> None:
    out = tmp_path / "out"
    assert "absent" in cli.fails("sandbox", "cp", f"{sandbox_id}:absent", out)
    assert "No such file" in cli.fails("sandbox", "cp", out, f"{sandbox_id}:")
    assert "--user root" in cli.fails("sandbox", "cp", f"{sandbox_id}:/etc/sudoers.d", out)
    assert "is a folder" in cli.fails("sandbox", "cp", f"{sandbox_id}:/etc", "-")
    assert not list(tmp_path.iterdir())


def test_privileges_devices_and_links_do_no_harm(cli: Cli, sandbox_id: str, tmp_path: Path) -> None:
    precious = tmp_path / "precious"
    precious.write_text("kept")
    script = f"""mkdir -m777 /trap && cd /trap && mknod null c 1 3 && ln -s {precious} result &&
                 echo x > setuid && chmod 6755 setuid"""
    cli("sandbox", "exec", sandbox_id, "--user=root", "sh", "-c", script)
    out = tmp_path / "out"
    out.mkdir(0o700)

    assert "left out ./null" in cli("sandbox", "cp", f"{sandbox_id}:/trap/.", out).stderr
    cli("sandbox", "cp", f"{sandbox_id}:/trap/setuid", out / "single")
    assert "symbolic link" in cli.fails(
        "sandbox", "cp", f"{sandbox_id}:/trap/setuid", out / "result"
    )
    modes = {str(path): stat.filemode(mode) for path, (mode, _) in describe(out).items()}
    assert modes == {
        ".": "drwx------",
        "result": "lrwxrwxrwx",
        "setuid": "-rwxr-xr-x",
        "single": "-rwxr-xr-x",
    }
    assert precious.read_text() == "kept"
