"""Finding audit records, and checking exports."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from harness.cli import Cli
from harness.waiting import wait_until
from paddock import AuditRecord, Client


def recorded(client: Client, having: Mapping[str, object] = {}, **filters: Any) -> AuditRecord:
    """Waits for the newest record that passes the filters, and is `having` these values among its
    fields, its details or its traffic's."""

    def matches(record: AuditRecord) -> bool:
        traffic = vars(record.egress) if record.egress else {}
        known = {**traffic, **record.details, **vars(record)}
        return all(known.get(name) == value for name, value in having.items())

    def find() -> AuditRecord | None:
        return next(filter(matches, client.audit.list(newest_first=True, **filters)), None)

    try:
        return wait_until(find, f"a record with {filters} and {having}", timeout=120)
    except AssertionError:
        print(*client.audit.list(**filters), sep="\n")
        raise


def verified_export(cli: Cli, path: Path) -> Any:
    """Exports the log to `path`, and returns what `audit verify` says of it."""
    cli("audit", "export", path)
    return cli.json("audit verify", path)
