"""The calls that no other part's tests make through the SDK, on a real fleet."""

import random
import secrets
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

import paddock
from harness import Fleet, wait_until
from harness.flavours import in_both_flavours
from harness.relay import Relay
from paddock import BuildState, Client, Recipe, Sandbox

pytestmark = in_both_flavours()

DATA = random.Random(12).randbytes(3 << 20)


@pytest.fixture
def client(sdk: Any, fleet: Fleet) -> Iterator[Client]:
    with sdk.Client(fleet.url, fleet.api_key) as connected:
        yield connected


def test_join_tokens(client: Client) -> None:
    made = client.hosts.create_token(uses=3, lifetime=600)
    assert made.token.uses_left == 3 and made.secret and made.secret not in repr(made)
    assert made.token in list(client.hosts.list_tokens())
    client.hosts.revoke_token(made.token.id)
    assert made.token not in list(client.hosts.list_tokens())


def test_an_upload_token_writes_only_its_key(sdk: Any, client: Client, tmp_path: Path) -> None:
    key, file = secrets.token_hex(8), tmp_path / "context.tar"
    file.write_bytes(DATA)
    with pytest.raises(paddock.UploadNotFoundError):
        client.uploads.get(key)
    with sdk.Client(api_key=client.uploads.create_token(key).token) as visitor:
        assert visitor.uploads.write(file, key=key).size == len(DATA)
        with pytest.raises((paddock.PermissionDeniedError, paddock.UnauthenticatedError)):
            visitor.uploads.write(file, key="another")
    assert client.uploads.get(key).digest == client.uploads.write(file).key


def test_a_draft_gets_its_recipe_later(client: Client, tmp_path: Path) -> None:
    name = f"draft-{secrets.token_hex(4)}"
    draft = client.templates.create_draft(name)
    assert client.templates.get_build(draft).state is BuildState.DRAFT
    context = client.uploads.write(tmp_path)
    with pytest.raises(paddock.InvalidArgumentError, match="Dockerfile or steps"):
        client.templates.start_build(draft, Recipe(context))
    recipe = Recipe(context, from_template="no-such-template", steps=[paddock.Copy(".", "/app")])
    with pytest.raises(paddock.PaddockError, match="no-such-template"):
        client.templates.wait(client.templates.start_build(draft, recipe))
    client.templates.delete(name)


def test_a_volumes_transfers_outlast_a_cut(sdk: Any, fleet: Fleet, tmp_path: Path) -> None:
    relay = Relay(fleet.url)
    (tmp_path / "in").write_bytes(DATA)
    with sdk.Client(relay.url) as client:
        volume = client.volumes.create(f"cut-{secrets.token_hex(4)}")
        relay.cut_after(1 << 20)
        volume.upload(tmp_path / "in", "data")
        relay.cut_after(1 << 20)
        volume.download("data", tmp_path / "out")
        volume.delete()
    assert relay.cuts == 2 and (tmp_path / "out").read_bytes() == DATA
    relay.close()


def test_a_watcher_keeps_changes_until_they_are_polled(sandbox: Sandbox) -> None:
    files = sandbox.files
    watcher = files.create_watcher(files.make_directory("polled").path)
    files.make_directory("polled/new")
    assert wait_until(lambda: files.poll_watcher(watcher), "a change")[0].path == "new"
    files.delete_watcher(watcher)
    with pytest.raises(paddock.WatcherNotFoundError):
        files.poll_watcher(watcher)


def test_input_is_streamed(sandbox: Sandbox) -> None:
    with sandbox.start("wc -c", open_stdin=True) as process:
        process.stream_input(DATA[:300_000])
        process.stream_input(["a", "b"], close=True)
        assert process.wait().stdout.strip() == "300002"


def test_a_write_in_place_keeps_a_files_links(sandbox: Sandbox) -> None:
    sandbox.run("echo old >one; ln -f one other", check=True)
    sandbox.files.write("one", "new", in_place=True)
    assert sandbox.files.read_text("other") == "new"
