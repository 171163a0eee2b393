from __future__ import annotations

import contextlib
from collections.abc import AsyncIterator, Mapping, Sequence

from paddock import _policy_wire, _wire
from paddock._io import tasks as io
from paddock._wire import GuestPath, Moment, Mounts, Seconds
from paddock.aio._transport import new_key
from paddock.aio.audit import position_of
from paddock.aio.budgets import TreeBudget, budget_message
from paddock.aio.client import Client
from paddock.aio.files import Files
from paddock.aio.interpreter import Contexts, FailureHandler, Recorder, ResultHandler, execute
from paddock.aio.monitoring import Logs, list_metrics
from paddock.aio.ports import Ports
from paddock.aio.process import DEFAULT_MAX_OUTPUT, Process, TextHandler, feeding
from paddock.audit import AuditRecord, Kinds
from paddock.budgets import Budget
from paddock.errors import CodeError, InvalidArgumentError, SandboxNotFoundError
from paddock.executions import CodeContext, Execution
from paddock.models import (
    Effects,
    Placement,
    PortSettings,
    ProcessInfo,
    PullPolicy,
    RegistryCredentials,
    Result,
    Retention,
    Rollback,
    SandboxInfo,
    Snapshot,
    TimeoutAction,
)
from paddock.monitoring import Metrics
from paddock.policy import EffectivePolicy, EgressLogEntry, Policy, Texts, Verdict
from paddock.scope import Scope, scope_message
from paddock.v1 import network_pb2, processes_pb2, sandboxes_pb2, snapshots_pb2

Command = str | Sequence[GuestPath]
"""A line for `/bin/sh -c`, or a program and its arguments, which no shell reads."""


class Sandbox:
    """A microVM. Threads or tasks may share the object.

    Leaving its `with` block deletes a sandbox that came from `create` or `fork`, and no other.
    The constructor makes no call, so it also works on a Client whose key is an access token.
    """

    def __init__(self, sandbox_id: str, *, client: Client | None = None) -> None:
        self.id = sandbox_id
        self.access_token = ""
        """Opens this sandbox's processes and files, and no more. Not set by the constructor."""
        self._client = client or Client()
        self._transport = self._client._transport
        self._created_here = False
        self.files = Files(self._transport, sandbox_id)
        self.ports = Ports(self._transport, sandbox_id)
        self.contexts = Contexts(self.ports, self._transport.call_timeout)
        self.budget = TreeBudget(self._transport, sandbox_id)
        self.logs = Logs(self._transport, sandbox_id)

    @classmethod
    async def create(
        cls,
        template: str | Snapshot = "",
        *,
        image: str | None = None,
        registry_credentials: RegistryCredentials | None = None,
        pull_policy: PullPolicy | str | None = None,
        volumes: Mounts = (),
        ports: PortSettings | None = None,
        vcpus: int | None = None,
        memory_mib: int | None = None,
        disk_mib: int | None = None,
        env: Mapping[str, str] | None = None,
        labels: Mapping[str, str] | None = None,
        allow: Texts = (),
        secrets: Texts = (),
        tools: Texts = (),
        policy: Policy | None = None,
        budget: Budget | None = None,
        tokens: Mapping[str, str] | None = None,
        timeout: Seconds | None = None,
        on_timeout: TimeoutAction | str = TimeoutAction.PAUSE,
        idle_timeout: Seconds | None = None,
        wake_on_access: bool = False,
        ephemeral: bool = False,
        fail_on_host_loss: bool = False,
        snapshot_before_commands: bool = False,
        retention: Retention | None = None,
        placement: Placement | None = None,
        skip_pool: bool = False,
        idempotency_key: str = "",
        client: Client | None = None,
    ) -> Sandbox:
        """Creates a sandbox, and returns once it runs commands.

        `template` is a stock or built template, or a snapshot. In its place, `image` names an OCI
        image, whose first use waits until it is converted. `volumes` is like `{"/data": "name"}`.

        After `timeout` the sandbox is paused, or as `on_timeout` says; after `idle_timeout`
        without work it is paused. With `wake_on_access`, a call on its processes, files or ports
        resumes it. An `ephemeral` sandbox takes no rolling snapshots. If its host is lost, it goes
        on elsewhere from its last snapshot, unless it is to `fail_on_host_loss`. Another call with
        the same `idempotency_key`, from any process, returns the same sandbox.

        It reaches only what `policy` and `allow` say, as in `set_policy`. Each of its `secrets`
        gives a variable of the same name, which holds a placeholder. It shares its `budget` with
        all its forks. `tokens` gives the audiences of its identity tokens by name, and the policy's
        `set_headers` sends one as `${tokens.NAME}`.
        """
        if image is None and (registry_credentials or pull_policy):
            raise InvalidArgumentError("registry_credentials and pull_policy need an image")
        client = client or Client()
        request = sandboxes_pb2.CreateSandboxRequest(
            template=_wire.snapshot_name(template),
            image=None
            if image is None
            else _wire.image_source(image, registry_credentials, pull_policy),
            volume_mounts=_wire.volume_mounts(volumes),
            ports=_wire.port_settings(ports),
            vcpus=_wire.optional_count(vcpus),
            memory_mib=_wire.optional_count(memory_mib),
            disk_mib=_wire.optional_count(disk_mib),
            env=env,
            labels=labels,
            policy=_policy_wire.policy_message(policy, allow, secrets, tools),
            budget=budget_message(budget),
            tokens=tokens,
            timeout=_wire.duration(timeout),
            lifecycle=sandboxes_pb2.Lifecycle(
                on_timeout=_wire.enum_name(sandboxes_pb2.TimeoutAction, on_timeout),
                idle_timeout=_wire.duration(idle_timeout),
                wake_on_access=wake_on_access,
                ephemeral=ephemeral,
                fail_on_host_loss=fail_on_host_loss,
                snapshot_before_commands=snapshot_before_commands,
                retention=_wire.retention(retention),
            ),
            placement=_wire.placement(placement),
            skip_pool=skip_pool,
            idempotency_key=idempotency_key,
        )
        may_be_long = image is not None or request.template not in ("", "base")
        reply = await client._transport.call(
            request, sandboxes_pb2.CreateSandboxResponse, patient=may_be_long
        )
        return cls._own(reply.sandbox.id, reply.access_token, client)

    @classmethod
    def _own(cls, sandbox_id: str, access_token: str, client: Client) -> Sandbox:
        sandbox = cls(sandbox_id, client=client)
        sandbox.access_token = access_token
        sandbox._created_here = True
        return sandbox

    @classmethod
    async def connect(
        cls,
        sandbox_id: str,
        *,
        min_timeout: Seconds | None = None,
        resume: bool = False,
        client: Client | None = None,
    ) -> Sandbox:
        """Joins a sandbox, and with `resume`, runs it again if it is paused.

        `min_timeout` can move its deadline later, never earlier.
        """
        sandbox = cls(sandbox_id, client=client)
        request = sandboxes_pb2.ConnectSandboxRequest(
            sandbox_id=sandbox_id, min_timeout=_wire.duration(min_timeout), resume=resume
        )
        reply = await sandbox._transport.call(request, sandboxes_pb2.ConnectSandboxResponse)
        sandbox.access_token = reply.access_token
        return sandbox

    def __repr__(self) -> str:
        return f"<Sandbox {self.id}>"

    async def __aenter__(self) -> Sandbox:
        return self

    async def __aexit__(self, *exception: object) -> None:
        if self._created_here:
            with contextlib.suppress(SandboxNotFoundError):
                await self.delete()

    async def info(self) -> SandboxInfo:
        request = sandboxes_pb2.GetSandboxRequest(sandbox_id=self.id)
        reply = await self._transport.call(request, sandboxes_pb2.GetSandboxResponse)
        return _wire.sandbox_info(reply.sandbox)

    async def set_timeout(self, timeout: Seconds | None) -> SandboxInfo:
        """Has the sandbox time out this long from now, or with None, never."""
        request = sandboxes_pb2.SetSandboxTimeoutRequest(
            sandbox_id=self.id, timeout=_wire.duration(timeout)
        )
        reply = await self._transport.call(request, sandboxes_pb2.SetSandboxTimeoutResponse)
        return _wire.sandbox_info(reply.sandbox)

    async def set_ports(self, ports: PortSettings) -> SandboxInfo:
        """Replaces the settings of its port URLs. Connections that are open stay open."""
        request = sandboxes_pb2.SetPortSettingsRequest(
            sandbox_id=self.id, ports=_wire.port_settings(ports)
        )
        reply = await self._transport.call(request, sandboxes_pb2.SetPortSettingsResponse)
        return _wire.sandbox_info(reply.sandbox)

    async def policy(self) -> Policy:
        reply = await self._policies()
        return _policy_wire.policy(reply.policy)

    async def effective_policy(self) -> EffectivePolicy:
        """Its policy with the rule sets put in place, and all that bounds it."""
        reply = await self._policies()
        return _policy_wire.effective(reply.effective)

    async def _policies(self) -> network_pb2.GetSandboxPolicyResponse:
        request = network_pb2.GetSandboxPolicyRequest(sandbox_id=self.id)
        return await self._transport.call(request, network_pb2.GetSandboxPolicyResponse)

    async def set_policy(
        self,
        policy: Policy | None = None,
        *,
        allow: Texts = (),
        secrets: Texts = (),
        tools: Texts = (),
    ) -> Policy:
        """Replaces the whole policy, and returns once that holds for open connections too.

        Each of `allow` makes a rule, as `Rule.allowing` does, ahead of those of `policy`.
        `tools` makes one that allows them, after its tool rules.
        """
        request = network_pb2.SetSandboxPolicyRequest(
            sandbox_id=self.id, policy=_policy_wire.policy_message(policy, allow, secrets, tools)
        )
        reply = await self._transport.call(request, network_pb2.SetSandboxPolicyResponse)
        return _policy_wire.policy(reply.policy)

    def egress_log(self, *, verdict: Verdict | str | None = None) -> AsyncIterator[EgressLogEntry]:
        """Oldest first. `client.egress_log` has more filters."""
        return self._client.egress_log.list(sandbox_id=self.id, verdict=verdict)

    def audit_log(self, *, kinds: Kinds = ()) -> AsyncIterator[AuditRecord]:
        """Oldest first. `client.audit` has more filters."""
        return self._client.audit.list(sandbox_id=self.id, kinds=kinds)

    async def metrics(
        self,
        *,
        since: _wire.Time | None = None,
        until: _wire.Time | None = None,
        step: Seconds | None = None,
    ) -> list[Metrics]:
        """Oldest first: one for every 5 seconds that it ran, or for each `step`. At most 1000."""
        return await list_metrics(self._transport, self.id, since, until, step)

    async def delete(self, *, purge: bool = False) -> None:
        """Its history stays until it expires. `purge` erases it, even after an earlier delete."""
        request = sandboxes_pb2.DeleteSandboxRequest(sandbox_id=self.id, purge=purge)
        await self._transport.call(request, sandboxes_pb2.DeleteSandboxResponse, patient=purge)

    async def pause(self, *, disk_only: bool = False) -> SandboxInfo:
        """Saves the sandbox off its host, and ends its VM. If that fails, it runs on."""
        request = sandboxes_pb2.PauseSandboxRequest(sandbox_id=self.id, disk_only=disk_only)
        reply = await self._transport.call(
            request, sandboxes_pb2.PauseSandboxResponse, patient=True
        )
        return _wire.sandbox_info(reply.sandbox)

    async def resume(
        self,
        *,
        timeout: Seconds | None = None,
        disk_only: bool = False,
        vcpus: int | None = None,
        memory_mib: int | None = None,
        disk_mib: int | None = None,
    ) -> SandboxInfo:
        """Runs a paused sandbox again. Only one that boots from its disk can change its shape."""
        request = sandboxes_pb2.ResumeSandboxRequest(
            sandbox_id=self.id,
            timeout=_wire.duration(timeout),
            disk_only=disk_only,
            vcpus=_wire.optional_count(vcpus),
            memory_mib=_wire.optional_count(memory_mib),
            disk_mib=_wire.optional_count(disk_mib),
        )
        reply = await self._transport.call(request, sandboxes_pb2.ResumeSandboxResponse)
        return _wire.sandbox_info(reply.sandbox)

    async def snapshot(
        self, name: str = "", *, disk_only: bool = False, move_name: bool = False
    ) -> Snapshot:
        """Saves the sandbox, which runs on. The snapshot lasts until it is deleted.

        With `move_name`, it takes the name from the snapshot that has it.
        """
        request = snapshots_pb2.CreateSnapshotRequest(
            sandbox_id=self.id, name=name, disk_only=disk_only, move_name=move_name
        )
        reply = await self._transport.call(
            request, snapshots_pb2.CreateSnapshotResponse, patient=True
        )
        return _wire.snapshot(reply.snapshot)

    async def snapshots(self) -> list[Snapshot]:
        """Its history, newest first."""
        return [each async for each in self._client.snapshots.list(sandbox_id=self.id)]

    async def fork(
        self,
        count: int = 1,
        *,
        at: Moment | None = None,
        before: AuditRecord | int | None = None,
        timeout: Seconds | None = None,
        labels: Mapping[str, str] | None = None,
        disk_only: bool = False,
        scope: Scope | None = None,
    ) -> list[Sandbox]:
        """Makes `count` copies of the sandbox as it is now, `at` some point, or `before` an event.

        A child that could not start is returned too, and its `info()` says why it failed. With a
        `scope`, the children keep only what that lists, and can never be given more.
        """
        if count < 1:
            raise InvalidArgumentError(f"a fork makes at least one child, not {count}")
        request = sandboxes_pb2.ForkSandboxRequest(
            sandbox_id=self.id,
            point=_wire.point(at, position_of(before)),
            count=count,
            timeout=_wire.duration(timeout),
            labels=labels,
            disk_only=disk_only,
            scope=scope_message(scope),
        )
        reply = await self._transport.call(request, sandboxes_pb2.ForkSandboxResponse, patient=True)
        return [self._own(c.sandbox.id, c.access_token, self._client) for c in reply.children]

    async def rollback(
        self,
        at: Moment | None = None,
        *,
        before: AuditRecord | int | None = None,
        disk_only: bool = False,
    ) -> Rollback:
        """Takes the sandbox back in its history. What that replaces is saved first."""
        request = sandboxes_pb2.RollbackSandboxRequest(
            sandbox_id=self.id, point=_wire.point(at, position_of(before)), disk_only=disk_only
        )
        reply = await self._transport.call(
            request, sandboxes_pb2.RollbackSandboxResponse, patient=True
        )
        return Rollback(reply.snapshot_id, reply.undo_snapshot_id, _wire.effects(reply.effects))

    async def effects(
        self, at: Moment | None = None, *, before: AuditRecord | int | None = None
    ) -> Effects:
        """What it has done outside since that point, which a rollback would leave done."""
        point = _wire.point(at, position_of(before))
        request = sandboxes_pb2.ListEffectsRequest(sandbox_id=self.id, point=point)
        reply = await self._transport.call(request, sandboxes_pb2.ListEffectsResponse)
        return _wire.effects(reply.effects)

    async def run(
        self,
        command: Command,
        *,
        stdin: io.Data | None = None,
        env: Mapping[str, str] | None = None,
        cwd: GuestPath = "",
        user: str = "",
        timeout: Seconds | None = None,
        check: bool = False,
        on_stdout: TextHandler | None = None,
        on_stderr: TextHandler | None = None,
        max_output: int = DEFAULT_MAX_OUTPUT,
    ) -> Result:
        """Runs a command to its exit. If the call is interrupted, the command is killed.

        After `timeout` the command and its descendants are killed. With `check`, any exit but 0
        raises CommandError. The handlers get the output as text while it comes, and the result
        has the first `max_output` bytes of each stream.
        """
        process = await self.start(
            command, open_stdin=stdin is not None, env=env, cwd=cwd, user=user, timeout=timeout
        )
        async with process, contextlib.nullcontext() if stdin is None else feeding(process, stdin):
            return await process.wait(
                check=check, on_stdout=on_stdout, on_stderr=on_stderr, max_output=max_output
            )

    async def run_code(
        self,
        code: str,
        *,
        language: str | None = None,
        context: CodeContext | str | None = None,
        env: Mapping[str, str] | None = None,
        timeout: Seconds | None = None,
        check: bool = False,
        on_stdout: TextHandler | None = None,
        on_stderr: TextHandler | None = None,
        on_result: ResultHandler | None = None,
        on_error: FailureHandler | None = None,
        max_output: int = DEFAULT_MAX_OUTPUT,
    ) -> Execution:
        """Runs code in a kernel that keeps its variables. It needs `code-interpreter-v1`.

        The kernel is `context`, or else the default one of `language`, or else Python's. `env`
        lasts for this execution. After `timeout`, or if the call is interrupted, so is the code.
        With `check`, an exception in the code or a timeout raises CodeError. The handlers get
        everything while it comes, and the execution has the first `max_output` bytes of it.
        """
        recorder = Recorder(
            {"stdout": on_stdout, "stderr": on_stderr, "result": on_result, "error": on_error},
            max_output,
        )
        execution = await execute(self.ports, code, language, context, env, timeout, recorder)
        if check and (execution.error or execution.timed_out):
            raise CodeError(execution)
        return execution

    async def start(
        self,
        command: Command,
        *,
        open_stdin: bool = False,
        env: Mapping[str, str] | None = None,
        cwd: GuestPath = "",
        user: str = "",
        timeout: Seconds | None = None,
        tag: str = "",
        detach: bool = False,
    ) -> Process:
        """Starts a command and returns at once.

        As with a pipe, it is held up once its output goes unread. With `detach` it never is, and
        only its newest output is kept: use that for a server. `attach` finds it by `tag`.
        """
        spec = _command(command, env, cwd, user, timeout, tag)
        spec.open_stdin = open_stdin
        return await self._start(spec, detach=detach)

    async def terminal(
        self,
        command: Command = ("bash", "--login"),
        *,
        columns: int = 80,
        rows: int = 24,
        env: Mapping[str, str] | None = None,
        cwd: GuestPath = "",
        user: str = "",
        timeout: Seconds | None = None,
        tag: str = "",
    ) -> Process:
        """Starts a command on a terminal. All of its output is stdout."""
        spec = _command(command, {"TERM": "xterm-256color", **(env or {})}, cwd, user, timeout, tag)
        spec.terminal.CopyFrom(processes_pb2.TerminalSize(columns=columns, rows=rows))
        return await self._start(spec, detach=False)

    async def _start(self, command: processes_pb2.Command, *, detach: bool) -> Process:
        request = processes_pb2.StartProcessRequest(
            sandbox_id=self.id, command=command, detach=detach, idempotency_key=new_key()
        )
        return await Process._open(self._transport, request)

    async def attach(self, process: int | str, *, offset: int | None = 0) -> Process:
        """Attaches by pid or tag to a process that runs or has lately exited.

        Its output is replayed from `offset`, or with None, not at all.
        """
        if isinstance(process, str):
            selector = processes_pb2.ProcessSelector(tag=process)
        else:
            selector = processes_pb2.ProcessSelector(pid=process)
        request = processes_pb2.AttachProcessRequest(
            sandbox_id=self.id, process=selector, offset=offset, skip_replay=offset is None
        )
        return await Process._open(self._transport, request)

    async def processes(self, *, include_exited: bool = False) -> list[ProcessInfo]:
        """The processes that were started through the API, oldest first."""
        request = processes_pb2.ListProcessesRequest(
            sandbox_id=self.id, include_exited=include_exited
        )
        reply = await self._transport.call(request, processes_pb2.ListProcessesResponse)
        return [_wire.process_info(process) for process in reply.processes]


def _command(
    command: Command,
    env: Mapping[str, str] | None,
    cwd: GuestPath,
    user: str,
    timeout: Seconds | None,
    tag: str,
) -> processes_pb2.Command:
    argv = ["/bin/sh", "-c", command] if isinstance(command, str) else command
    return processes_pb2.Command(
        argv=[_wire.to_bytes(word) for word in argv],
        env=env,
        cwd=_wire.to_bytes(cwd),
        user=user,
        timeout=_wire.duration(timeout),
        tag=tag,
    )
