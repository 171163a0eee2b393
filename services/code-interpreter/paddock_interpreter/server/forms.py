"""The bodies of requests. Each function raises Refusal for what is wrong."""

import json
from typing import Any

from ..kernels.kernel import Cell
from .refusal import Refusal

Form = dict[str, Any]


def parse_form(body: bytes | bytearray, fields: tuple[str, ...]) -> Form:
    try:
        form = json.loads(body or b"{}")
    except (ValueError, RecursionError) as cause:
        raise Refusal(400, f"the body is not JSON: {cause}") from None
    if not isinstance(form, dict):
        raise Refusal(400, "the body must be a JSON object")
    for name, value in form.items():
        if name not in fields and value is not None:
            raise Refusal(400, f"unknown field {name[:100]!r}; the fields are {', '.join(fields)}")
    return form


def check_text(value: object, what: str) -> str:
    if not isinstance(value, str):
        raise Refusal(400, f"{what} must be a string")
    try:
        value.encode()
    except UnicodeEncodeError:
        raise Refusal(400, f"{what} has half of a surrogate pair") from None
    return value


def optional_text(form: Form, name: str) -> str:
    """Empty if it is absent."""
    return "" if form.get(name) is None else check_text(form[name], name)


def read_variables(variables: object) -> dict[str, str]:
    if variables is None:
        return {}
    if not isinstance(variables, dict):
        raise Refusal(400, "env_vars must be an object")
    for name, value in variables.items():
        what = f"the variable {name[:100]!r}"
        if not check_text(name, what) or "=" in name or "\0" in name:
            raise Refusal(400, f"{what} needs a name, without '=' or NUL")
        if "\0" in check_text(value, what):
            raise Refusal(400, f"{what} cannot hold a NUL")
    return variables


def read_cell(form: Form) -> Cell:
    code = check_text(form.get("code"), "code").removeprefix("\N{BYTE ORDER MARK}")
    # bash, also behind IPython's `%%bash`, would take the carriage returns for a part of the code.
    return Cell(code.replace("\r\n", "\n"), read_variables(form.get("env_vars")))
