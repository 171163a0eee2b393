from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from pathlib import Path

from paddock import _archives, _build_wire, _wire
from paddock._transport import Replies, Transport
from paddock.builds import Build, BuildLogEntry, BuildState, Image, Template
from paddock.errors import BuildError, InvalidArgumentError, PaddockError
from paddock.models import PullPolicy, RegistryLogin
from paddock.policy import Texts
from paddock.recipe import Copy, LocalPath, Recipe
from paddock.stream import Stream
from paddock.v1 import sandboxes_pb2
from paddock.v1 import templates_pb2 as pb

LogHandler = Callable[[BuildLogEntry], object]


def _id(build: Build | str) -> str:
    return build if isinstance(build, str) else build.id


def _find_dockerfile(recipe: Recipe) -> Path | None:
    if recipe.dockerfile is not None:
        if recipe.dockerfile_text:
            raise InvalidArgumentError("give dockerfile or dockerfile_text, not both")
        return Path(recipe.dockerfile)
    if recipe.context is None or recipe.dockerfile_text or recipe.steps:
        return None
    paths = [Path(recipe.context, name) for name in ("Dockerfile", "dockerfile", "Containerfile")]
    return next(filter(Path.exists, paths), paths[0])


def _read_log(
    transport: Transport, build: Build | str, follow: bool
) -> tuple[Iterator[pb.ReadBuildLogResponse], Callable[[], None]]:
    request = pb.ReadBuildLogRequest(build_id=_id(build), follow=follow)
    replies: Replies[pb.ReadBuildLogResponse] = Replies(transport, request, lambda: request)

    def read() -> Iterator[pb.ReadBuildLogResponse]:
        for reply in replies:
            request.offset = max(request.offset, reply.next_offset)
            yield reply

    return read(), replies.close


def _wait(transport: Transport, build: Build | str, on_log: LogHandler | None) -> Build:
    with Stream(*_read_log(transport, build, follow=True)) as replies:
        for reply in replies:
            if on_log:
                for entry in reply.entries:
                    on_log(_build_wire.log_entry(entry))
            if reply.HasField("build"):
                ended = _build_wire.build(reply.build)
                if ended.state is not BuildState.SUCCEEDED:
                    raise BuildError(ended)
                return ended
    raise PaddockError("the log ended without its build")


class Templates:
    """Disks to start sandboxes from, with what already runs on them: `client.templates`.

    `template` is "name", "name:tag" or "name:<build id>". No tag means "default".
    """

    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    def build(
        self, template: str, recipe: Recipe, *, tags: Texts = (), on_log: LogHandler | None = None
    ) -> Build:
        """Builds, and waits. The tags move only on success; else it raises BuildError."""
        return self.wait(self.start_build(template, recipe, tags=tags), on_log=on_log)

    def start_build(
        self, template: str, recipe: Recipe, *, tags: Texts = (), idempotency_key: str = ""
    ) -> Build:
        """Uploads what the recipe needs, and returns while the build runs."""
        request = pb.CreateBuildRequest(
            template=template,
            tags=_wire.texts(tags),
            recipe=self._upload_for(recipe),
            idempotency_key=idempotency_key,
        )
        return _build_wire.build(self._transport.call(request, pb.CreateBuildResponse).build)

    def _upload_for(self, recipe: Recipe) -> pb.Recipe:
        message = _build_wire.recipe_message(recipe)
        if dockerfile := _find_dockerfile(recipe):
            message.dockerfile = dockerfile.read_bytes()
            if not message.dockerfile:
                raise InvalidArgumentError(f"{dockerfile} is empty")
        may_copy = re.search(rb"(?i)COPY|ADD", message.dockerfile) or any(
            isinstance(step, Copy) for step in recipe.steps
        )
        if recipe.context is not None and may_copy:
            context = Path(recipe.context)
            message.context = _archives.upload_context(self._transport, context, dockerfile)
        if recipe.from_archive is not None:
            message.image.upload = _archives.upload_file(self._transport, Path(recipe.from_archive))
        return message

    def wait(self, build: Build | str, *, on_log: LogHandler | None = None) -> Build:
        """Raises BuildError unless it succeeds. `on_log` gets all of its log, as it comes."""
        return _wait(self._transport, build, on_log)

    def logs(self, build: Build | str, *, follow: bool = False) -> Stream[BuildLogEntry]:
        replies, close = _read_log(self._transport, build, follow)
        entries = (_build_wire.log_entry(entry) for reply in replies for entry in reply.entries)
        return Stream(entries, close)

    def get_build(self, build: Build | str) -> Build:
        request = pb.GetBuildRequest(build_id=_id(build))
        return _build_wire.build(self._transport.call(request, pb.GetBuildResponse).build)

    def list_builds(self, name: str = "") -> Iterator[Build]:
        """Newest first, without their configs."""
        request = pb.ListBuildsRequest(template=name)
        for page in self._transport.pages(request, pb.ListBuildsResponse):
            yield from map(_build_wire.build, page.builds)

    def cancel_build(self, build: Build | str) -> Build:
        request = pb.CancelBuildRequest(build_id=_id(build))
        return _build_wire.build(self._transport.call(request, pb.CancelBuildResponse).build)

    def get(self, template: str) -> Template:
        reply = self._transport.call(
            pb.GetTemplateRequest(template=template), pb.GetTemplateResponse
        )
        build = _build_wire.build(reply.build) if reply.HasField("build") else None
        return _build_wire.template(reply.template, build)

    def list(self) -> Iterator[Template]:
        for page in self._transport.pages(pb.ListTemplatesRequest(), pb.ListTemplatesResponse):
            yield from map(_build_wire.template, page.templates)

    def tag(self, template: str, tags: Texts) -> Template:
        request = pb.TagTemplateRequest(template=template, tags=_wire.texts(tags))
        return _build_wire.template(self._transport.call(request, pb.TagTemplateResponse).template)

    def untag(self, name: str, tags: Texts) -> Template:
        request = pb.UntagTemplateRequest(template=name, tags=_wire.texts(tags))
        reply = self._transport.call(request, pb.UntagTemplateResponse)
        return _build_wire.template(reply.template)

    def delete(self, name: str) -> None:
        """With its tags and builds. Sandboxes that were made from it run on."""
        self._transport.call(pb.DeleteTemplateRequest(template=name), pb.DeleteTemplateResponse)


class Images:
    """The tenant's converted OCI images: `client.images`."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    def pull(
        self,
        reference: str,
        *,
        registry_login: RegistryLogin | None = None,
        pull: PullPolicy | str | None = None,
        on_log: LogHandler | None = None,
    ) -> str:
        """Converts an image ahead of its first sandbox, and returns its pinned reference."""
        return self._convert(_wire.image_source(reference, registry_login, pull), on_log)

    def import_archive(
        self, path: LocalPath, reference: str = "", *, on_log: LogHandler | None = None
    ) -> str:
        """Takes an OCI layout or the output of `docker save`, as a tar, and returns what to give
        as `image`. `reference` picks one of its images, if it has several."""
        key = _archives.upload_file(self._transport, Path(path))
        return self._convert(sandboxes_pb2.ImageSource(reference=reference, upload=key), on_log)

    def _convert(self, image: sandboxes_pb2.ImageSource, on_log: LogHandler | None) -> str:
        started = self._transport.call(pb.PullImageRequest(image=image), pb.PullImageResponse)
        return _wait(self._transport, started.build.id, on_log).origin

    def list(self) -> Iterator[Image]:
        for page in self._transport.pages(pb.ListImagesRequest(), pb.ListImagesResponse):
            yield from map(_build_wire.image, page.images)

    def delete(self, image: str) -> None:
        """By digest or reference. Sandboxes and templates that were made from it stay."""
        self._transport.call(pb.DeleteImageRequest(image=image), pb.DeleteImageResponse)
