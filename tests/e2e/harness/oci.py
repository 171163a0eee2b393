"""OCI images, made in memory from a few files, and saved as archives."""

import functools
import gzip
import hashlib
import io
import json
import platform
import subprocess
import tarfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

BUSYBOX = Path("/bin/busybox")
ARCHITECTURE = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]
MEDIA_TYPE = "application/vnd.oci.image."


@dataclass(frozen=True)
class Blob:
    media_type: str
    data: bytes

    @functools.cached_property
    def digest(self) -> str:
        return f"sha256:{hashlib.sha256(self.data).hexdigest()}"

    def descriptor(self, **more: Any) -> dict[str, Any]:
        return {"mediaType": self.media_type, "digest": self.digest, "size": len(self.data), **more}


def document(kind: str, **fields: Any) -> Blob:
    media_type = f"{MEDIA_TYPE}{kind}.v1+json"
    head = {} if kind == "config" else {"schemaVersion": 2, "mediaType": media_type}
    return Blob(media_type, json.dumps(head | fields).encode())


@dataclass(frozen=True)
class Entry:
    """What a tar holds under one path."""

    data: bytes = b""
    mode: int = 0o644
    owner: int = 0
    type: bytes = tarfile.REGTYPE
    target: str = ""


def folder(mode: int = 0o755, owner: int = 0) -> Entry:
    return Entry(mode=mode, owner=owner, type=tarfile.DIRTYPE)


def symlink(target: str) -> Entry:
    return Entry(mode=0o777, type=tarfile.SYMTYPE, target=target)


Files = Mapping[str, Entry | bytes | str]


def tar(files: Files) -> bytes:
    output = io.BytesIO()
    with tarfile.open(fileobj=output, mode="w") as archive:
        for path, given in files.items():
            entry = given.encode() if isinstance(given, str) else given
            entry = Entry(entry) if isinstance(entry, bytes) else entry
            info = tarfile.TarInfo(path)
            info.size, info.mode, info.type = len(entry.data), entry.mode, entry.type
            info.uid = info.gid = entry.owner
            info.linkname, info.mtime = entry.target, 1_700_000_000
            archive.addfile(info, io.BytesIO(entry.data))
    return output.getvalue()


class Layer:
    """Compressed as Docker does it, unless `compression` is "zstd"."""

    def __init__(self, contents: Files | bytes, compression: str = "gzip") -> None:
        self.tar = contents if isinstance(contents, bytes) else tar(contents)
        self.diff_id = Blob("", self.tar).digest
        if compression == "gzip":
            data = gzip.compress(self.tar, compresslevel=6, mtime=0)
        else:
            data = subprocess.check_output([compression, "--stdout"], input=self.tar)
        self.blob = Blob(f"{MEDIA_TYPE}layer.v1.tar+{compression}", data)


class Image:
    """`config` has keys such as Env, WorkingDir and User."""

    def __init__(self, *layers: Layer, architecture: str = ARCHITECTURE, **config: Any) -> None:
        self.layers = layers
        self.platform = {"os": "linux", "architecture": architecture}
        rootfs = {"type": "layers", "diff_ids": [layer.diff_id for layer in layers]}
        self.config = document("config", **self.platform, config=config, rootfs=rootfs)
        self.manifest = document(
            "manifest",
            config=self.config.descriptor(),
            layers=[layer.blob.descriptor() for layer in layers],
        )

    @property
    def blobs(self) -> list[Blob]:
        return [self.config, *(layer.blob for layer in self.layers)]

    def oci_archive(self) -> bytes:
        blobs = [self.manifest, *self.blobs]
        return tar(
            {
                "oci-layout": '{"imageLayoutVersion": "1.0.0"}',
                "index.json": index([self]).data,
                **{f"blobs/{blob.digest.replace(':', '/')}": blob.data for blob in blobs},
            }
        )

    def docker_archive(self, name: str = "saved:latest") -> bytes:
        """As `docker save` wrote it before version 25."""
        layers = {f"{layer.diff_id[7:]}/layer.tar": layer.tar for layer in self.layers}
        listing = [{"Config": "config.json", "RepoTags": [name], "Layers": list(layers)}]
        return tar(
            {**layers, "config.json": self.config.data, "manifest.json": json.dumps(listing)}
        )


def index(images: Sequence[Image]) -> Blob:
    manifests = [image.manifest.descriptor(platform=image.platform) for image in images]
    return document("index", manifests=manifests)


@functools.cache
def busybox_layer() -> Layer:
    """Nothing but /bin: no C library, no /etc and no /tmp."""
    applets = subprocess.check_output([BUSYBOX, "--list"], text=True).split()
    links = {f"bin/{name}": symlink("busybox") for name in applets if name != "busybox"}
    return Layer({"bin": folder(), "bin/busybox": Entry(BUSYBOX.read_bytes(), 0o755), **links})


def busybox_image(files: Files | None = None, **config: Any) -> Image:
    return Image(busybox_layer(), *([Layer(files)] if files else []), **config)


def with_libraries(*programs: str) -> Files:
    """This machine's programs, in /tools, with the libraries that they need."""
    files = {f"tools/{Path(each).name}": Path(each) for each in programs}
    for word in subprocess.check_output(["ldd", *programs], text=True).split():
        if word.startswith("/") and ".so" in word:
            files[word.lstrip("/")] = Path(word)
    return {name: Entry(path.read_bytes(), 0o755) for name, path in files.items()}
