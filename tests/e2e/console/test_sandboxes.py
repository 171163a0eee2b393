"""The console on a real sandbox, which these tests share."""

import base64
import re
from collections.abc import Iterator
from pathlib import Path

import pytest
from egress.asking import ASK_POSTS, posts
from playwright.sync_api import Locator, Page, expect

from console.browsing import (
    HTML,
    complete,
    expect_text_only,
    expect_to_fit,
    follow,
    press,
    row,
    sign_in,
    title,
)
from harness import Fleet, Tenant, wait_until
from harness.guest import Guest
from harness.world import World
from paddock import Client, Sandbox

ONE_PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="  # noqa: E501


@pytest.fixture(scope="module")
def guest(fleet: Fleet, world: World) -> Iterator[Guest]:
    with Guest(fleet, world) as made:
        yield made


def open_tab(page: Page, guest: Guest, tab: str) -> None:
    sign_in(page, guest.tenant.api_key, f"sandboxes/{guest.sandbox.id}/{tab}")


def screen(page: Page) -> Locator:
    return page.frame_locator("iframe").locator(".xterm-rows")


def enter(page: Page, line: str) -> None:
    page.keyboard.type(f"{line}\n")


def await_prompt(page: Page) -> None:
    expect(screen(page)).to_contain_text(re.compile(r"\$\s*$"))


def entry(page: Page, text: str) -> Locator:
    return page.get_by_role("list", name="Timeline").get_by_role("listitem").filter(has_text=text)


def test_the_terminal(page: Page, guest: Guest) -> None:
    guest.sandbox.files.write("page.html", HTML)
    open_tab(page, guest, "terminal")
    await_prompt(page)
    enter(page, "kept=$((6 * 7)); cat page.html; echo; echo is-$kept-é")
    expect(screen(page)).to_contain_text("is-42-é")
    expect_text_only(screen(page))

    page.reload()
    expect(screen(page)).to_contain_text("is-42-é")
    enter(page, "echo still-$kept; exit 3")
    expect(screen(page)).to_contain_text("still-42")
    expect(page.get_by_role("main")).to_contain_text("exited with 3")


def test_a_held_request_is_approved(page: Page, guest: Guest, world: World) -> None:
    guest.reset()
    guest.allow(ASK_POSTS)
    sign_in(page, guest.tenant.api_key, "approvals")
    connection = guest.open("https://a.test")
    connection.ask("/pay?to=1", "POST", {"X-Note": HTML}, f"{HTML}\u202e\u200b\x1b[2J")

    follow(page.get_by_role("region", name="Waiting"), "POST https://a.test/pay?to=1")
    expect_text_only(page.get_by_role("region", name="Headers as sent"))
    body = page.get_by_role("region", name="Body as sent")
    expect(body).to_have_text(HTML + r"\u{202e}\u{200b}\x1b[2J")
    expect_to_fit(page)
    page.get_by_label("Comment").fill("fine")
    assert not posts(world)

    press(page, "Approve")
    expect(title(page)).to_have_text("Request sent")
    assert connection.answer().status == 200 and len(posts(world)) == 1
    expect(page.get_by_role("button", name="Approve")).to_be_hidden()

    follow(page, guest.sandbox.id)
    expect(entry(page, "POST a.test/pay")).to_contain_text("allowed")


def test_a_fork_from_the_timeline(page: Page, guest: Guest) -> None:
    sandbox = guest.sandbox
    sandbox.files.write("moment", "before")
    open_tab(page, guest, "timeline")
    press(page, "Snapshot")
    complete(page, "Take snapshot", {"Name": "marked"})
    sandbox.run(f"echo after >moment # {HTML}")
    expect(entry(page, "echo after")).to_contain_text("<img src=x onerror=alert(1)><b id=planted>")
    expect(entry(page, "echo after")).to_contain_text("exit 0")
    expect_to_fit(page)

    press(entry(page, "“marked”"), "Fork")
    child = entry(page, "“marked”").get_by_role("link").inner_text()
    tree = page.get_by_role("region", name="Fork tree")
    follow(tree, child)
    expect(title(page)).to_have_text(f"{child} running")
    assert Sandbox(child, client=guest.client).files.read_text("moment") == "before"
    expect(tree.get_by_role("link")).to_have_text([sandbox.id])

    press(page, "Delete")
    complete(page, "Delete")
    expect(row(page, sandbox.id)).to_be_visible()
    expect(row(page, child)).to_have_count(0)


def test_the_list_is_live(page: Page, tenant: Tenant, admin: Client) -> None:
    # With its timer stopped, only an event can make the list change.
    page.add_init_script(
        "{ const set = setTimeout; setTimeout = (f, ms) => set(f, ms < 5000 ? ms : 1e9) }"
    )
    sign_in(page, tenant.api_key)
    expect(page.get_by_role("main")).to_contain_text("no sandboxes yet")
    with Sandbox.create(labels={"note": HTML, "team": "red"}, client=admin) as sandbox:
        expect(row(page, sandbox.id)).to_contain_text("running")
        expect_text_only(row(page, sandbox.id))
        expect_to_fit(page)
        for text, count in (
            ("team=blue", 0),
            ("Running team=red", 1),
            ("paused", 0),
            ("PLANTED", 1),
        ):
            page.get_by_label("Filter").fill(text)
            expect(row(page, sandbox.id)).to_have_count(count)
    expect(row(page, sandbox.id)).to_have_count(0)


@pytest.mark.full
def test_the_terminal_under_strain(page: Page, guest: Guest) -> None:
    open_tab(page, guest, "terminal")
    await_prompt(page)
    enter(page, "while sleep 0.2; do echo $(stty size)-$(tput cols); done")
    sized = re.compile(r"\d+ (\d+)-\1")
    expect(screen(page)).to_contain_text(sized)
    page.set_viewport_size({"width": 375, "height": 800})
    expect(screen(page)).to_contain_text(re.compile(r"\d+ ([34]\d)-\1"))
    page.set_viewport_size({"width": 1280, "height": 800})
    page.keyboard.press("Control+c")
    await_prompt(page)

    enter(page, "clear; seq 100000; echo done-$((1 + 1))")
    expect(screen(page)).to_contain_text(re.compile(r"99999\s*100000\s*done-2"))

    # The terminal's answer to a question is typed once, and not again when that is replayed.
    enter(page, r"clear; printf '\e[6n'; read -rsd R; echo asked-$((1 + 2))")
    expect(screen(page)).to_contain_text("asked-3")
    page.reload()
    expect(screen(page)).to_contain_text("asked-3")
    enter(page, "echo then-$((2 + 2))")
    expect(screen(page)).to_contain_text("then-4")
    expect(screen(page)).not_to_contain_text("not found")

    page.keyboard.press("Control+.")
    expect(page.get_by_role("button", name="New shell")).to_be_focused()
    page.keyboard.press("Enter")
    expect(screen(page)).not_to_contain_text("then-4")
    await_prompt(page)
    enter(page, "echo new-$((2 + 3)); exit")
    expect(screen(page)).to_contain_text("new-5")
    running = guest.sandbox.processes
    wait_until(lambda: {each.tag for each in running()} <= {"probe", ""}, "both shells' end")


@pytest.mark.full
def test_files(page: Page, guest: Guest, tmp_path: Path) -> None:
    files = guest.sandbox.files
    files.write("shown/<i>.html", HTML)
    files.write("shown/dot.png", base64.b64decode(ONE_PIXEL))
    guest.sandbox.run(r"echo not Unicode >shown/$(printf 'caf\351'); mkfifo shown/pipe")
    open_tab(page, guest, "files")
    follow(page, "shown/")
    follow(page, "<i>.html")
    expect_text_only(page.get_by_role("region", name="Contents"))
    for name, shown in (("caf\ufffd", "not Unicode"), ("pipe", "not a regular file")):
        page.go_back()
        follow(page, name)
        expect(page.get_by_role("navigation", name="Path")).to_contain_text(name)
        expect(page.get_by_role("main")).to_contain_text(shown)
    page.go_back()
    follow(page, "dot.png")
    expect(page.get_by_role("img", name="dot.png")).to_have_attribute("width", "1")

    page.go_back()
    data = bytes(range(256)) * 3000
    (tmp_path / "süß.bin").write_bytes(data)
    press(page, "Upload")
    page.get_by_role("dialog").get_by_label("Files").set_input_files(tmp_path / "süß.bin")
    complete(page, "Upload")
    assert files.read_bytes("shown/süß.bin") == data
    with page.expect_download() as saved:
        press(row(page, "süß.bin"), "Download")
    assert saved.value.path().read_bytes() == data
    expect_to_fit(page)

    press(row(page, "süß.bin"), "Remove")
    complete(page, "Remove")
    assert not files.exists("shown/süß.bin")


@pytest.mark.full
def test_a_denial_a_policy_and_plots(page: Page, guest: Guest, world: World) -> None:
    guest.reset()
    open_tab(page, guest, "network")
    press(page, "Add rule")
    page.get_by_role("dialog").get_by_label("Action").select_option("Ask a person")
    complete(page, "Save", {"Hosts": "a.test"})
    connection = guest.open("https://a.test")
    connection.ask("/denied", "POST", body="x" * 300_000)
    page.keyboard.type("ga")
    follow(page, "POST https://a.test/denied")
    expect(page.get_by_role("main")).to_contain_text("Only the first 256 KiB of 293 KiB")
    page.get_by_label("Comment").fill("not today")
    press(page, "Deny")
    assert "not today" in connection.answer().text and not posts(world)

    follow(page, guest.sandbox.id)
    follow(page, "Metrics")
    expect(page.get_by_role("img", name=re.compile(r"Memory: \d+ MiB"))).to_be_visible()
    expect(page.get_by_role("img", name=re.compile(r"CPU: \d+%"))).to_be_visible()
    expect_to_fit(page)


@pytest.mark.full
def test_the_timeline_sums_up_what_passed_to_stdin_and_ports(page: Page, guest: Guest) -> None:
    listen = "import socket; s = socket.create_server(('', 8124)); print(flush=True); "
    answer = "input(); c, _ = s.accept(); c.recv(1); c.sendall(b'pong')"
    with guest.sandbox.start(["python3", "-c", listen + answer], open_stdin=True) as process:
        next(process.output())
        process.write("seven!\n")
        with guest.sandbox.ports.connect(8124) as connection:
            connection.sendall(b"?")
            assert b"".join(connection) == b"pong"
    open_tab(page, guest, "timeline")
    expect(entry(page, f"Input to process {process.pid}").first).to_contain_text("7 B in")
    expect(entry(page, "Traffic to port 8124").first).to_contain_text("4 B out")
    expect_to_fit(page)


@pytest.mark.full
def test_a_port_has_another_origin(page: Page, fleet: Fleet, guest: Guest) -> None:
    script = (
        "<body><script>document.write(`opener ${opener}, ${sessionStorage.length} kept`)</script>"
    )
    guest.sandbox.files.write("site/index.html", script)
    guest.sandbox.run("python3 -m http.server -d site 8123 >/dev/null 2>&1 &")
    wait_until(lambda: guest.sandbox.run("curl -s localhost:8123 || true").stdout, "the server")
    open_tab(page, guest, "details")
    press(page, "Open a port")
    page.get_by_role("spinbutton").fill("8123")
    page.keyboard.press("Enter")
    with page.context.expect_page() as opened:
        page.get_by_role("dialog").get_by_role("link").click()
    expect(opened.value.locator("body")).to_contain_text("opener null, 0 kept")
    assert opened.value.evaluate("location.hostname").startswith(f"8123-{guest.sandbox.id}.")


@pytest.mark.full
def test_a_sandboxes_whole_life(page: Page, fleet: Fleet, tenant: Tenant, admin: Client) -> None:
    sign_in(page, tenant.api_key)
    press(page, "New sandbox")
    complete(page, "Create", {"Labels": "made = here\r\n\r\n", "Hosts that it may reach": "a.test"})
    expect(title(page)).to_contain_text("running")
    sandbox = Sandbox(title(page).inner_text().split()[0], client=admin)
    assert sandbox.info().labels == {"made": "here"}

    sandbox.files.write("moment", "before")
    sandbox.snapshot()
    sandbox.run("echo after >moment")
    press(entry(page, "echo after"), "Roll back")
    expect(page.get_by_role("dialog")).to_contain_text("saved first")
    complete(page, "Roll back")
    expect(entry(page, "Rolled back")).to_be_visible()
    assert sandbox.files.read_text("moment") == "before"

    follow(page, "Terminal")
    await_prompt(page)
    enter(page, "kept=$((6 * 7)); echo is-$kept")
    expect(screen(page)).to_contain_text("is-42")
    press(page, "Pause")
    expect(page.get_by_role("main")).to_contain_text("Resume it to go on")
    press(page, "Resume")
    expect(screen(page)).to_contain_text("is-42")
    enter(page, "echo still-$kept")
    expect(screen(page)).to_contain_text("still-42")

    press(page, "Sign out")
    expect(title(page)).to_have_text("Sign in to Paddock")
    sign_in(page, fleet.new_key(tenant.name, "read-only"), f"sandboxes/{sandbox.id}")
    expect(entry(page, "Snapshot before a rollback")).to_be_visible()
    expect(page.get_by_role("main")).to_contain_text("only snapshots and traffic")
    expect(page.get_by_role("main").get_by_role("button")).to_have_count(0)


@pytest.mark.full
def test_older_pages_of_the_timeline_lose_nothing(page: Page, guest: Guest) -> None:
    names = [f"paged-{number}." for number in range(120)]
    for name in names:
        guest.sandbox.files.write(name, "")
    open_tab(page, guest, "timeline")
    expect(entry(page, names[-1])).to_be_visible()
    # Both at once: a late record of another test would move the end of the page.
    shown, older = page.get_by_role("link", name="Older").evaluate(
        "link => [[...document.querySelectorAll('.file code')].map(c => c.innerText), link.href]"
    )
    page.goto(older)
    expect(page.get_by_role("link", name="Newest")).to_be_visible()
    shown += page.locator(".file code").all_inner_texts()
    assert [name for name in shown if name in names] == names[::-1]
