"""The real template, through E2B's unchanged code interpreter SDK."""

import base64
import secrets
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import pytest
from e2b import Template
from e2b_code_interpreter import Execution, Sandbox

from harness import Fleet
from harness.interpreter import TEMPLATE

from . import sales

pytestmark = pytest.mark.usefixtures("interpreter_fleet")

# The first snapshot of a fleet also stores the template.
PATIENCE = 1200
DRAW = "import random, numpy.random as r\n[random.random(), r.rand(), r.default_rng().random()]"


@pytest.fixture(scope="module")
def sandbox(interpreter_fleet: Fleet) -> Iterator[Sandbox]:
    with Sandbox.create(timeout=3600) as shared:
        yield shared


def run(sandbox: Sandbox, code: str, language: str | None = None) -> Execution:
    execution = sandbox.run_code(code, language=language, timeout=PATIENCE)
    assert execution.error is None
    return execution


def check_excel_in_plot_out(sandbox: Sandbox) -> None:
    sandbox.files.write("sales.xlsx", sales.workbook())
    (table,) = run(sandbox, sales.READ).results
    assert list(table.data) == ["Day", "Region", "Revenue"]
    rows = [(f"{day}T00:00:00", region, revenue) for day, region, revenue in sales.ROWS]
    assert list(zip(*table.data.values(), strict=True)) == rows

    execution = run(sandbox, sales.PLOT)
    assert execution.logs.stderr == [], "a warning, such as of a glyph that no font has"
    (plot,) = execution.results
    sales.check_picture(base64.b64decode(plot.png))
    chart = plot.chart
    assert (chart.type, chart.title, chart.y_unit) == ("bar", "Revenue by region", "EUR")
    assert {bar.label: bar.value for bar in chart.elements} == sales.TOTALS


def test_an_excel_file_goes_in_and_a_plot_comes_out(sandbox: Sandbox) -> None:
    check_excel_in_plot_out(sandbox)


def write_wheel(folder: Path) -> str:
    """Of a package that no index has. Returns its name."""
    name, info = "house_style-1.0-py3-none-any.whl", "house_style-1.0.dist-info"
    files = {
        "house_style.py": "TITLE = 'In the house style'\n",
        f"{info}/METADATA": "Metadata-Version: 2.1\nName: house-style\nVersion: 1.0\n"
        "Requires-Dist: matplotlib\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/RECORD": "",
    }
    with zipfile.ZipFile(folder / name, "w") as wheel:
        for path, text in files.items():
            wheel.writestr(path, text)
    return name


@pytest.mark.timeout(3600)
def test_the_same_from_a_template_that_adds_a_package(sandbox: Sandbox, tmp_path: Path) -> None:
    wheel, name = write_wheel(tmp_path), f"styled-{secrets.token_hex(4)}"
    template = (
        Template(file_context_path=tmp_path)
        .from_template(TEMPLATE)
        .copy(wheel, f"/opt/{wheel}")
        .pip_install(["--no-index", f"/opt/{wheel}"])
    )
    Template.build(template, name, on_build_logs=print)
    with Sandbox.create(name, timeout=3600) as styled:
        check_excel_in_plot_out(styled)
        code = "import house_style\ntotals.plot.pie(title=house_style.TITLE);"
        assert run(styled, code).results[0].chart.title == "In the house style"
    Template.delete(name)
    assert sandbox.run_code("import house_style").error.name == "ModuleNotFoundError"


@pytest.mark.timeout(1800)
def test_forks_keep_the_variables_and_then_diverge(sandbox: Sandbox) -> None:
    run(sandbox, f"import pandas as pd\nframe = pd.DataFrame({{'n': [1]}})\n{DRAW}")
    run(sandbox, "let kept = Math.random() >= 0", "js")
    with ExitStack() as stack:
        children = sandbox.fork(count=2, timeout=3600, request_timeout=PATIENCE)
        family = [sandbox, *map(stack.enter_context, children)]
        for number, member in enumerate(family):
            run(member, f"frame.loc[1] = {number}")
        tables = [run(member, "frame").results[0].data for member in family]
        assert tables == [{"n": [1, 0]}, {"n": [1, 1]}, {"n": [1, 2]}]

        drawn = [number for member in family for number in run(member, DRAW).results[0].json]
        assert len(set(drawn)) == 9
        in_node = {float(run(member, "kept && Math.random()", "js").text) for member in family}
        assert len(in_node) == 3
        ids = [run(member, "import os; os.environ['E2B_SANDBOX_ID']").text for member in family]
        assert ids == [member.sandbox_id for member in family]


@pytest.mark.timeout(1800)
def test_a_pause_keeps_the_variables(sandbox: Sandbox) -> None:
    count = run(sandbox, "before_pause = 6 * 7").execution_count
    run(sandbox, "before_pause=43", "bash")
    assert sandbox.pause(request_timeout=PATIENCE)
    resumed = Sandbox.connect(sandbox.sandbox_id, timeout=3600, request_timeout=PATIENCE)
    after = run(resumed, "before_pause")
    assert (after.text, after.execution_count) == ("42", count + 1)
    assert run(resumed, "echo $before_pause", "bash").logs.stdout == ["43\n"]


def test_a_dead_kernel_restarts(sandbox: Sandbox) -> None:
    died = sandbox.run_code("lost = 1\nimport os\nos.kill(os.getpid(), 9)", timeout=PATIENCE)
    assert died.error is not None
    assert run(sandbox, "'lost' in globals()").text == "False"
    check_excel_in_plot_out(sandbox)
