"""A Debian in a folder, which root.sh makes and enters."""

import shutil
import subprocess
import tempfile
import time
from pathlib import Path

SCRIPT = Path(__file__).with_name("root.sh")
CHECKOUT = Path(__file__).resolve().parents[2]
OFFLINE = ("unshare", "--net", "sh", "-ec", 'ip link set lo up; exec "$@"', "sh")
TIMES: list[str] = []


class Root:
    def __init__(self, release: str) -> None:
        self.release = release
        self.folder = Path(tempfile.mkdtemp(prefix=f"paddock-{release}-", dir="/var/tmp"))
        self.folder.chmod(0o755)
        self.home = self.folder / "home/user"

    def renew(self) -> None:
        """Installs Debian, in place of all that was there."""
        self.remove()
        subprocess.run([SCRIPT, "make", self.release, self.folder], check=True)

    def remove(self) -> None:
        subprocess.run(["rm", "-rf", "--one-file-system", self.folder], check=True)

    def take(self, source: Path) -> None:
        """Moves a file or a folder into the user's home."""
        shutil.move(source, self.home)
        self.run(f"sudo chown --recursive user: {source.name}")

    def run(self, script: str, *, online: bool = False, timed_as: str = "") -> str:
        """Returns the stdout of a script that must succeed. Nothing that it starts outlasts it."""
        start = time.monotonic()
        command = [*(() if online else OFFLINE), SCRIPT, "enter", self.folder, script]
        result = subprocess.run(command, stdout=subprocess.PIPE, text=True)
        assert result.returncode == 0, result.stdout[-5000:]
        if timed_as:
            TIMES.append(f"{self.release}: {time.monotonic() - start:5.0f} s  {timed_as}")
        return result.stdout


def clone(target: Path) -> Path:
    """A repository of the checkout's files as they are now, with none that git ignores."""
    git = ["git", "-c", "user.name=T", "-c", "user.email=t@a.test", "-c", "commit.gpgsign=false"]
    subprocess.run([*git, "init", "--quiet", target], check=True)
    borrowing = [*git, f"--git-dir={target}/.git", f"--work-tree={CHECKOUT}"]
    subprocess.run([*borrowing, "add", "--all"], cwd=CHECKOUT, check=True)
    subprocess.run([*git, "commit", "--quiet", "--message=All"], cwd=target, check=True)
    subprocess.run([*git, "reset", "--quiet", "--hard"], cwd=target, check=True)
    return target
