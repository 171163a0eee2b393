"""Help, mistakes, and the commands that manage sandboxes, tenants and keys."""

import itertools
import json
import re
import shlex
import urllib.request
from pathlib import Path

import pytest

from harness import Cli, Fleet, Tenant
from harness.cli import ROOT

CLI_PAGES = ("cli", "commands", "local-fleet", "benchmarks")
ESCAPES = "\x1b]0;title\x07\x1b[2J\x9b1m\nforged line"


def test_every_command_has_help_with_an_example_that_parses() -> None:
    cli = Cli()
    commands = cli.commands()
    assert {"up", "run", "sandbox cp", "key revoke", "bench"} <= set(commands)
    manual = "".join((ROOT / f"docs/{page}.md").read_text() for page in CLI_PAGES)
    for command in commands:
        text = cli(*command.split(), "--help").stdout
        assert f"Usage: paddock {command}" in text
        assert "--json" in text
        example = text.split("Example:")[1].split(f"paddock {command}")[1]
        words = shlex.split(example.strip().removesuffix(')"'))
        words = list(itertools.takewhile(lambda word: not word.startswith("$("), words))
        assert cli(*command.split(), "--help", *words).stdout == text
        for name in (f"paddock {command}", *re.findall(r"^ +(?:-\w, )?(--[a-z-]+)", text, re.M)):
            assert name in manual, f"docs/commands.md lacks {name}, of {command}"


@pytest.mark.parametrize(
    ("line", "hint"),
    [
        ("stauts", "did you mean 'status'?"),
        ("sandbox lsit", "did you mean 'list'?"),
        ("exec abc ls", "did you mean 'sandbox exec'?"),
        ("up --host 2", "did you mean '--hosts'?"),
        ("up --hosts 17", "at most 16"),
        ("up --runtime docker", "auto, firecracker, qemu"),
        ("up --port 70000", "at most 65535"),
        ("run", "needs [--] COMMAND"),
        ("run --vcpus 0 true", "--vcpus: it must be at least 1"),
        ("sandbox create --memory lots", "--memory"),
        ("sandbox cp a b", "SANDBOX:PATH"),
        ("sandbox rollback abc", "--snapshot, --at or --before"),
        ("sandbox rollback abc --at yesterday", "'20 minutes ago'"),
        ("sandbox fork abc --at now --snapshot s", "only one of"),
        ("sandbox fork abc --count 101", "at most 100"),
        ("budget update abc sent=100", "no size with a unit"),
        ("sandbox effects abc", "say since when"),
        ("tenant update", "--purge-on-delete"),
        ("quota update acme", "name a limit"),
        ("quota update acme --storage lots", "--storage"),
        ("tenant usage --since soon", "is not a time"),
        ("bench speed", "no suite 'speed'"),
    ],
)
def test_a_mistake_is_explained(line: str, hint: str) -> None:
    result = Cli()(*line.split(), check=False)
    assert result.returncode == 2
    assert hint in result.stderr
    assert not result.stdout


def test_without_a_fleet_the_way_to_one_is_named(tmp_path: Path) -> None:
    cli = Cli({"PADDOCK_STATE_DIR": str(tmp_path)})
    for command in ("status", "env", "sandbox list", "run true"):
        assert "sudo paddock up" in cli.fails(*command.split())
    assert cli.json("down")["exists"] is False
    assert not list(tmp_path.iterdir())


def test_the_local_key_is_not_used_for_a_url_from_the_environment(fleet: Fleet) -> None:
    remote = fleet.cli.with_variables(PADDOCK_URL=fleet.url)
    assert "set PADDOCK_API_KEY" in remote.fails("sandbox", "list")
    remote.with_variables(PADDOCK_API_KEY=f"{fleet.api_key}\r\n")("sandbox", "list")
    wrong = remote.with_variables(PADDOCK_API_KEY="e2b_" + "0" * 40)
    assert (
        json.loads(wrong.fails("sandbox", "list", "--json"))["error"]["code"] == "unauthenticated"
    )


def test_a_sandbox_is_created_found_and_deleted(cli: Cli, other_tenant: Tenant) -> None:
    created = cli.json("sandbox create", "-l", "test=usage", "-e", "A=b c", "--timeout", "1h")
    sandbox = created["sandbox"]
    assert sandbox["expireTime"] > sandbox["createTime"]
    assert cli.json("sandbox show", sandbox["id"])["sandbox"] == sandbox
    assert cli.json("sandbox list", "-l", "test=usage")["sandboxes"] == [sandbox]
    assert cli("sandbox", "list", "-q", "-l", "test=usage").stdout == sandbox["id"] + "\n"
    assert cli("sandbox", "list", "-q", "-l", "test=usage", "--state", "failed").stdout == ""
    assert re.search(rf"^{sandbox['id']} +running +base", cli("sandbox", "list").stdout, re.M)
    assert sandbox["runtime"] in cli("sandbox", "show", sandbox["id"]).stdout
    assert cli("sandbox", "exec", sandbox["id"], "printenv", "A").stdout == "b c\n"
    refusal = json.loads(other_tenant.cli.fails("sandbox", "show", "--json", sandbox["id"]))
    assert refusal["error"]["reason"] == "SANDBOX_NOT_FOUND"

    result = cli("sandbox", "delete", "--json", "a" * 20, sandbox["id"], check=False)
    assert (result.returncode, json.loads(result.stdout)) == (1, {"deleted": [sandbox["id"]]})
    assert cli.json("sandbox list", "-l", "test=usage") == {"sandboxes": []}


@pytest.mark.parametrize(
    ("option", "cause"), [("--template=nope", "nope"), ("--memory=100T", "memory")]
)
def test_an_impossible_sandbox_leaves_nothing(cli: Cli, option: str, cause: str) -> None:
    result = cli("run", option, "-l", "test=impossible", "true", check=False)
    assert result.returncode == 125
    assert cause in result.stderr
    assert cli.json("sandbox list", "-l", "test=impossible") == {"sandboxes": []}


def test_tenants_and_keys(cli: Cli) -> None:
    tenant = cli.json("tenant create", "usage")["tenant"]
    assert tenant in cli.json("tenant list")["tenants"]
    assert re.search(rf"^usage +{tenant['id']}", cli("tenant", "list").stdout, re.M)

    secret = cli("key", "create", "--tenant=usage", "--role=read-only", "--name=ci").stdout.strip()
    reader = cli.with_variables(PADDOCK_API_KEY=secret)
    assert reader.json("sandbox list") == {"sandboxes": []}
    assert "permission_denied" in reader.fails("sandbox", "create", "--json")
    (key,) = cli.json("key list", "--tenant=usage")["keys"]
    table = cli("key", "list", "--tenant=usage").stdout
    assert re.search(rf"^{key['id']} +read-only .* ci$", table, re.M)
    assert secret not in table

    assert cli.json("key revoke", key["id"]) == {"tenantId": tenant["id"]}
    assert cli.json("key list", "--tenant=usage") == {"keys": []}
    assert cli.json("tenant delete", "usage") == {}
    assert tenant not in cli.json("tenant list")["tenants"]


def test_a_list_has_all_its_pages(fleet: Fleet) -> None:
    tenant = fleet.new_tenant()
    for _ in range(100):
        request = urllib.request.Request(
            f"{fleet.url}/paddock.v1.TenantService/CreateKey",
            json.dumps({"tenant": tenant.name}).encode(),
            {"Authorization": f"Bearer {fleet.api_key}", "Content-Type": "application/json"},
        )
        urllib.request.urlopen(request).close()
    keys = fleet.cli.json("key list", "--tenant", tenant.name)["keys"]
    assert len({key["id"] for key in keys}) == len(keys) == 101


def test_text_from_others_cannot_drive_the_terminal(cli: Cli) -> None:
    sandbox = cli("sandbox", "create", "-l", f"hostile={ESCAPES}").stdout.strip()
    outputs = [
        cli("sandbox", "list").stdout,
        cli("sandbox", "show", sandbox).stdout,
        cli("sandbox", "list", "--json").stdout,
        cli.fails("sandbox", "exec", sandbox, ESCAPES),
        cli.fails(ESCAPES),
    ]
    assert cli.json("sandbox show", sandbox)["sandbox"]["labels"] == {"hostile": ESCAPES}
    cli("sandbox", "delete", sandbox)
    for output in outputs:
        assert "forged line" in output
        assert not re.search("[\x1b\x07\x9b]|^forged", output, re.M)
