"""Real clients use credentials from one guest. At the end, those are nowhere to be found."""

import secrets
import shutil
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness import Fleet, Process, wait_until
from harness.output import output_of
from harness.packs import decrypted_blocks, storage_key, stored_files, unpacked
from harness.s3 import BUCKET, KEY_ID, S3Server
from harness.scanning import file_contents, found, guest_memory
from harness.tools import tool
from harness.world import World, mcp
from paddock import AwsCredentials, Client, Grant, Recipe, RemoteToolServer, Sandbox

pytestmark = pytest.mark.tool("seaweedfs")

MIB = 1 << 20
HOSTS = ["a.test", "grpc.test"]
S3_URL = f"https://s3.test/{BUCKET}"

GRPC_CLIENT = """
import grpc, os, queue
channel = grpc.secure_channel("grpc.test", grpc.ssl_channel_credentials())
talk = channel.stream_stream("/mock.Echo/Talk")
outbox = queue.Queue()
call = talk(iter(outbox.get, None), metadata=[("authorization", "Bearer " + os.environ["TOKEN"])])
for message in (b"one", bytes(200_000)):
    outbox.put(message)
    assert next(call) == message
outbox.put(None)
print(list(call), call.code().name, dict(call.trailing_metadata())["x-echo"])
print(talk(iter([b""])).code().name)
"""

BOTO_CLIENT = f"""
import boto3, io
s3 = boto3.client("s3", endpoint_url="https://s3.test", region_name="us-east-1")
data = bytes(range(256)) * 40_000
s3.put_object(Bucket="{BUCKET}", Key="boto/a b+é", Body=b"small")
s3.upload_fileobj(io.BytesIO(data), "{BUCKET}", "boto/parts")
assert s3.get_object(Bucket="{BUCKET}", Key="boto/parts")["Body"].read() == data
print([each["Key"] for each in s3.list_objects_v2(Bucket="{BUCKET}", Prefix="boto/")["Contents"]])
"""

JAVA_CLIENT = """
public class Fetch {
    public static void main(String[] arguments) throws Exception {
        // Loading the ciphers can take an emulated guest longer than the gateway waits for a hello.
        var warming = javax.net.ssl.SSLContext.getDefault().createSSLEngine();
        warming.setUseClientMode(true);
        warming.wrap(java.nio.ByteBuffer.allocate(0), java.nio.ByteBuffer.allocate(1 << 16));
        var connection = java.net.URI.create("https://a.test/private").toURL().openConnection();
        connection.setRequestProperty("X-Api-Key", System.getenv("TOKEN"));
        connection.getInputStream().transferTo(System.out);
    }
}
"""


@dataclass(frozen=True)
class Setting:
    client: Client
    sandbox: Sandbox
    token: str
    start_time: float


@pytest.fixture(scope="module")
def setting(fleet: Fleet, world: World, s3: S3Server) -> Iterator[Setting]:
    token, start_time = world.new_token(), time.time()
    with Client(fleet.url, fleet.new_tenant("admin").api_key) as client:
        client.secrets.create("TOKEN", token, HOSTS)
        client.secrets.create("STORAGE", AwsCredentials(KEY_ID, s3.secret), "s3.test")
        with Sandbox.create(
            allow=[*HOSTS, "s3.test"], secrets=["TOKEN", "STORAGE"], ephemeral=True, client=client
        ) as sandbox:
            yield Setting(client, sandbox, token, start_time)


@pytest.fixture
def sandbox(setting: Setting, world: World) -> Sandbox:
    world.forget()
    return setting.sandbox


def copy_in(sandbox: Sandbox, folder: str | Path, *names: str) -> None:
    """To the guest's home."""
    command = ["tar", "--create", "--dereference", f"--directory={folder}", *names]
    sandbox.run(["tar", "--extract"], stdin=subprocess.check_output(command), check=True)


def run_python(sandbox: Sandbox, program: str, *packages: str) -> str:
    """The guest has the same Python as the tests, and so can use their packages."""
    for package in packages:
        module = pytest.importorskip(package)
        source = Path(module.__file__)
        source = source.parent if source.name == "__init__.py" else source
        copy_in(sandbox, source.parent, source.name)
    return sandbox.run(["python3", "-c", program], check=True).stdout.strip()


def test_curl_over_http2(sandbox: Sandbox, world: World) -> None:
    curl = "curl -s --http2 -w ' %{http_version} %{response_code}\\n' https://a.test/private"
    lines = output_of(sandbox, f"{curl}; {curl} --oauth2-bearer $TOKEN").splitlines()
    assert lines == ["who are you? 2 401", "a.test 2 200"]
    assert world.a.requests[-1].version == "2"


def test_git_clones_and_pushes(sandbox: Sandbox, world: World) -> None:
    script = """
        git clone -q https://someone:$TOKEN@a.test/git/answer.git repository
        cd repository
        cat answer
        head -c 1200000 /dev/urandom >large
        git add large
        git -c user.name=T -c user.email=t@a.test commit -qm second
        git push -q
        git rev-parse HEAD
    """
    answer, head = output_of(sandbox, f"set -e; {script}").split()
    assert (answer, head) == ("42", world.git.git("rev-parse", "main").decode().strip())


@pytest.mark.full
def test_long_pushes_arrive_whole(sandbox: Sandbox, world: World) -> None:
    """With Linux's usual send buffer, git spoils about one in ten on a busy machine."""
    script = """
        git init -q long && cd long && head -c 1200000 /dev/urandom >large && git add large
        git -c user.name=T -c user.email=t@a.test commit -qm long
    """
    output_of(sandbox, f"set -e; {script}")
    for _ in range(40):
        url = "https://someone:$TOKEN@a.test/git/answer.git"
        output_of(sandbox, f"git -C long push -q {url} HEAD:refs/heads/long")
        world.git.git("update-ref", "-d", "refs/heads/long")


def test_pip_installs(sandbox: Sandbox) -> None:
    install = "pip install -q --disable-pip-version-check --target by-pip answer"
    output_of(sandbox, f"{install} --index-url https://__token__:$TOKEN@a.test/pip/")
    assert sandbox.files.read_text("by-pip/answer.py") == "VALUE = 42\n"


def test_npm_installs(sandbox: Sandbox) -> None:
    settings = "registry=https://a.test/npm/\n//a.test/npm/:_authToken=${TOKEN}\n"
    sandbox.files.write("by-npm/.npmrc", settings)
    sandbox.files.write("by-npm/package.json", "{}")
    output_of(sandbox, "cd by-npm && npm install --no-audit --no-update-notifier answer")
    assert sandbox.files.read_text("by-npm/node_modules/answer/index.js") == "module.exports = 42"


def test_grpc_streams_both_ways(sandbox: Sandbox, setting: Setting) -> None:
    lines = run_python(sandbox, GRPC_CLIENT, "grpc", "typing_extensions").splitlines()
    assert lines == [f"[] OK Bearer {'*' * len(setting.token)}", "UNAUTHENTICATED"]


def test_curl_uses_s3_by_sigv4(sandbox: Sandbox, s3: S3Server) -> None:
    signed = (
        "-sS --fail-with-body --aws-sigv4 aws:amz:us-east-1:s3"
        " -u $AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY -H x-amz-content-sha256:UNSIGNED-PAYLOAD"
    )
    calls = (
        f"{signed} -X PUT -d 'from the guest' {S3_URL}/note",
        f"{signed} {S3_URL}/note",
        f"{signed} '{S3_URL}?list-type=2&prefix=no'",
        f"-s -w %{{response_code}} {S3_URL}/note",
    )
    output = output_of(sandbox, f"curl {' --next '.join(calls)}")
    assert output.startswith("from the guest") and "<Key>note</Key>" in output
    assert output.endswith("403")
    assert s3.request("/note").body == b"from the guest"


@pytest.mark.full
def test_boto3_uses_s3(sandbox: Sandbox, s3: S3Server) -> None:
    packages = ("boto3", "botocore", "s3transfer", "jmespath", "urllib3", "dateutil", "tzdata")
    assert run_python(sandbox, BOTO_CLIENT, *packages) == "['boto/a b+é', 'boto/parts']"
    assert s3.request("/boto/a%20b%2B%C3%A9").body == b"small"


@pytest.mark.full
@pytest.mark.tool("uv")
def test_uv_installs(sandbox: Sandbox) -> None:
    copy_in(sandbox, tool("uv", "uv").parent, "uv")
    install = "./uv pip install --target by-uv answer"
    output_of(sandbox, f"{install} --index-url https://__token__:$TOKEN@a.test/pip/")
    assert sandbox.files.read_text("by-uv/answer.py") == "VALUE = 42\n"


@pytest.mark.full
@pytest.mark.tool("openjdk")
def test_java_trusts_the_gateway(sandbox: Sandbox, tmp_path: Path) -> None:
    (tmp_path / "Fetch.java").write_text(JAVA_CLIENT)
    subprocess.run([tool("openjdk", "javac"), "Fetch.java"], cwd=tmp_path, check=True)
    unneeded = shutil.ignore_patterns("src.zip", "ct.sym", "*.jsa", "legal", "cacerts")
    shutil.copytree(tool("openjdk", "java").resolve().parents[1], tmp_path / "jre", ignore=unneeded)
    copy_in(sandbox, tmp_path, "jre", "Fetch.class")
    assert output_of(sandbox, "jre/bin/java -Xint -cp . Fetch") == "a.test"


def test_the_secrets_are_nowhere_to_be_found(
    sandbox: Sandbox, setting: Setting, fleet: Fleet, world: World, s3: S3Server
) -> None:
    client, values = setting.client, {setting.token, s3.secret}
    output_of(
        sandbox,
        "curl -sSf --oauth2-bearer $TOKEN https://a.test/echo -o echo"
        " --next -sSf -u $TOKEN: --compressed 'https://a.test/echo?coding=gzip' -o /dev/shm/echo",
    )

    # Each place gets a control, by a way that a secret could have taken.
    in_memory, on_disk, in_log, in_egress_log, in_label = (secrets.token_hex(16) for _ in range(5))
    plant = f"curl -s -d {in_memory} https://a.test/echo -o /dev/shm/control"
    plant += f" --next -s -u {on_disk}: https://a.test/echo/{in_egress_log} -o control && sync"
    output_of(sandbox, plant)
    fleet.cli.fails("sandbox", "delete", in_log)
    client.secrets.update("TOKEN", labels={"control": in_label})
    Sandbox.create(labels={"control": in_label}, client=client).delete()
    client.templates.create_build(in_label, Recipe(from_image="missing"))
    world.a.mcp_servers["/mcp/control"] = mcp.McpServer(
        [mcp.tool("read", in_label)], token=setting.token
    )
    tenant_id = client.identity().tenant.id
    with Client(fleet.url, fleet.api_key) as operator:
        operator.network.set_grant(
            Grant(static_hosts={"a.test": world.a.address}), tenant=tenant_id
        )
    headers = {"Authorization": "Bearer ${secrets.TOKEN}"}
    client.tools.set_server("control", RemoteToolServer("https://a.test/mcp/control", headers))
    wait_until(lambda: in_egress_log in repr(list(sandbox.egress_log())), "the log's entry")

    def check(place: str, pieces: Iterator[bytes], control: str) -> None:
        assert found(pieces, {control, *values}) == {control}, place

    layers = (fleet.host_dir() / "pager/layers").iterdir()
    check("disk", file_contents(layers, setting.start_time), on_disk)
    vmms = map(Process, fleet.vmm_pids())
    size = sandbox.info().memory_mib * MIB
    check("memory", (piece for vmm in vmms for piece in guest_memory(vmm, size)), in_memory)

    sandbox.pause()
    key = storage_key(fleet, tenant_id)
    packs = (path.read_bytes() for path in stored_files(fleet))
    blocks = (block for pack in packs for block in decrypted_blocks(pack, key))
    pages = (data for block in blocks for data in unpacked(block))
    assert found(pages, {in_memory, on_disk, *values}) == {in_memory, on_disk}, "snapshot"
    sandbox.resume()

    check("logs", file_contents((fleet.state_dir / "logs").iterdir()), in_log)
    check("events", file_contents((fleet.state_dir / "nats").rglob("*")), in_label)
    controls = {
        "scheduler": in_label,
        "broker": in_label,
        "governor": in_egress_log,
        "store": tenant_id,
        "builder": in_label,
        "tools": in_label,
    }
    databases = fleet.sql("SELECT datname FROM pg_database WHERE NOT datistemplate").split()
    assert set(databases) - {"postgres"} == controls.keys()
    for name, control in controls.items():
        check(name, iter([fleet.database("pg_dump", name=name).encode()]), control)
