from __future__ import annotations

import json
from collections.abc import AsyncIterator, Iterable, Mapping

from paddock import _policy_wire, _wire
from paddock.aio._transport import Transport
from paddock.models import VolumeMount
from paddock.tools import (
    RemoteToolServer,
    Tool,
    ToolProcess,
    ToolServer,
    ToolSharing,
    ToolState,
)
from paddock.v1 import sandboxes_pb2
from paddock.v1 import tools_pb2 as pb


class Tools:
    """The tenant's MCP servers and their tools: `client.tools`. Changes need an admin."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    async def set_server(
        self,
        name: str,
        transport: str | RemoteToolServer | ToolProcess,
        *,
        description: str = "",
        hold: bool = False,
        unprefixed: bool = False,
        call_timeout: _wire.Seconds | None = None,
        refresh_interval: _wire.Seconds | None = None,
    ) -> ToolServer:
        """Registers a server, or replaces its settings. `transport` may be just a URL.

        A new server's tools are accepted, unless `hold` is set.
        """
        via = RemoteToolServer(transport) if isinstance(transport, str) else transport
        message = pb.ToolServer(
            name=name,
            description=description,
            remote=pb.RemoteToolServer(**vars(via)) if isinstance(via, RemoteToolServer) else None,
            process=_process_message(via) if isinstance(via, ToolProcess) else None,
            unprefixed=unprefixed,
            call_timeout=_wire.duration(call_timeout),
            refresh_interval=_wire.duration(refresh_interval),
        )
        request = pb.SetToolServerRequest(server=message, hold=hold)
        reply = await self._transport.call(request, pb.SetToolServerResponse, patient=True)
        return _server(reply.server)

    async def convert(
        self, server_json: str | bytes, inputs: Mapping[str, str] | None = None, *, use: str = ""
    ) -> RemoteToolServer | ToolProcess:
        """What a `server.json` of the MCP Registry comes to. `use` is "remote", "npm" or "pypi"."""
        text = server_json.encode() if isinstance(server_json, str) else server_json
        request = pb.ConvertServerJsonRequest(server_json=text, inputs=inputs, use=use)
        reply = await self._transport.call(request, pb.ConvertServerJsonResponse)
        return _transport_of(reply.server)

    async def get_server(self, name: str) -> ToolServer:
        request = pb.GetToolServerRequest(tool_server=name)
        reply = await self._transport.call(request, pb.GetToolServerResponse)
        return _server(reply.server)

    async def list_servers(self) -> AsyncIterator[ToolServer]:
        async for page in self._transport.pages(
            pb.ListToolServersRequest(), pb.ListToolServersResponse
        ):
            for each in page.servers:
                yield _server(each)

    async def refresh(self, name: str) -> ToolServer:
        """Has the server list its tools now. Those that are new or have changed are held."""
        request = pb.RefreshToolServerRequest(tool_server=name)
        reply = await self._transport.call(request, pb.RefreshToolServerResponse, patient=True)
        return _server(reply.server)

    async def delete_server(self, name: str) -> None:
        request = pb.DeleteToolServerRequest(tool_server=name)
        await self._transport.call(request, pb.DeleteToolServerResponse)

    async def list(self, server: str = "", *, held: bool = False) -> AsyncIterator[Tool]:
        request = pb.ListToolsRequest(tool_server=server, held=held)
        async for page in self._transport.pages(request, pb.ListToolsResponse):
            for each in page.tools:
                yield _tool(each)

    async def search(self, query: str, limit: int = 10) -> tuple[Tool, ...]:
        """Among the accepted tools; the best first."""
        request = pb.SearchToolsRequest(query=query, limit=limit)
        reply = await self._transport.call(request, pb.SearchToolsResponse)
        return tuple(map(_tool, reply.tools))

    async def accept(self, server: str, tools: Iterable[Tool]) -> ToolServer:
        """Accepts just these definitions, or raises ToolChangedError and accepts none."""
        request = pb.AcceptToolsRequest(tool_server=server, digests=[t.digest for t in tools])
        reply = await self._transport.call(request, pb.AcceptToolsResponse)
        return _server(reply.server)


def _process_message(server: ToolProcess) -> pb.ToolProcess:
    return pb.ToolProcess(
        argv=_wire.texts(server.argv),
        env=server.env,
        setup=_wire.texts(server.setup),
        template=server.template,
        image=server.image,
        shape=sandboxes_pb2.Shape(
            vcpus=server.vcpus, memory_mib=server.memory_mib, disk_mib=server.disk_mib
        ),
        policy=_policy_wire.policy_message(server.policy),
        volume_mounts=_wire.volume_mounts(server.volumes),
        sharing=_wire.enum_name(pb.ToolSharing, server.sharing),
        idle_timeout=_wire.duration(server.idle_timeout),
    )


def _remote(message: pb.RemoteToolServer) -> RemoteToolServer:
    return RemoteToolServer(message.url, dict(message.headers))


def _process(message: pb.ToolProcess) -> ToolProcess:
    return ToolProcess(
        argv=tuple(message.argv),
        env=dict(message.env),
        setup=tuple(message.setup),
        template=message.template,
        image=message.image,
        vcpus=message.shape.vcpus,
        memory_mib=message.shape.memory_mib,
        disk_mib=message.shape.disk_mib,
        policy=_policy_wire.policy(message.policy),
        volumes=tuple(VolumeMount(m.volume, m.path, m.read_only) for m in message.volume_mounts),
        sharing=_wire.word(ToolSharing, pb.ToolSharing, message.sharing or pb.TOOL_SHARING_TENANT),
        idle_timeout=message.idle_timeout.ToTimedelta() or None,
    )


def _transport_of(message: pb.ToolServer) -> RemoteToolServer | ToolProcess:
    return _remote(message.remote) if message.HasField("remote") else _process(message.process)


def _server(message: pb.ToolServer) -> ToolServer:
    return ToolServer(
        name=message.name,
        description=message.description,
        transport=_transport_of(message) if message.HasField("transport") else None,
        unprefixed=message.unprefixed,
        call_timeout=message.call_timeout.ToTimedelta(),
        refresh_interval=message.refresh_interval.ToTimedelta(),
        create_time=_wire.time(message.create_time),
        update_time=_wire.time(message.update_time),
        refresh_time=_wire.time(message.refresh_time),
        protocol_version=message.protocol_version,
        accepted_tool_count=message.accepted_tool_count,
        held_tool_count=message.held_tool_count,
        warnings=tuple(message.warnings),
    )


def _tool(message: pb.Tool) -> Tool:
    return Tool(
        server=message.server,
        name=message.name,
        exposed_name=message.exposed_name,
        state=_wire.word(ToolState, pb.ToolState, message.state),
        description=message.description,
        definition=json.loads(message.definition),
        digest=message.digest,
        accepted_definition=json.loads(message.accepted_definition or "null"),
    )
