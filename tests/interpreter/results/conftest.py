from collections.abc import Callable, Iterator

import pytest
from e2b_code_interpreter import Result
from served import Server

Show = Callable[[str], Result]


@pytest.fixture(scope="package")
def show(server: Server) -> Iterator[Show]:
    """Runs code that must have one result, and must neither fail nor warn."""
    with server.context() as context:

        def result_of(code: str) -> Result:
            execution = server.sandbox.run_code(code, context=context, timeout=0)
            assert (execution.error, execution.logs.stderr) == (None, [])
            (result,) = execution.results
            return result

        yield result_of
