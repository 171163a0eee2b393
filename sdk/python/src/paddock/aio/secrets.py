from __future__ import annotations

from collections.abc import AsyncIterator, Mapping

from google.protobuf.wrappers_pb2 import StringValue

from paddock import _wire
from paddock.aio._transport import Transport
from paddock.policy import Texts
from paddock.secrets import AwsCredentials, Binding, Secret, SecretKind
from paddock.v1 import secrets_pb2 as pb


class Secrets:
    """Credentials that sandboxes use and never hold: `client.secrets`.

    No call returns a value. `secret` is a name or an id. A change takes effect within a second.
    """

    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    async def create(
        self,
        name: str,
        value: str | AwsCredentials,
        binding: Binding | Texts,
        *,
        labels: Mapping[str, str] | None = None,
        owner: str | None = None,
    ) -> Secret:
        """`binding` may be just the hosts. `owner` defaults to the key's, and "" is the tenant."""
        request = pb.CreateSecretRequest(
            name=name,
            value=_value_message(value),
            binding=_binding_message(binding),
            labels=labels,
            owner=None if owner is None else StringValue(value=owner),
        )
        reply = await self._transport.call(request, pb.CreateSecretResponse)
        return _secret(reply.secret)

    async def get(self, secret: str) -> Secret:
        request = pb.GetSecretRequest(secret=secret)
        reply = await self._transport.call(request, pb.GetSecretResponse)
        return _secret(reply.secret)

    async def list(self) -> AsyncIterator[Secret]:
        async for page in self._transport.pages(pb.ListSecretsRequest(), pb.ListSecretsResponse):
            for each in page.secrets:
                yield _secret(each)

    async def update(
        self,
        secret: str,
        value: str | AwsCredentials | None = None,
        *,
        binding: Binding | Texts | None = None,
        labels: Mapping[str, str] | None = None,
    ) -> Secret:
        """Replaces what is given. A binding that reaches a new host needs the value too."""
        request = pb.UpdateSecretRequest(
            secret=secret,
            value=None if value is None else _value_message(value),
            binding=None if binding is None else _binding_message(binding),
            labels=None if labels is None else pb.UpdateSecretRequest.Labels(labels=labels),
        )
        reply = await self._transport.call(request, pb.UpdateSecretResponse)
        return _secret(reply.secret)

    async def delete(self, secret: str) -> None:
        """Revokes it. Requests that are using it are cut off."""
        await self._transport.call(pb.DeleteSecretRequest(secret=secret), pb.DeleteSecretResponse)


def _value_message(value: str | AwsCredentials) -> pb.SecretValue:
    if isinstance(value, AwsCredentials):
        return pb.SecretValue(aws=pb.AwsCredentials(**vars(value)))
    return pb.SecretValue(token=value)


def _binding_message(binding: Binding | Texts) -> pb.SecretBinding:
    if not isinstance(binding, Binding):
        binding = Binding(binding)
    return pb.SecretBinding(
        hosts=_wire.texts(binding.hosts),
        methods=_wire.texts(binding.methods),
        paths=_wire.texts(binding.paths),
        headers=_wire.texts(binding.headers),
        query_parameters=_wire.texts(binding.query_parameters),
        requests_per_minute=binding.requests_per_minute,
        allow_plain_http=binding.allow_plain_http,
        any_header_rule=binding.any_header_rule,
    )


def _secret(message: pb.Secret) -> Secret:
    bound = message.binding
    return Secret(
        id=message.id,
        name=message.name,
        kind=_wire.word(SecretKind, pb.SecretKind, message.kind),
        binding=Binding(
            hosts=tuple(bound.hosts),
            methods=tuple(bound.methods),
            paths=tuple(bound.paths),
            headers=tuple(bound.headers),
            query_parameters=tuple(bound.query_parameters),
            requests_per_minute=bound.requests_per_minute,
            allow_plain_http=bound.allow_plain_http,
            any_header_rule=bound.any_header_rule,
        ),
        version=message.version,
        placeholder=message.placeholder,
        labels=dict(message.labels),
        create_time=_wire.time(message.create_time),
        update_time=_wire.time(message.update_time),
        owner=message.owner,
    )
