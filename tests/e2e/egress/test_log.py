"""The egress log, and the commands that read it."""

from collections import Counter
from pathlib import Path

from harness import wait_until
from harness.guest import Guest
from harness.world import World
from paddock import Sandbox


def test_an_entry_says_who_went_where_by_which_rule(guest: Guest, world: World) -> None:
    token = guest.new_secret("a.test", query_parameters="key")
    guest.allow("b.test", "a.test", using=token)
    guest.request(f"https://a.test/bytes?size=5000&key={token.placeholder}", "PUT", body="x" * 3000)
    entry = guest.logged(host="a.test", verdict="allowed")
    assert (entry.sandbox_id, entry.protocol, entry.count) == (guest.sandbox.id, "http", 1)
    assert (entry.address, entry.port, entry.rule) == (world.a.address, 443, "rule 2")
    assert (entry.method, entry.path, entry.status) == ("PUT", "/bytes", 200)
    assert entry.secrets == (token.name,)
    assert 3000 <= entry.sent_bytes < 4000 and 5000 <= entry.received_bytes < 6000


def test_every_request_is_counted_and_can_be_paged_and_followed(guest: Guest) -> None:
    log = guest.client.egress_log
    guest.allow("http://a.test/open")
    with guest.open("http://a.test") as connection:
        for path in ["/open/often"] * 20 + ["/open/once", "/shut"]:
            connection.request(path)

    def counts() -> Counter[str]:
        return Counter(each.path for each in guest.log() for _ in range(each.count))

    wait_until(lambda: counts().total() >= 22, "the entries")
    assert counts() == {"/open/often": 20, "/open/once": 1, "/shut": 1}
    entries = guest.log()
    since = min(each.time for each in entries)
    assert list(log.list(since=since, page_size=1)) == entries
    assert list(log.list(since=since, newest_first=True)) == entries[::-1]
    assert [each.path for each in log.list(since=since, verdict="denied")] == ["/shut"]
    with log.follow(since=since) as followed:
        assert [next(followed) for _ in entries] == entries
        guest.request("http://a.test/open/later")
        assert next(followed).path == "/open/later"


def test_the_cli_runs_with_a_secret_and_drafts_a_policy_from_the_log(
    guest: Guest, world: World, tmp_path: Path
) -> None:
    cli, value = guest.tenant.cli, world.new_token()
    cli("secret", "create", "CLI_TOKEN", "--host", "a.test", stdin=f"{value}\n")
    script = 'curl -s --oauth2-bearer "$CLI_TOKEN" https://a.test/private --next -s http://b.test/'
    output = cli("run", "--allow", "a.test", "--secret", "CLI_TOKEN", "sh", "-c", script).stdout
    assert output.startswith("a.test") and "--allow b.test" in output
    assert world.a.requests[0].credentials == {value}

    def denial() -> str | None:
        entries = guest.client.egress_log.list(newest_first=True)
        ours = (each for each in entries if each.sandbox_id != guest.sandbox.id)
        return next((e.sandbox_id for e in ours if (e.host, e.port) == ("b.test", 80)), None)

    deleted = wait_until(denial, "the denial")
    used = {each.secrets for each in Sandbox(deleted, client=guest.client).egress_log()}
    assert ("CLI_TOKEN",) in used
    draft = tmp_path / "policy.yaml"
    draft.write_text(cli("policy", "suggest", deleted).stdout)
    cli("policy", "check", draft, "https://a.test/private")
    assert cli("policy", "check", draft, "https://x.a.test/", check=False).returncode != 0
    cli("policy", "set", guest.sandbox.id, draft)
    assert guest.request("https://a.test/private").status == 401

    draft.write_text("rules:\n  - allow: b.test\n    ports: many\n")
    assert f"{draft}, line 3" in cli.fails("policy", "set", guest.sandbox.id, draft)
    assert guest.request("https://a.test/private").status == 401
