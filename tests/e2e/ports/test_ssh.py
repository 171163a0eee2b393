"""OpenSSH's own programs, and rsync, against the server in `base`."""

import hashlib
import json
import os
import random
import socket
import subprocess
from pathlib import Path

import pytest

import paddock
from harness import Cli
from harness.ports import visit
from harness.waiting import wait_until
from paddock import Sandbox

from .conftest import VARIABLES
from .servers_in_guest import DIGEST, WEB

DATA = random.Random(3).randbytes(300_000)


@pytest.fixture(scope="module")
def folder(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """With a name that OpenSSH and a shell could each get wrong."""
    return tmp_path_factory.mktemp("ssh") / "it's 100%d mine"


@pytest.fixture(scope="module")
def ssh_cli(cli: Cli, folder: Path) -> Cli:
    return cli.with_variables(XDG_CONFIG_HOME=str(folder))


@pytest.fixture(scope="module")
def config(ssh_cli: Cli, served: Sandbox, folder: Path) -> Path:
    path = folder.with_name("config")
    path.write_text(ssh_cli("sandbox", "ssh-config", served.id).stdout)
    return path


def as_an_editor(*command: str | Path, stdin: str = "") -> str:
    """With none of Paddock's variables."""
    bare = {"PATH": os.environ["PATH"]}
    result = subprocess.run(command, env=bare, input=stdin, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def sshd_count(sandbox: Sandbox) -> int:
    return int(sandbox.run("pgrep -c sshd; true").stdout)


def test_ssh_runs_a_command_in_the_sandboxs_environment(ssh_cli: Cli, served: Sandbox) -> None:
    script = "id -un; cat; env -0; echo oops >&2; exit 7"
    result = ssh_cli("sandbox", "ssh", served.id, script, stdin="typed\n", check=False)
    user, typed, listed = result.stdout.split("\n", 2)
    assert (user, typed, result.stderr, result.returncode) == ("user", "typed", "oops\n", 7)
    variables = dict(each.split("=", 1) for each in listed.split("\0")[:-1])
    assert variables.items() >= {**VARIABLES, "PADDOCK_SANDBOX_ID": served.id}.items()
    assert variables["SSL_CERT_FILE"] == served.run("echo -n $SSL_CERT_FILE").stdout != ""


def test_ssh_forwards_a_port_and_leaves_nothing_when_it_is_killed(
    ssh_cli: Cli, served: Sandbox
) -> None:
    arguments = ("-L", f"15432:localhost:{DIGEST}", "-tt", "whoami; tty; exec sleep 1001")
    with ssh_cli.start("sandbox", "ssh", "--user", "root", served.id, *arguments) as ssh:
        try:
            assert ssh.stdout and ssh.stdout.readline() == b"root\r\n"
            assert ssh.stdout.readline().startswith(b"/dev/pts/")
            with socket.create_connection(("127.0.0.1", 15432)) as local:
                local.sendall(DATA)
                local.shutdown(socket.SHUT_WR)
                assert local.makefile("rb").read() == hashlib.sha256(DATA).digest()
            assert sshd_count(served) > 0
        finally:
            ssh.kill()
    wait_until(lambda: sshd_count(served) == 0, "the server to end")
    wait_until(lambda: served.run("pgrep -cx sleep; true").stdout == "0\n", "its command to end")


def test_sftp(config: Path, served: Sandbox, tmp_path: Path) -> None:
    (tmp_path / "up").write_bytes(DATA)
    batch = f"put {tmp_path}/up sent\nget sent {tmp_path}/down\n"
    as_an_editor("sftp", "-F", config, "-b", "-", f"{served.id}.paddock", stdin=batch)
    assert served.files.read_bytes("sent") == (tmp_path / "down").read_bytes() == DATA


def test_rsync(config: Path, served: Sandbox, tmp_path: Path) -> None:
    (tmp_path / "deep").mkdir()
    (tmp_path / "deep/data").write_bytes(DATA)
    served.files.write("project/stale", "old")
    rsync = ("rsync", "-a", "--delete", "-e", f"ssh -F {config}")
    as_an_editor(*rsync, f"{tmp_path}/", f"{served.id}.paddock:project/")
    assert served.files.read_bytes("project/deep/data") == DATA
    assert not served.files.exists("project/stale")


def test_an_entry_keeps_the_sandboxs_token_and_not_the_api_key(
    config: Path, folder: Path, served: Sandbox
) -> None:
    saved = folder / f"paddock/ssh/access/{served.id}.json"
    assert json.loads(saved.read_text())["accessToken"] == served.access_token
    assert saved.stat().st_mode & 0o077 == 0
    assert os.environ["PADDOCK_API_KEY"] not in saved.read_text() + config.read_text()


def new_key(path: Path) -> str:
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path], check=True)
    return path.with_suffix(".pub").read_text()


def test_only_the_given_key_logs_in_even_to_an_account_without_a_password(
    served: Sandbox, tmp_path: Path
) -> None:
    served.run("useradd --create-home locked", user="root")
    server = served.ports.ssh_server()
    (tmp_path / "known").write_text(f"sandbox {server.host_key}\n")
    new_key(tmp_path / "other")
    with served.ports.forward_ssh(new_key(tmp_path / "given"), user="locked") as forward:
        ssh = ["ssh", "-F", "none", "-p", str(forward.port), "-o", "BatchMode=yes"]
        ssh += ["-o", "HostKeyAlias=sandbox", "-o", f"UserKnownHostsFile={tmp_path}/known"]

        def log_in(key: str) -> subprocess.CompletedProcess[str]:
            command = [*ssh, "-i", str(tmp_path / key), "locked@127.0.0.1", "whoami"]
            return subprocess.run(command, capture_output=True, text=True)

        assert log_in("given").stdout == "locked\n"
        assert "Permission denied" in log_in("other").stderr


def test_mistakes_are_named(ssh_cli: Cli, served: Sandbox) -> None:
    key = served.ports.ssh_server().host_key
    with pytest.raises(paddock.InvalidArgumentError, match=r"\.pub file"):
        served.ports.connect_ssh(f'command="id" {key}')
    assert "no user 'nemo'" in ssh_cli.fails("sandbox", "ssh", "-u", "nemo", served.id, "true")
    assert "nosuchid" in ssh_cli.fails("sandbox", "ssh", "nosuchid")
    served.run("mv /usr/sbin/sshd /usr/sbin/away", user="root")
    try:
        with pytest.raises(paddock.SshNotInstalledError, match="install openssh-server"):
            served.ports.connect_ssh(key)
    finally:
        served.run("mv /usr/sbin/away /usr/sbin/sshd", user="root")


def test_a_fork_has_a_host_key_and_tokens_of_its_own(
    ssh_cli: Cli, served: Sandbox, tmp_path: Path
) -> None:
    key = served.ports.ssh_server().host_key
    assert served.run("ls /etc/ssh").stdout.count("key") == 0
    (tmp_path / "config").write_text(ssh_cli("sandbox", "ssh-config").stdout)
    (child,) = served.fork()
    with child:
        ssh = ["ssh", "-F", str(tmp_path / "config"), f"{child.id}.paddock"]
        assert subprocess.check_output([*ssh, "echo $PADDOCK_SANDBOX_ID"], text=True) == (
            f"{child.id}\n"
        )
        assert child.ports.ssh_server().host_key != key == served.ports.ssh_server().host_key
        assert child.run("ls /run/paddock/ssh").stdout.count(served.id) == 0
        with visit(child.ports.url(WEB)) as client:
            assert client.get("/").is_success
            assert client.get("/", headers=served.ports.url(WEB).headers).status_code == 403
