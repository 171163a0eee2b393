"""`paddock credentials` and `paddock restart`, as far as they need no running service."""

import subprocess
from pathlib import Path

from harness import Cli, Fleet


def contents(folder: Path) -> dict[str, bytes]:
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def test_another_run_renews_certificates_and_keeps_every_key(tmp_path: Path) -> None:
    first, second = tmp_path / "first", tmp_path / "second"
    Cli()("credentials", first)
    Cli()("credentials", second)
    made = contents(first)
    assert not set(made.values()) & set(contents(second).values())

    governor = first / "services/governor"
    authority = first / "secrets/authority.pem"
    issue = ["openssl", "req", "-new", "-subj=/CN=governor.paddock.internal", "-days=30"]
    keys = [f"-CA={authority}", f"-key={governor}/tls.key", f"-out={governor}/tls.crt"]
    subprocess.run([*issue, *keys], check=True)
    (first / "services/credential-broker/master.key").unlink()
    Cli()("credentials", first)
    renewed = contents(first)
    assert {name for name in made if made[name] != renewed.get(name)} == {
        "services/governor/tls.crt",
        "services/governor/tls.key",
        "services/credential-broker/master.key",
    }
    assert "services/credential-broker/master.key" not in renewed

    authority.unlink()
    assert "where the credentials were made" in Cli().fails("credentials", first)
    assert not authority.exists()


def test_restored_credentials_go_back_to_their_services(tmp_path: Path) -> None:
    def rights() -> dict[Path, tuple[int, int]]:
        return {path: (path.stat().st_mode, path.stat().st_gid) for path in folder.rglob("*")}

    folder = tmp_path / "credentials"
    Cli()("credentials", folder)
    made = rights()
    subprocess.run(["chown", "--recursive", "root:root", folder], check=True)
    (folder / "secrets").chmod(0o755)
    folder.chmod(0o700)
    assert rights() != made
    Cli()("credentials", folder)
    assert rights() == made
    assert folder.stat().st_mode & 0o777 == 0o711


def test_restart_stops_nothing_after_a_mistake(fleet: Fleet, tmp_path: Path) -> None:
    scheduler = fleet.pid("scheduler")
    assert "no service 'shedular'" in fleet.cli.fails("restart", "scheduler", "shedular")
    assert fleet.pid("scheduler") == scheduler
    assert "there is no fleet" in Cli().fails("restart", "--state-dir", tmp_path)
    assert "keeps its own keys" in Cli().fails("credentials", fleet.state_dir)
