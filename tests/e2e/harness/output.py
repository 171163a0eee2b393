from paddock import Process, Sandbox


def read_until(process: Process, marker: bytes) -> bytes:
    """The process's output up to the piece that completes `marker`."""
    seen = b""
    for piece in process.output():
        seen += piece.data
        if marker in seen:
            return seen
    raise AssertionError(f"the process {process.status} after {seen!r}, without {marker!r}")


def output_of(sandbox: Sandbox, script: str, user: str = "") -> str:
    """The stripped stdout of a script that must succeed."""
    result = sandbox.run(script, user=user)
    if result.exit_code != 0:
        kernel_log = sandbox.run("dmesg | tail", user="root").stdout
        raise AssertionError(f"{script}: {result}\n{kernel_log}")
    return result.stdout.strip()
