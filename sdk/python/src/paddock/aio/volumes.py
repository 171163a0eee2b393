from __future__ import annotations

from collections.abc import AsyncIterator
from datetime import datetime

from paddock import _wire
from paddock.aio._transport import Transport
from paddock.aio.volume_files import VolumeFiles
from paddock.v1 import volumes_pb2 as pb


class Volume(VolumeFiles):
    """A volume as it was when it was fetched, and its files."""

    def __init__(self, transport: Transport, message: pb.Volume) -> None:
        super().__init__(transport, message.id)
        self.id: str = message.id
        self.name: str = message.name
        self.access_token: str = message.access_token
        """Opens this volume's files in place of an API key. Empty in a list."""
        self.used_bytes: int = message.used_bytes
        self.size_limit_bytes: int = message.size_limit_bytes
        self.file_count: int = message.file_count
        self.create_time: datetime = _wire.time(message.create_time)

    def __repr__(self) -> str:
        return f"Volume(id={self.id!r}, name={self.name!r})"

    async def delete(self) -> None:
        await Volumes(self._transport).delete(self.id)


class Volumes:
    """The tenant's volumes, as `client.volumes`. `volume` is a name or an id."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    async def create(self, name: str, *, size_limit_bytes: int | None = None) -> Volume:
        request = pb.CreateVolumeRequest(name=name, size_limit_bytes=size_limit_bytes)
        reply = await self._transport.call(request, pb.CreateVolumeResponse)
        return self._volume(reply.volume)

    async def get(self, volume: str) -> Volume:
        request = pb.GetVolumeRequest(volume=volume)
        reply = await self._transport.call(request, pb.GetVolumeResponse)
        return self._volume(reply.volume)

    def files(self, volume: str) -> VolumeFiles:
        """Makes no call, so it suits a client whose key is the volume's access token."""
        return VolumeFiles(self._transport, volume)

    async def list(self) -> AsyncIterator[Volume]:
        async for page in self._transport.pages(pb.ListVolumesRequest(), pb.ListVolumesResponse):
            for each in page.volumes:
                yield self._volume(each)

    async def update(
        self, volume: str, *, size_limit_bytes: int | None = None, reset_access_token: bool = False
    ) -> Volume:
        request = pb.UpdateVolumeRequest(
            volume=volume, size_limit_bytes=size_limit_bytes, reset_access_token=reset_access_token
        )
        reply = await self._transport.call(request, pb.UpdateVolumeResponse)
        return self._volume(reply.volume)

    async def delete(self, volume: str) -> None:
        """Deletes it with its files, even while it is mounted: its mounts fail from then on."""
        await self._transport.call(pb.DeleteVolumeRequest(volume=volume), pb.DeleteVolumeResponse)

    def _volume(self, message: pb.Volume) -> Volume:
        return Volume(self._transport, message)
