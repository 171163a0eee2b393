from __future__ import annotations

import re
from collections.abc import AsyncIterator, Callable
from pathlib import Path

from paddock import _build_wire, _wire
from paddock._io import tasks as io
from paddock.aio._transport import Replies, Transport
from paddock.aio.stream import Stream
from paddock.aio.uploads import Uploads
from paddock.builds import Build, BuildLogEntry, BuildState, Image, Template, Upload
from paddock.errors import BuildError, InvalidArgumentError, PaddockError
from paddock.models import PullPolicy, RegistryCredentials
from paddock.policy import Texts
from paddock.recipe import Copy, LocalPath, Recipe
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
    if isinstance(recipe.context, Upload):
        raise InvalidArgumentError("with an uploaded context, give a Dockerfile or steps")
    paths = [Path(recipe.context, name) for name in ("Dockerfile", "dockerfile", "Containerfile")]
    return next(filter(Path.exists, paths), paths[0])


async def _key_of(
    transport: Transport, source: LocalPath | Upload, dockerfile: Path | None = None
) -> str:
    if not isinstance(source, Upload):
        source = await Uploads(transport).write(source, dockerfile=dockerfile)
    return source.key


def _read_log(
    transport: Transport, build: Build | str, follow: bool
) -> tuple[AsyncIterator[pb.ReadBuildLogResponse], Callable[[], None]]:
    request = pb.ReadBuildLogRequest(build_id=_id(build), follow=follow)
    replies: Replies[pb.ReadBuildLogResponse] = Replies(transport, request, lambda: request)

    async def read() -> AsyncIterator[pb.ReadBuildLogResponse]:
        async for reply in replies:
            request.offset = max(request.offset, reply.next_offset)
            yield reply

    return read(), replies.close


async def _wait(transport: Transport, build: Build | str, on_log: LogHandler | None) -> Build:
    async with Stream(*_read_log(transport, build, follow=True)) as replies:
        async for reply in replies:
            if on_log:
                for entry in reply.entries:
                    await io.notify(on_log, _build_wire.log_entry(entry))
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

    async def build(
        self, template: str, recipe: Recipe, *, tags: Texts = (), on_log: LogHandler | None = None
    ) -> Build:
        """Builds, and waits. The tags move only on success; else it raises BuildError."""
        return await self.wait(await self.create_build(template, recipe, tags=tags), on_log=on_log)

    async def create_build(
        self, template: str, recipe: Recipe, *, tags: Texts = (), idempotency_key: str = ""
    ) -> Build:
        """Uploads what the recipe needs, and returns while the build runs."""
        request = pb.CreateBuildRequest(
            template=template,
            tags=_wire.texts(tags),
            recipe=await self._upload_for(recipe),
            idempotency_key=idempotency_key,
        )
        reply = await self._transport.call(request, pb.CreateBuildResponse)
        return _build_wire.build(reply.build)

    async def create_draft(self, template: str, *, tags: Texts = ()) -> Build:
        """A build that waits for `start_build`, for when its id is needed before its recipe."""
        request = pb.CreateBuildRequest(template=template, tags=_wire.texts(tags), draft=True)
        reply = await self._transport.call(request, pb.CreateBuildResponse)
        return _build_wire.build(reply.build)

    async def start_build(self, build: Build | str, recipe: Recipe) -> Build:
        """As `create_build`."""
        request = pb.StartBuildRequest(build_id=_id(build), recipe=await self._upload_for(recipe))
        reply = await self._transport.call(request, pb.StartBuildResponse)
        return _build_wire.build(reply.build)

    async def _upload_for(self, recipe: Recipe) -> pb.Recipe:
        message = _build_wire.recipe_message(recipe)
        if dockerfile := _find_dockerfile(recipe):
            message.dockerfile = dockerfile.read_bytes()
            if not message.dockerfile:
                raise InvalidArgumentError(f"{dockerfile} is empty")
        may_copy = re.search(rb"(?i)COPY|ADD|--mount", message.dockerfile) or any(
            isinstance(step, Copy) for step in recipe.steps
        )
        if recipe.context is not None and may_copy:
            message.context = await _key_of(self._transport, recipe.context, dockerfile)
        if recipe.from_archive is not None:
            message.image.upload = await _key_of(self._transport, recipe.from_archive)
        return message

    async def wait(self, build: Build | str, *, on_log: LogHandler | None = None) -> Build:
        """Raises BuildError unless it succeeds. `on_log` gets all of its log, as it comes."""
        return await _wait(self._transport, build, on_log)

    def logs(self, build: Build | str, *, follow: bool = False) -> Stream[BuildLogEntry]:
        replies, close = _read_log(self._transport, build, follow)
        entries = (
            _build_wire.log_entry(entry) async for reply in replies for entry in reply.entries
        )
        return Stream(entries, close)

    async def get_build(self, build: Build | str) -> Build:
        request = pb.GetBuildRequest(build_id=_id(build))
        reply = await self._transport.call(request, pb.GetBuildResponse)
        return _build_wire.build(reply.build)

    async def list_builds(
        self, name: str = "", *, states: Texts = (), tags: Texts = ()
    ) -> AsyncIterator[Build]:
        """Newest first, without their configs. `tags` picks those that one of them points at."""
        request = pb.ListBuildsRequest(
            template=name, states=_wire.enum_names(pb.BuildState, states), tags=_wire.texts(tags)
        )
        async for page in self._transport.pages(request, pb.ListBuildsResponse):
            for each in page.builds:
                yield _build_wire.build(each)

    async def cancel_build(self, build: Build | str) -> Build:
        request = pb.CancelBuildRequest(build_id=_id(build))
        reply = await self._transport.call(request, pb.CancelBuildResponse)
        return _build_wire.build(reply.build)

    async def get(self, template: str, *, include_stock: bool = False) -> Template:
        request = pb.GetTemplateRequest(template=template, include_stock=include_stock)
        reply = await self._transport.call(request, pb.GetTemplateResponse)
        build = _build_wire.build(reply.build) if reply.HasField("build") else None
        return _build_wire.template(reply.template, build)

    async def list(self) -> AsyncIterator[Template]:
        async for page in self._transport.pages(
            pb.ListTemplatesRequest(), pb.ListTemplatesResponse
        ):
            for each in page.templates:
                yield _build_wire.template(each)

    async def tag(self, template: str, tags: Texts) -> Template:
        request = pb.TagTemplateRequest(template=template, tags=_wire.texts(tags))
        reply = await self._transport.call(request, pb.TagTemplateResponse)
        return _build_wire.template(reply.template)

    async def untag(self, name: str, tags: Texts) -> Template:
        request = pb.UntagTemplateRequest(template=name, tags=_wire.texts(tags))
        reply = await self._transport.call(request, pb.UntagTemplateResponse)
        return _build_wire.template(reply.template)

    async def delete(self, name: str) -> None:
        """With its tags and builds. Sandboxes that were made from it run on."""
        await self._transport.call(
            pb.DeleteTemplateRequest(template=name), pb.DeleteTemplateResponse
        )


class Images:
    """The tenant's converted OCI images: `client.images`."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    async def pull(
        self,
        reference: str,
        *,
        registry_credentials: RegistryCredentials | None = None,
        pull_policy: PullPolicy | str | None = None,
        on_log: LogHandler | None = None,
    ) -> str:
        """Converts an image ahead of its first sandbox, and returns its pinned reference."""
        return await self._convert(
            _wire.image_source(reference, registry_credentials, pull_policy), on_log
        )

    async def import_archive(
        self, path: LocalPath | Upload, reference: str = "", *, on_log: LogHandler | None = None
    ) -> str:
        """Takes an OCI layout or the output of `docker save`, as a tar, and returns what to give
        as `image`. `reference` picks one of its images, if it has several."""
        key = await _key_of(self._transport, path)
        return await self._convert(
            sandboxes_pb2.ImageSource(reference=reference, upload=key), on_log
        )

    async def _convert(self, image: sandboxes_pb2.ImageSource, on_log: LogHandler | None) -> str:
        started = await self._transport.call(pb.PullImageRequest(image=image), pb.PullImageResponse)
        build = await _wait(self._transport, started.build.id, on_log)
        return build.origin

    async def list(self) -> AsyncIterator[Image]:
        async for page in self._transport.pages(pb.ListImagesRequest(), pb.ListImagesResponse):
            for each in page.images:
                yield _build_wire.image(each)

    async def delete(self, image: str) -> None:
        """By digest or reference. Sandboxes and templates that were made from it stay."""
        await self._transport.call(pb.DeleteImageRequest(image=image), pb.DeleteImageResponse)
