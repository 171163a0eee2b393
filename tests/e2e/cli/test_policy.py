"""The commands `policy` and `secret`, and the network options of `run` and `sandbox create`."""

import json
import os
import pty
import re
from collections.abc import Iterator
from pathlib import Path

import pytest

from harness import Cli, Fleet, Tenant, wait_until
from harness.cli import ROOT
from harness.world import World

POLICY = """\
rules:
  - deny: a.test
    methods: DELETE
  - allow: [A.Test., "*.bücher.test", db.test:5432]
  - allow: udp://203.0.113.7:123
  - {allow: pinned.test, protocol: tls}
"""


@pytest.fixture
def offline(tmp_path: Path) -> Cli:
    return Cli({"PADDOCK_STATE_DIR": str(tmp_path / "no-fleet")})


@pytest.fixture(scope="module")
def tenant(fleet: Fleet) -> Iterator[Tenant]:
    with fleet.temporary_tenant("admin") as created:
        yield created


@pytest.fixture(scope="module")
def box(tenant: Tenant) -> str:
    return tenant.cli("sandbox", "create", "--ephemeral", "--allow", "a.test").stdout.strip()


def curl(cli: Cli, box: str, *arguments: str) -> str:
    return cli("sandbox", "exec", box, "curl", "-sS", *arguments).stdout


@pytest.mark.parametrize(
    ("question", "allowed", "rule", "more"),
    [
        ("https://a.test/x?y", True, "rule 2", "inspect"),
        ("https://a.test/x --method delete", False, "rule 1", "--allow a.test/x"),
        ("http://www.BÜCHER.test.", True, "rule 2", "inspect"),
        ("tcp://db.test:5432", True, "rule 2", "relay"),
        ("ssh://db.test", False, "default", "- allow: db.test:22"),
        ("udp://203.0.113.7:123", True, "rule 3", "relay"),
        ("https://pinned.test", True, "rule 4", "check-name"),
        ("http://pinned.test", False, "rule 4", "only TLS"),
        ("a.test --address 10.0.0.1", False, "closed range", "set-grant"),
    ],
)
def test_a_verdict_is_explained_without_a_fleet(
    offline: Cli, tmp_path: Path, question: str, allowed: bool, rule: str, more: str
) -> None:
    file = tmp_path / "policy.yaml"
    file.write_text(POLICY, encoding="utf-8-sig", newline="\r\n")
    result = offline("policy", "check", file, *question.split(), check=False)
    assert result.returncode == (0 if allowed else 3)
    assert re.search(rf"^rule +{rule}$", result.stdout, re.M)
    verdict = offline.json("policy check", file, *question.split(), check=False)
    assert (verdict["allowed"], verdict["rule"], verdict["withFleet"]) == (allowed, rule, False)
    assert more in verdict["handling" if allowed else "detail"]


@pytest.mark.parametrize("page", ["policy", "network", "approvals", "secrets", "tools"])
def test_the_manuals_policies_are_valid(offline: Cli, page: str) -> None:
    manual = (ROOT / f"docs/{page}.md").read_text()
    examples = re.findall(r"```yaml\n(.*?)```", manual, re.S)
    assert examples
    for example in examples:
        normal = offline("policy", "check", "-", stdin=example).stdout
        assert offline("policy", "check", "-", stdin=normal).stdout == normal


def test_a_verdict_that_needs_a_fleet_is_not_guessed(offline: Cli) -> None:
    result = offline("policy", "check", "-", "a.test", stdin="include: packages", check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert "'packages', which only a fleet knows" in result.stderr


@pytest.mark.parametrize(
    ("line", "hint"),
    [
        ("policy check - tcp://a.test", "one port"),
        ("policy check - a.test --method GTE", "did you mean GET"),
        ("policy set abc", "--allow, --secret or --tool"),
        ("policy set-grant", "--clear"),
        ("policy delete-ceiling --kind installation --tenant x", "--kind operator"),
        ("secret create KEY", "--host"),
        ("secret create KEY --host https://a.test/", "as in 'a.test'"),
        ("secret create KEY made-up --host a.test", "stdin"),
        ("secret update KEY=made-up", "stdin"),
    ],
)
def test_a_mistake_is_explained(offline: Cli, line: str, hint: str) -> None:
    result = offline(*line.split(), check=False)
    assert result.returncode == 2
    assert hint in result.stderr
    assert "made-up" not in result.stderr


def test_a_bad_option_creates_no_sandbox(tenant: Tenant) -> None:
    for option, cause in [
        ("--allow=203.0.113.9/24", "203.0.113.0/24"),
        ("--policy=/no/such.yaml", "/no/such.yaml"),
        ("--secret=MISSING", "MISSING"),
    ]:
        assert cause in tenant.cli.fails("sandbox", "create", "-l", "test=bad", option)
    assert tenant.cli.json("sandbox list", "-l", "test=bad") == {"sandboxes": []}


def test_a_refusal_names_the_option_that_lifts_it(tenant: Tenant, box: str, tmp_path: Path) -> None:
    cli = tenant.cli
    cli("policy", "set", box, "--allow", "a.test")
    (option,) = re.findall(r"`(--allow \S+)`", curl(cli, box, "https://b.test:8443/"))
    cli("policy", "set", box, "--add", *option.split())
    assert curl(cli, box, "https://b.test:8443/", "https://a.test/") == "b.testa.test"

    shown = cli("policy", "show", box).stdout
    before = cli.json("policy show", box)
    file = tmp_path / "policy.yaml"
    file.write_text(shown + "secrest: []\n")
    line = len(shown.splitlines()) + 1
    assert f"{file}, line {line}: unknown key 'secrest'; did you mean 'secrets'?" in cli.fails(
        "policy", "set", box, file
    )
    assert cli.json("policy show", box) == before
    cli("policy", "set", box, "-", stdin=shown)
    assert cli.json("policy show", box) == before


def test_rule_sets_ceilings_and_grants_count_in_a_check(
    cli: Cli, tenant: Tenant, box: str, tmp_path: Path
) -> None:
    def rule_for(url: str) -> str:
        return str(tenant.cli.json("policy check", file, url, check=False)["rule"])

    rules = "description: Mocks\nrules:\n  - allow: [a.test, inside.test]\n"
    file = tmp_path / "policy.json"
    file.write_text(json.dumps({"include": ["cli-mocks"]}))
    assert "RULE_SET_NOT_FOUND" in tenant.cli.fails("policy", "check", "--json", file, "a.test")
    cli("policy", "set-rule-set", "cli-mocks", "-", stdin=rules)
    assert re.search("^cli-mocks +1 .* Mocks$", tenant.cli("policy", "list-rule-sets").stdout, re.M)
    assert tenant.cli("policy", "list-rule-sets", "cli-mocks").stdout == rules
    assert rule_for("a.test") == "cli-mocks/rule 1"

    grant = ("policy", "set-grant", "--tenant", tenant.name)
    cli(*grant, "--static-host", "inside.test=10.9.9.8", "--bandwidth", "50M")
    assert rule_for("inside.test") == "closed range"
    cli(*grant, "--add", "--open", "10.9.9.9:443", "--static-host", "Inside.test=10.9.9.9")
    assert rule_for("inside.test") == "cli-mocks/rule 1"
    assert rule_for("http://inside.test") == "closed range"

    over_tenant = ("--kind", "operator", "--tenant", tenant.name)
    cli("policy", "set-ceiling", "--allow", "a.test", *over_tenant)
    tenant.cli("policy", "set-ceiling", "-", stdin="default: allow\nrules: [{deny: a.test}]")
    assert rule_for("inside.test") == "operator ceiling: default"
    assert rule_for("a.test") == "tenant ceiling: rule 1"
    bounds = tenant.cli("policy", "show-tenant").stdout
    for part in ("operator ceiling", "- deny: a.test", "10.9.9.9:443", "50.0 MiB/s"):
        assert part in bounds
    tenant.cli("policy", "set", box, file)
    effective = tenant.cli("policy", "show", box, "--effective").stdout
    assert "cli-mocks/rule 1" in effective and effective.endswith(bounds)

    tenant.cli("policy", "delete-ceiling")
    cli("policy", "delete-ceiling", *over_tenant)
    cli(*grant, "--clear")
    assert cli("policy", "show-tenant", "--tenant", tenant.name).stdout.count("# No ") == 2
    assert "RULE_SET_IN_USE" in cli.fails("policy", "delete-rule-set", "--json", "cli-mocks")
    tenant.cli("policy", "set", box, "-", stdin="rules: []")
    assert cli.json("policy delete-rule-set", "cli-mocks") == {"deleted": ["cli-mocks"]}


def test_a_secret_is_used_rotated_and_never_shown(tenant: Tenant, world: World) -> None:
    first, second = world.new_token(), world.new_token()
    cli = tenant.cli.with_variables(MINE=first)
    binding = ("--host", "A.test", "--method", "get", "--path", "/private")
    outputs = [cli("secret", "create", "cli-key", *binding, "--from-env", "MINE")]
    box = cli("sandbox", "create", "--allow=https://a.test", "--secret=T=cli-key").stdout.strip()
    script = 'curl -sS --oauth2-bearer "$T" https://a.test/private'
    outputs.append(cli("sandbox", "exec", box, "sh", "-c", script))
    assert world.a.requests[-1].credentials == {first}

    outputs.append(cli("secret", "update", "cli-key", stdin=f"{second}\r\n"))

    def is_rotated() -> bool:
        outputs.append(cli("sandbox", "exec", box, "sh", "-c", script))
        return world.a.requests[-1].credentials == {second}

    wait_until(is_rotated, "the new value")
    cli("sandbox", "delete", box)
    cli("secret", "update", "cli-key", "--requests-per-minute", "600", "-l", "team=x")
    secret = cli.json("secret show", "cli-key")["secret"]
    assert (secret["version"], secret["labels"]) == (2, {"team": "x"})
    assert (secret["binding"]["paths"], secret["binding"]["requestsPerMinute"]) == (
        ["/private"],
        600,
    )
    assert secret in cli.json("secret list")["secrets"]
    assert "value" in cli.fails("secret", "update", "cli-key", "--host", "b.test")
    cli("secret", "update", "cli-key", "--replace-binding", "--host=b.test", "--from-env=MINE")
    outputs += [cli("secret", "list"), cli("secret", "show", "cli-key")]
    assert re.search(r"^hosts +b\.test\nmethods +all$", outputs[-1].stdout, re.M)
    for output in outputs:
        assert not re.search(f"{first}|{second}", output.stdout + output.stderr)
    assert cli.json("secret delete", "cli-key") == {"deleted": ["cli-key"]}
    assert "SECRET_NOT_FOUND" in cli.fails("secret", "show", "--json", "cli-key")


def test_aws_credentials_come_from_variables_or_a_file(tenant: Tenant, tmp_path: Path) -> None:
    cli = tenant.cli.with_variables(MY_ACCESS_KEY_ID="MADEUP", MY_SECRET_ACCESS_KEY="made/up")
    created = cli.json("secret create", "S3", "--aws", "--host=a.test", "--from-env=MY")["secret"]
    assert created["kind"] == "SECRET_KIND_AWS"
    file = tmp_path / "credentials"
    file.write_text("[default]\naws_access_key_id = MADEUP2\naws_secret_access_key = made/up2\n")
    assert cli.json("secret update", "S3", "--from-file", file)["secret"]["version"] == 2


def test_a_typed_value_is_not_echoed(tenant: Tenant) -> None:
    ours, theirs = pty.openpty()
    command = ("secret", "create", "TYPED", "--host", "a.test")
    with tenant.cli.start(*command, stdin=theirs, stderr=theirs, start_new_session=True) as process:
        screen = b""
        while b"(not shown): " not in screen:
            screen += os.read(ours, 1000)
        os.write(ours, b"made-up\n")
        assert process.wait(60) == 0
        while b"Created" not in screen:
            screen += os.read(ours, 1000)
    os.close(ours)
    os.close(theirs)
    assert b"made-up" not in screen


def test_the_log_is_followed_and_becomes_a_policy(tenant: Tenant) -> None:
    cli = tenant.cli
    box = cli("sandbox", "create", "--allow", "a.test").stdout.strip()
    odd = 'https://a.test/*"]'
    curl(cli, box, "--globoff", odd)
    with cli.start("policy", "logs", box, "--follow", "--json") as follower:
        try:
            assert follower.stdout
            entries = map(json.loads, follower.stdout)
            assert any(entry["host"] == "a.test" for entry in entries)
            curl(cli, box, "-d", "x", "http://b.test/late")
            assert any(entry["path"] == "/late" for entry in entries)
        finally:
            follower.terminate()

    denied = cli("policy", "logs", box, "--denied").stdout
    assert re.search(r"denied +http +b\.test:80 +POST /late +403 .*\n +no rule allows", denied)
    assert "a.test" not in denied
    assert re.search(
        rf"{box} +allowed +http +a\.test:443", cli("policy", "logs", "--since=1h").stdout
    )

    assert "b.test" not in cli("policy", "suggest", box, "--allowed-only").stdout
    cli("policy", "set", box, "-", stdin=cli("policy", "suggest", box).stdout)
    assert curl(cli, box, "-d", "x", "http://b.test/late").strip() == "b.test"
    assert curl(cli, box, "--globoff", odd).strip() == "a.test"
    assert "no rule allows GET /other" in curl(cli, box, "https://a.test/other")
    cli("sandbox", "delete", box)
    assert "SANDBOX_NOT_FOUND" in cli.fails("policy", "suggest", "--json", "a" * 20)
