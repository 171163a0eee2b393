"""Snapshots in a bucket."""

import json
import subprocess
from pathlib import Path

import pytest

from harness import BIN_DIR, Fleet
from harness.packs import stored_files
from harness.s3 import KEY_ID, S3Server

pytestmark = pytest.mark.tool("seaweedfs")

STORAGE_SUITE = BIN_DIR.parent / "unit/blob_test_storage"


def run_storage_suite(settings: dict[str, str]) -> tuple[int, str]:
    if not STORAGE_SUITE.exists():
        pytest.skip(f"{STORAGE_SUITE} is built only with PADDOCK_TESTS")
    flags = [f"--storage-s3-{key.replace('_', '-')}={value}" for key, value in settings.items()]
    result = subprocess.run([STORAGE_SUITE, *flags], capture_output=True, text=True, timeout=300)
    return result.returncode, result.stdout + result.stderr


def test_a_bucket_passes_the_same_suite_as_a_folder(s3: S3Server) -> None:
    code, output = run_storage_suite(s3.settings)
    assert code == 0, output
    assert b"/ours/pack</Key>" in s3.request("?list-type=2").body


@pytest.mark.full
def test_a_wrong_secret_and_an_unknown_certificate_are_named(s3: S3Server, tmp_path: Path) -> None:
    wrong = tmp_path / "credentials"
    wrong.write_text(f"aws_access_key_id={KEY_ID}\naws_secret_access_key=wrong\n")
    _, output = run_storage_suite({**s3.settings, "credentials_file": str(wrong)})
    assert "403 SignatureDoesNotMatch" in output
    _, output = run_storage_suite({**s3.settings, "ca_file": ""})
    assert "certificate is not trusted" in output


@pytest.mark.full
def test_a_sandbox_pauses_to_a_bucket_and_resumes_from_it(s3: S3Server) -> None:
    with Fleet("--pool-size=0") as fleet:
        storage = {"folder": "", "s3": {**s3.settings, "prefix": "fleet"}}
        fleet.configure("snapshot-store", json.dumps({"storage": storage}))
        cli = fleet.up().cli
        sandbox = cli("sandbox", "create", "--ephemeral").stdout.strip()
        cli("sandbox", "exec", sandbox, "--", "sh", "-c", "echo in memory >/dev/shm/note")
        cli("sandbox", "pause", sandbox)
        pack = fleet.sql("SELECT key FROM packs WHERE tenant <> '' LIMIT 1", "store").strip()
        assert s3.request(f"/fleet/{pack}").body.startswith(b"PDB")
        assert not stored_files(fleet)

        cli("snapshot", "collect")
        cli("host", "clear-cache", "host-1")
        cli("sandbox", "resume", sandbox)
        assert cli("sandbox", "exec", sandbox, "--", "cat", "/dev/shm/note").stdout == "in memory\n"

        cli("sandbox", "delete", "--purge", sandbox)
        assert s3.request(f"/fleet/{pack}").status == 404
