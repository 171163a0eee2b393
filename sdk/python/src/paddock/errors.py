"""Every failure is a PaddockError: one class for each status code, and below those one for each
reason that the API gives."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

if TYPE_CHECKING:
    from paddock.builds import Build
    from paddock.executions import Execution
    from paddock.models import Result


class PaddockError(Exception):
    """`code` is gRPC's name for the status, and `reason` the API's stable word or "".
    `request_id` finds the call in the fleet's logs, and is "" if no gateway answered."""

    code: str = "UNKNOWN"
    reason: str = ""
    request_id: str = ""
    _kinds: ClassVar[dict[tuple[str, str], type[PaddockError]]] = {}

    def __init_subclass__(cls, code: str = "", reason: str = "") -> None:
        cls.code = code or cls.code
        cls.reason = reason
        if code or reason:
            PaddockError._kinds[code, reason] = cls

    @classmethod
    def from_status(cls, code: str, reason: str, message: str) -> PaddockError:
        kind = cls._kinds.get(("", reason)) or cls._kinds.get((code, "")) or PaddockError
        error = kind(message)
        error.code = code
        error.reason = reason
        return error


class ConfigurationError(PaddockError):
    """The address, the key or the CA file is missing or malformed."""


class CommandError(PaddockError):
    """A command that was run with `check=True` did not exit with 0."""

    def __init__(self, result: Result) -> None:
        super().__init__(result)
        self.result = result

    def __str__(self) -> str:
        return f"the command {self.result.status}\n{self.result.stderr[-2000:]}".rstrip()


class CodeError(PaddockError):
    """Code that was run with `check=True` raised an exception or timed out."""

    def __init__(self, execution: Execution) -> None:
        super().__init__(execution)
        self.execution = execution

    def __str__(self) -> str:
        error = self.execution.error
        if error is None:
            return "the code timed out"
        return f"{error.name}: {error.message[:2000]}\n{error.traceback[-2000:]}".rstrip()


class InterpreterReplyError(PaddockError):
    """The code interpreter failed, or something else answers on its port."""


class BuildError(PaddockError):
    """A build, or an image's conversion, failed or was cancelled. See `build.failure`."""

    def __init__(self, build: Build) -> None:
        super().__init__(build)
        self.build = build
        self.reason = build.failure.reason if build.failure else ""

    def __str__(self) -> str:
        failure = self.build.failure
        if failure is None:
            return f"the build is {self.build.state}"
        return f"{failure.message}\n{failure.output}".rstrip()


class InvalidArgumentError(PaddockError, code="INVALID_ARGUMENT"):
    """The request can never work as it is."""


class UnauthenticatedError(PaddockError, code="UNAUTHENTICATED"):
    """The key is unknown or revoked."""


class PermissionDeniedError(PaddockError, code="PERMISSION_DENIED"):
    """The key's role does not allow the call, or the guest refused it."""


class NotFoundError(PaddockError, code="NOT_FOUND"):
    """There is no such thing, or it is another tenant's."""


class AlreadyExistsError(PaddockError, code="ALREADY_EXISTS"):
    """The name is taken."""


class FailedPreconditionError(PaddockError, code="FAILED_PRECONDITION"):
    """The thing is not in a state that allows the call."""


class ResourceExhaustedError(PaddockError, code="RESOURCE_EXHAUSTED"):
    """A limit is reached."""


class AbortedError(PaddockError, code="ABORTED"):
    """Another change got in the way."""


class DeadlineExceededError(PaddockError, code="DEADLINE_EXCEEDED"):
    """No answer came in time. The call may still take effect."""


class UnavailableError(PaddockError, code="UNAVAILABLE"):
    """The fleet could not be reached, even with retries."""


class DataLossError(PaddockError, code="DATA_LOSS"):
    """Something that was stored is damaged."""


class SandboxNotFoundError(NotFoundError, reason="SANDBOX_NOT_FOUND"):
    """The sandbox was deleted, has expired, or never was."""


class TemplateNotFoundError(NotFoundError, reason="TEMPLATE_NOT_FOUND"):
    """There is no such template, tag or snapshot."""


class ProcessNotFoundError(NotFoundError, reason="PROCESS_NOT_FOUND"):
    """The sandbox remembers no such process."""


class CommandNotFoundError(NotFoundError, reason="COMMAND_NOT_FOUND"):
    """The program is not in the guest's PATH."""


class PathNotFoundError(NotFoundError, reason="FILE_NOT_FOUND"):
    """The guest or the volume has no such file or directory."""


class UserNotFoundError(NotFoundError, reason="USER_NOT_FOUND"):
    """The guest has no such user."""


class ShapeTooLargeError(InvalidArgumentError, reason="SHAPE_TOO_LARGE"):
    """No host could ever hold the sandbox."""


class IdempotencyKeyReusedError(InvalidArgumentError, reason="IDEMPOTENCY_KEY_REUSED"):
    """The key was used for a different request."""


class SandboxNotRunningError(FailedPreconditionError, reason="SANDBOX_NOT_RUNNING"):
    """The sandbox is starting, is paused or has failed."""


class PortNotOpenError(FailedPreconditionError, reason="PORT_NOT_OPEN"):
    """Nothing in the sandbox listens on the port."""


class SshNotInstalledError(FailedPreconditionError, reason="SSH_NOT_INSTALLED"):
    """The sandbox has no OpenSSH server."""


class NoInterpreterError(FailedPreconditionError):
    """The sandbox has no code interpreter, or it has stopped."""


class ContextNotFoundError(NotFoundError):
    """The code interpreter has no such context."""


class NoMatchingHostError(FailedPreconditionError, reason="NO_MATCHING_HOST"):
    """No host meets the sandbox's placement."""


class NoCapacityError(ResourceExhaustedError, reason="NO_CAPACITY"):
    """No host has room for the sandbox now. Nothing was made, so it is safe to try again."""


class QuotaExceededError(ResourceExhaustedError, reason="QUOTA_EXCEEDED"):
    """The call would take the tenant over its quota."""


class BudgetSpentError(ResourceExhaustedError, reason="BUDGET_SPENT"):
    """The sandbox and its forks have used up their compute time."""


class DiskFullError(ResourceExhaustedError, reason="DISK_FULL"):
    """The sandbox's disk is full."""


class AuditRecordNotFoundError(NotFoundError, reason="AUDIT_RECORD_NOT_FOUND"):
    """The audit log has no such record, or no longer."""


class SnapshotNotFoundError(NotFoundError, reason="SNAPSHOT_NOT_FOUND"):
    """There is no such snapshot, or none as old as the time that was asked for."""


class SnapshotDamagedError(DataLossError, reason="SNAPSHOT_DAMAGED"):
    """A chunk of the snapshot is damaged or missing."""


class MemoryNotLoadableError(FailedPreconditionError, reason="MEMORY_NOT_LOADABLE"):
    """No host can load the snapshot's memory. With `disk_only`, its disk still boots."""


class StoreFullError(ResourceExhaustedError, reason="STORE_FULL"):
    """The snapshot store has no room. The sandbox runs on."""


class PolicyInvalidError(InvalidArgumentError, reason="POLICY_INVALID"):
    """The message names the mistake and shows the right form. The old policy stays."""


class PolicyNotInForceError(UnavailableError, reason="POLICY_NOT_IN_FORCE"):
    """The change is kept, but a host did not confirm it. Its egress closes when its lease ends."""


class AuditBacklogError(UnavailableError, reason="AUDIT_BACKLOG"):
    """The call was not made, since its record would have to wait behind too many others."""


class OutOfScopeError(PermissionDeniedError, reason="OUT_OF_SCOPE"):
    """An agent's key, or a narrowed fork, asked for more than its chain has."""


class RuleSetNotFoundError(NotFoundError, reason="RULE_SET_NOT_FOUND"):
    """The operator has defined no such rule set."""


class RuleSetInUseError(FailedPreconditionError, reason="RULE_SET_IN_USE"):
    """A ceiling or a sandbox includes the rule set."""


class ToolServerNotFoundError(NotFoundError, reason="TOOL_SERVER_NOT_FOUND"):
    """The tenant has no such tool server."""


class ToolServerFailedError(FailedPreconditionError, reason="TOOL_SERVER_FAILED"):
    """It could not be started or reached, or did not list its tools."""


class ToolChangedError(FailedPreconditionError, reason="TOOL_CHANGED"):
    """The server no longer offers a definition that was to be accepted."""


class SecretNotFoundError(NotFoundError, reason="SECRET_NOT_FOUND"):
    """The tenant has no such secret."""


class ApprovalNotFoundError(NotFoundError, reason="APPROVAL_NOT_FOUND"):
    """The tenant has no such approval, or no longer."""


class ApprovalNotPendingError(FailedPreconditionError, reason="APPROVAL_NOT_PENDING"):
    """It has been decided, has expired, or the sandbox has stopped waiting."""


class RecipeInvalidError(InvalidArgumentError, reason="RECIPE_INVALID"):
    """The message names the Dockerfile's line, or the step."""


class BuildNotFoundError(NotFoundError, reason="BUILD_NOT_FOUND"):
    """The tenant has no such build, or it has expired."""


class VolumeNotFoundError(NotFoundError, reason="VOLUME_NOT_FOUND"):
    """The tenant has no such volume."""


class VolumeFullError(ResourceExhaustedError, reason="VOLUME_FULL"):
    """The volume has reached its limit of bytes or of files."""


class VolumeDamagedError(DataLossError, reason="VOLUME_DAMAGED"):
    """A chunk or a row of the volume is damaged or missing."""


class NotOwnerError(PermissionDeniedError, reason="NOT_OWNER"):
    """It belongs to another owner in the tenant."""


class RateLimitedError(ResourceExhaustedError, reason="RATE_LIMITED"):
    """The tenant makes too many calls, or leaves too much unread."""


class WatcherNotFoundError(NotFoundError, reason="WATCHER_NOT_FOUND"):
    """The sandbox has no such watcher."""


class WebhookNotFoundError(NotFoundError, reason="WEBHOOK_NOT_FOUND"):
    """The tenant has no such webhook."""


class ApprovalBodyErasedError(FailedPreconditionError, reason="APPROVAL_BODY_ERASED"):
    """The approval's body is no longer kept."""


class ImageNotFoundError(NotFoundError, reason="IMAGE_NOT_FOUND"):
    """The registry or the tenant has no such image."""


class UploadNotFoundError(NotFoundError, reason="UPLOAD_NOT_FOUND"):
    """The tenant has no such upload, or it has expired."""


class TooManyBuildsError(ResourceExhaustedError, reason="TOO_MANY_BUILDS"):
    """Too many of the tenant's builds are unfinished."""


class TemplateStartingError(FailedPreconditionError, reason="TEMPLATE_STARTING"):
    """The host is still starting the template's server. Nothing was made: try again."""
