from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime

from paddock import _wire
from paddock._transport import Transport
from paddock.v1 import volumes_pb2 as pb
from paddock.volume_files import VolumeFiles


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

    def delete(self) -> None:
        Volumes(self._transport).delete(self.id)


class Volumes:
    """The tenant's volumes, as `client.volumes`. `volume` is a name or an id."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    def create(self, name: str, *, size_limit_bytes: int | None = None) -> Volume:
        request = pb.CreateVolumeRequest(name=name, size_limit_bytes=size_limit_bytes)
        return self._volume(self._transport.call(request, pb.CreateVolumeResponse).volume)

    def get(self, volume: str) -> Volume:
        request = pb.GetVolumeRequest(volume=volume)
        return self._volume(self._transport.call(request, pb.GetVolumeResponse).volume)

    def files(self, volume: str) -> VolumeFiles:
        """Makes no call, so it suits a client whose key is the volume's access token."""
        return VolumeFiles(self._transport, volume)

    def list(self) -> Iterator[Volume]:
        for page in self._transport.pages(pb.ListVolumesRequest(), pb.ListVolumesResponse):
            yield from map(self._volume, page.volumes)

    def update(
        self, volume: str, *, size_limit_bytes: int | None = None, reset_access_token: bool = False
    ) -> Volume:
        request = pb.UpdateVolumeRequest(
            volume=volume, size_limit_bytes=size_limit_bytes, reset_access_token=reset_access_token
        )
        return self._volume(self._transport.call(request, pb.UpdateVolumeResponse).volume)

    def delete(self, volume: str) -> None:
        """Deletes it with its files, even while it is mounted: its mounts fail from then on."""
        self._transport.call(pb.DeleteVolumeRequest(volume=volume), pb.DeleteVolumeResponse)

    def _volume(self, message: pb.Volume) -> Volume:
        return Volume(self._transport, message)
