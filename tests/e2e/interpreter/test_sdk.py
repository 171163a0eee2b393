"""The real template, through our own SDK."""

import re
from collections.abc import Iterator
from pathlib import Path

import pytest

import paddock
from harness import Fleet
from harness.cli import ROOT
from harness.interpreter import TEMPLATE
from paddock import Sandbox

from . import sales

pytestmark = pytest.mark.usefixtures("interpreter_fleet")


@pytest.fixture(scope="module")
def sandbox(interpreter_fleet: Fleet) -> Iterator[Sandbox]:
    with Sandbox.create(TEMPLATE, env={"WHOSE": "sandbox"}, ephemeral=True) as shared:
        yield shared


def test_an_excel_file_goes_in_and_a_plot_comes_out(sandbox: Sandbox) -> None:
    sandbox.files.write("sales.xlsx", sales.workbook())
    (table,) = sandbox.run_code(sales.READ, check=True).results
    assert table.data["Revenue"] == [revenue for _, _, revenue in sales.ROWS]
    (plot,) = sandbox.run_code(sales.PLOT, check=True).results
    sales.check_picture(plot.png)
    assert {bar.label: bar.value for bar in plot.chart.bars} == sales.TOTALS
    assert (plot.chart.x.label, plot.chart.y.unit) == ("Region", "EUR")


def test_the_example_of_the_manual(monkeypatch: pytest.MonkeyPatch, tmp_path: Path) -> None:
    programs = re.findall(r"```python\n(.*?)```", (ROOT / "sdk/python/README.md").read_text(), re.S)
    (program,) = [each for each in programs if TEMPLATE in each]
    monkeypatch.chdir(tmp_path)
    Path("sales.xlsx").write_bytes(sales.workbook())
    printed: list[object] = []
    exec(program, {"Sandbox": Sandbox, "Path": Path, "print": printed.append})
    assert printed == ["5", [(region, revenue) for _, region, revenue in sales.ROWS]]
    assert Path("sales.png").read_bytes().startswith(b"\x89PNG")


def test_the_common_packages_are_loaded_but_not_in_the_way(sandbox: Sandbox) -> None:
    context = sandbox.contexts.create()
    common = {"numpy", "pandas", "matplotlib", "scipy", "sklearn", "seaborn", "plotly", "openpyxl"}
    code = "import sys; [list(sys.modules), list(globals())]"
    loaded, named = sandbox.run_code(code, context=context, check=True).results[0].json
    assert common <= set(loaded)
    assert not (common | {"np", "pd", "plt"}) & set(named)
    sandbox.contexts.delete(context)


@pytest.mark.timeout(1800)
def test_every_listed_package_imports(sandbox: Sandbox) -> None:
    listing = (ROOT / "services/code-interpreter/packages/requirements.in").read_text()
    modules = {
        "beautifulsoup4": "bs4",
        "ipython": "IPython",
        "opencv-python": "cv2",
        "pillow": "PIL",
        "python-dateutil": "dateutil",
        "python-docx": "docx",
        "scikit-image": "skimage",
        "scikit-learn": "sklearn",
    }
    names = [modules.get(name, name) for name in re.findall(r"^[\w-]+", listing, re.M)]
    context = sandbox.contexts.create()
    sandbox.run_code(f"import {', '.join(names)}", context=context, check=True)
    sandbox.contexts.delete(context)


@pytest.mark.parametrize(
    ("language", "code"),
    [
        ("python", "import os; print(os.environ['WHOSE'])"),
        ("bash", "echo $WHOSE"),
        ("javascript", "console.log(process.env.WHOSE)"),
        ("typescript", "console.log(process.env.WHOSE as string)"),
    ],
)
def test_variables_last_for_one_execution(sandbox: Sandbox, language: str, code: str) -> None:
    assert sandbox.run_code(code, language=language, env={"WHOSE": "call"}).stdout == "call\n"
    assert sandbox.run_code(code, language=language).stdout == "sandbox\n"


def test_a_contexts_life(sandbox: Sandbox) -> None:
    context = sandbox.contexts.create(cwd=Path("/tmp"))
    assert context in sandbox.contexts.list()
    assert sandbox.run_code("import os; own = os.getcwd(); own", context=context).text == "/tmp"
    assert sandbox.run_code("own").error.name == "NameError"
    sandbox.contexts.restart(context.id)
    assert sandbox.run_code("own", context=context).error.name == "NameError"
    sandbox.contexts.delete(context)
    with pytest.raises(paddock.ContextNotFoundError):
        sandbox.run_code("1", context=context)
    with pytest.raises(paddock.InvalidArgumentError, match="cobol"):
        sandbox.contexts.create("cobol")


def test_leaving_interrupts_the_code_and_keeps_its_variables(sandbox: Sandbox) -> None:
    def give_up(text: str) -> None:
        raise KeyboardInterrupt

    forever = "import time; kept = 42; print('begun'); time.sleep(1e6)"
    with pytest.raises(KeyboardInterrupt):
        sandbox.run_code(forever, on_stdout=give_up)
    assert sandbox.run_code("kept").text == "42"
    assert sandbox.run_code(forever, timeout=2).timed_out
    assert sandbox.run_code("kept").text == "42"


@pytest.mark.timeout(1800)
def test_a_rollback_takes_the_variables_back() -> None:
    with Sandbox.create(TEMPLATE) as sandbox:
        sandbox.run_code("state = 'before'", check=True)
        point = sandbox.snapshot()
        sandbox.run_code("state = 'after'", check=True)
        sandbox.rollback(point)
        assert sandbox.run_code("state").text == "before"
