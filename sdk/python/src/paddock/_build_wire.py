"""Between the messages of templates and the SDK's own types."""

from __future__ import annotations

from paddock import _policy_wire, _wire, builds, recipe
from paddock.errors import InvalidArgumentError
from paddock.v1 import sandboxes_pb2
from paddock.v1 import templates_pb2 as pb


def _step(step: recipe.Step) -> pb.Step:
    message = pb.Step(skip_cache=getattr(step, "skip_cache", False))
    match step:
        case recipe.Run():
            message.run.CopyFrom(pb.Step.Run(command=step.command, user=step.user))
        case recipe.Copy():
            message.copy.sources.extend(_wire.texts(step.sources))
            message.copy.destination = step.destination
            message.copy.owner = step.owner
            message.copy.mode = step.mode
        case recipe.Env():
            message.env.SetInParent()
            for name, value in step.variables.items():
                message.env.variables.add(name=name, value=value)
        case recipe.Workdir():
            message.workdir = step.path
        case recipe.User():
            message.user.CopyFrom(pb.Step.User(name=step.name, create=step.create))
        case recipe.Shell():
            message.shell.CopyFrom(pb.Step.Shell(argv=_wire.texts(step.argv)))
        case _:
            raise InvalidArgumentError(f"{step!r} is no step; use Run, Copy, Env and the like")
    return message


def recipe_message(given: recipe.Recipe) -> pb.Recipe:
    """All of it that needs no file."""
    has_image = bool(given.from_image or given.from_archive)
    if has_image and given.from_template:
        raise InvalidArgumentError("start from an image or from a template, not both")
    if given.registry_credentials and not given.from_image:
        raise InvalidArgumentError(
            "registry_credentials needs from_image; else use credentials_by_registry"
        )
    image = _wire.image_source(given.from_image, given.registry_credentials, given.pull_policy)
    return pb.Recipe(
        image=image if has_image else None,
        template=given.from_template or None,
        dockerfile=_wire.to_bytes(given.dockerfile_text),
        steps=map(_step, given.steps),
        args=given.args,
        target=given.target,
        credentials={
            host: sandboxes_pb2.RegistryCredentials(username=each.username, password=each.password)
            for host, each in given.credentials_by_registry.items()
        },
        pull_policy=_wire.enum_name(sandboxes_pb2.PullPolicy, given.pull_policy),
        start_command=given.start_command,
        ready_command=given.ready_command,
        ready_timeout=_wire.duration(given.ready_timeout),
        shape=sandboxes_pb2.Shape(
            vcpus=given.vcpus, memory_mib=given.memory_mib, disk_mib=given.disk_mib
        ),
        extra_disk_mib=given.extra_disk_mib,
        policy=_policy_wire.policy_message(given.policy, given.allow, given.secrets),
        skip_cache=given.skip_cache,
        timeout=_wire.duration(given.timeout),
    )


def _config(message: pb.TemplateConfig) -> builds.TemplateConfig:
    return builds.TemplateConfig(
        user=message.user,
        workdir=message.workdir,
        env=dict(message.env),
        start_argv=list(message.start_argv),
        ready_argv=list(message.ready_argv),
        labels=dict(message.labels),
        exposed_ports=list(message.exposed_ports),
        entrypoint=list(message.entrypoint),
        cmd=list(message.cmd),
        shell=list(message.shell),
        start_user=message.start_user,
        start_workdir=message.start_workdir,
    )


def _failure(message: pb.BuildFailure) -> builds.BuildFailure:
    phase = _wire.word(builds.BuildPhase, pb.BuildPhase, message.phase)
    return builds.BuildFailure(
        message.message,
        message.reason,
        phase,
        message.step,
        message.command,
        message.output,
        message.user,
    )


def build(message: pb.Build) -> builds.Build:
    return builds.Build(
        id=message.id,
        template=message.template,
        tags=list(message.tags),
        state=_wire.word(builds.BuildState, pb.BuildState, message.state),
        create_time=_wire.time(message.create_time),
        end_time=_wire.optional_time(message, "end_time"),
        failure=_failure(message.failure) if message.HasField("failure") else None,
        origin=message.origin,
        vcpus=message.shape.vcpus,
        memory_mib=message.shape.memory_mib,
        disk_mib=message.shape.disk_mib,
        config=_config(message.config) if message.HasField("config") else None,
        step_count=message.step_count,
        run_step_count=message.run_step_count,
        cached_step_count=message.cached_step_count,
        stored_bytes=message.stored_bytes,
    )


def log_entry(message: pb.BuildLogEntry) -> builds.BuildLogEntry:
    phase = _wire.word(builds.BuildPhase, pb.BuildPhase, message.phase)
    return builds.BuildLogEntry(
        _wire.time(message.time), phase, message.step, message.output, message.text
    )


def template(message: pb.Template, current: builds.Build | None = None) -> builds.Template:
    return builds.Template(
        id=message.id,
        name=message.name,
        tags={tag.name: tag.build_id for tag in message.tags},
        create_time=_wire.time(message.create_time),
        update_time=_wire.time(message.update_time),
        build_count=message.build_count,
        latest_state=_wire.word(builds.BuildState, pb.BuildState, message.latest_state),
        build=current,
        stock=message.stock,
    )


def image(message: pb.Image) -> builds.Image:
    return builds.Image(
        digest=message.digest,
        references=list(message.references),
        config=_config(message.config),
        layer_bytes=message.layer_bytes,
        stored_bytes=message.stored_bytes,
        create_time=_wire.time(message.create_time),
        use_time=_wire.time(message.use_time),
        expire_time=_wire.time(message.expire_time),
    )


def upload(message: pb.Upload) -> builds.Upload:
    return builds.Upload(message.key, message.digest, message.size, _wire.time(message.expire_time))
