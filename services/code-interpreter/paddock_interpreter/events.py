"""The lines of an execution's reply."""

from collections.abc import Mapping
from datetime import datetime, timezone
from typing import Any

from . import limits

Event = dict[str, Any]

KEEPALIVE: Event = {"type": "keepalive"}
END: Event = {"type": "end_of_execution"}

RESULT_FIELDS = {
    "text/plain": "text",
    "text/html": "html",
    "text/markdown": "markdown",
    "text/latex": "latex",
    "image/svg+xml": "svg",
    "image/png": "png",
    "image/jpeg": "jpeg",
    "application/pdf": "pdf",
    "application/json": "json",
    "application/javascript": "javascript",
    "e2b/data": "data",
    "e2b/chart": "chart",
}


def count(number: int) -> Event:
    return {"type": "number_of_executions", "execution_count": number}


def output(stream: str, text: str) -> Event:
    return {"type": stream, "text": text, "timestamp": datetime.now(timezone.utc).isoformat()}


def error(name: str, value: str, traceback: str = "") -> Event:
    return {"type": "error", "name": name, "value": value, "traceback": traceback}


def result(bundle: Mapping[str, Any], is_main: bool) -> Event:
    """`bundle` has the forms of one value, by MIME type."""
    known = {RESULT_FIELDS[kind]: form for kind, form in bundle.items() if kind in RESULT_FIELDS}
    extra = {kind: form for kind, form in bundle.items() if kind not in RESULT_FIELDS}
    return {"type": "result", "is_main_result": is_main, **known, "extra": extra}


def result_too_large() -> Event:
    limit = limits.RESULT_BYTES // limits.MIB
    return error("ResultTooLarge", f"a result may have at most {limit} MiB; write it to a file")
