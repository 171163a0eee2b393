"""Exports, and what verifying them finds. tests/unit/governor tries every part of every line."""

import hashlib
import json
import secrets
from pathlib import Path

import jwt
import pytest

from harness import Cli, Fleet, wait_until
from harness.audit import recorded, verified_export
from harness.guest import Guest
from harness.rpc import Rpc
from paddock import Client


@pytest.fixture(scope="module")
def keys(guest: Guest, tmp_path_factory: pytest.TempPathFactory) -> Path:
    path = tmp_path_factory.mktemp("audit") / "audit.pem"
    path.write_text(guest.tenant.cli("audit", "keys").stdout)
    return path


def hash_of(*parts: object) -> str:
    return hashlib.sha256("\n".join(map(str, parts)).encode()).hexdigest()


def test_the_manuals_description_is_enough_to_verify_an_export(
    guest: Guest, keys: Path, tmp_path: Path
) -> None:
    guest.sandbox.run(["true", 'é😀\x1b\x7f "\\/'])
    guest.client.audit.export(tmp_path / "log")
    heading, *lines = map(json.loads, (tmp_path / "log").read_bytes().splitlines())
    position, previous = 0, hash_of(heading["format"], guest.tenant.id)
    for line in lines:
        if len(line) == 1:
            ((name, token),) = line.items()
            claims = jwt.decode(
                token, keys.read_text(), ["ES256"], audience=f"paddock-audit/1/{name}"
            )
            assert (claims["position"], claims["hash"]) == (str(position), previous)
            continue
        if "event" in line:
            event = json.dumps(
                line["event"], sort_keys=True, separators=(",", ":"), ensure_ascii=False
            )
            assert line["digest"] == hash_of(line["salt"], event)
        position += 1
        link = (line[name] for name in ("arriveTime", "kind", "sandboxId", "digest"))
        previous = hash_of(previous, position, *link)
    assert "seal" in lines[-1] and position > 2


def test_a_changed_export_fails_offline(guest: Guest, keys: Path, tmp_path: Path) -> None:
    guest.sandbox.run(["true", "original"])
    lines = guest.tenant.cli("audit", "export").stdout.removesuffix("\n").split("\n")
    at = next(i for i, line in enumerate(lines) if "original" in line)
    offline, path = Cli().under("unshare", "--net"), tmp_path / "log"

    path.write_bytes(b"\xef\xbb\xbf" + "\r\n".join([*lines, "", ""]).encode())
    assert guest.tenant.id in offline("audit", "verify", path, "--keys", keys).stdout
    edited = lines[at].replace("original", "innocent")
    for changed, finding in [
        ([*lines[:at], edited, *lines[at + 1 :]], f"line {at + 1}: the event of record"),
        ([*lines[:at], *lines[at + 1 :]], "removed"),
        ([*lines[: at - 1], lines[at], lines[at - 1], *lines[at + 1 :]], "reordered"),
        (lines[:at], "cut short"),
        ([*lines[:at], lines[-1]], "'seal' belongs after"),
        ([], "empty"),
    ]:
        path.write_text("\n".join(changed))
        assert finding in offline.fails("audit", "verify", path, "--keys", keys)


def test_a_purged_record_is_gone_from_the_database_and_the_log_verifies(
    guest: Guest, fleet: Fleet, tmp_path: Path
) -> None:
    cli, word = guest.tenant.cli, secrets.token_hex(8)
    guest.sandbox.run(["true", word])
    leak = recorded(guest.client, {"argv": ("true", word)})
    before = verified_export(cli, tmp_path / "before")
    assert cli.json("audit purge", "--event", str(leak.position))["purgedCount"] == "1"
    for slow in guest.client.audit.list(outcome="begun"):
        if word in slow.argv:
            before["purged"] += guest.client.audit.purge(position=slow.position)
    assert word not in fleet.database("pg_dump", "--table=audit_*", name="governor")
    assert "(purged)" in cli("audit", "list", "--event", str(leak.position)).stdout
    purge = recorded(guest.client, {"details": {"position": str(leak.position)}}, action="purged")
    assert (purge.kind, purge.chain) == ("log", leak.chain)
    assert "cannot be purged" in cli.fails("audit", "purge", "--event", str(purge.position))

    assert verified_export(cli, tmp_path / "whole")["purged"] == before["purged"] + 1
    cli("audit", "export", tmp_path / "rest", "--after", str(before["last"]))
    for later in ("whole", "rest"):
        cli("audit", "verify", tmp_path / later, "--checkpoint", tmp_path / "before")
    (tmp_path / "kept").write_text(cli("audit", "checkpoint").stdout)
    older = ("audit", "verify", tmp_path / "before", "--checkpoint", tmp_path / "kept")
    assert "the log had reached" in cli.fails(*older)


@pytest.mark.full
def test_a_long_log_exports_in_pages_and_goes_with_its_tenant(fleet: Fleet, tmp_path: Path) -> None:
    tenant = fleet.new_tenant("admin")
    rule = {"action": "ACTION_ALLOW", "hosts": [f"{'x' * 50}{i}.test" for i in range(70)]}
    rpc = Rpc(fleet.url, tenant.api_key)
    for _ in range(80):
        rpc("SetCeiling", ceiling={"kind": "CEILING_KIND_TENANT", "policy": {"rules": [rule] * 9}})
    assert rpc("ExportAuditLog").next_page_token
    with Client(fleet.url, tenant.api_key) as client:
        count = len(list(client.audit.list()))
    assert verified_export(tenant.cli, tmp_path / "log")["records"] == count >= 80

    own = f"audit_records WHERE tenant_id = '{tenant.id}'"
    fleet.sql(f"DELETE FROM {own} AND position = {count}", "governor")
    tenant.cli("audit", "export", tmp_path / "log")
    assert "were removed" in tenant.cli.fails("audit", "verify", tmp_path / "log")
    fleet.cli("tenant", "delete", tenant.name)
    wait_until(lambda: fleet.sql(f"SELECT count(*) FROM {own}", "governor") == "0", "the erasure")
