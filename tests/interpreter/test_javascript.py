"""JavaScript and TypeScript, as E2B's client sees them."""

import pytest
from e2b_code_interpreter import Sandbox
from served import Server, has_node, stdout

pytestmark = pytest.mark.skipif(not has_node(), reason="no micromamba here to fetch Node.js")


@pytest.mark.parametrize("language", ["js", "ts"])
def test_names_last_and_can_be_declared_again(sandbox: Sandbox, language: str):
    for number in (1, 2):
        declarations = f"""
            import {{ basename }} from "node:path";
            const a = await Promise.resolve({number});
            class B {{ static b = {number} }}
            export function c() {{ return {number} }}"""
        assert sandbox.run_code(declarations, language).error is None
        assert sandbox.run_code("basename(`/${a}${B.b}${c()}`)", language).text == f"{number}" * 3


def test_a_cell_may_hide_a_global(server: Server, sandbox: Sandbox):
    with server.context("js") as context:
        sandbox.run_code("function process(x) { return x }; const Buffer = 1", context=context)
        code = "import 'fs'; console.log(process(Buffer))"
        assert stdout(sandbox.run_code(code, context=context, envs={"A": "b"})) == "1\n"


def test_a_name_can_change_its_kind(sandbox: Sandbox):
    for code in ("const os = require('os')", "import os from 'os'", "let os = 1", "class os {}"):
        assert sandbox.run_code(code, "js").error is None


@pytest.mark.parametrize(
    ("code", "text"),
    [
        ("const nothing = 1", None),
        ("null", "null"),
        ("", None),
        ("for (const n of [1]) n // no expression", None),
        ("let before = 1\n;(before, 2);; // comment", "2"),
        ("import('path').then(({ sep }) => sep)", "/"),
        ("2n ** 64n", "18446744073709551616n"),
        ("({ a: [1, NaN] })", "{ a: [ 1, NaN ] }"),
        ("(async () => 'awaited')()", "awaited"),
        ("import os, * as all from 'os'; os.EOL === all.EOL", "true"),
        ("import { sep as slash } from 'path'\nslash", "/"),
        ("(await import('path')).sep + require('path').sep", "//"),
        ("'import x from \"y\"' // export", 'import x from "y"'),
        ("require('fs').readFileSync(0, 'utf8') + '.'", "."),
    ],
)
def test_the_last_value_is_the_main_result(sandbox: Sandbox, code: str, text: str | None):
    execution = sandbox.run_code(code, "javascript")
    assert (execution.error, execution.text) == (None, text)


@pytest.mark.parametrize(
    "code",
    [
        "interface P { x: number }; const p: P = { x: 42 }; p.x satisfies number",
        "import type { Stats } from 'fs'; enum E { A = 42 }; E.A",
        "import { PathLike, readFileSync } from 'fs'; namespace N { export const a = 42 }; N.a",
        "class Q<T> { constructor(readonly x: T) {} }; new Q(42).x",
    ],
)
def test_typescript(sandbox: Sandbox, code: str):
    assert sandbox.run_code(code, "typescript").text == "42"


def test_modules_come_from_the_working_directory(server: Server, sandbox: Sandbox):
    package = server.home / "node_modules/answer"
    package.mkdir(parents=True)
    (package / "index.js").write_text("module.exports = Object.fromEntries([['n', 40]])")
    (server.home / "two.mjs").write_text("export const two = 2")
    code = "import { n } from 'answer'; import { two } from './two.mjs';"
    code += "[n + two, require('answer').n]"
    assert sandbox.run_code(code, "js").text == "[ 42, 40 ]"


def test_output_of_every_origin_arrives_in_order(sandbox: Sandbox):
    code = """console.log("log", 1); console.error("problem");
        require("child_process").execSync("echo child", { stdio: "inherit" });
        process.stdout.write("written")"""
    execution = sandbox.run_code(code, "js")
    assert stdout(execution) == "log 1\nchild\nwritten"
    assert execution.logs.stderr == ["problem\n"]


@pytest.mark.parametrize(
    ("language", "code", "name", "value"),
    [
        ("js", "missing", "ReferenceError", "missing is not defined"),
        ("js", "await Promise.reject(new RangeError('far'))", "RangeError", "far"),
        ("js", "throw 'text'", "Error", "text"),
        ("js", "1 +\n+ )", "SyntaxError", "Unexpected token (2:2)"),
        ("js", "import { nope } from 'fs'", "SyntaxError", "no export named 'nope'"),
        ("js", "import 'not-installed'", "Error", "not-installed"),
        ("js", "'x'.repeat(2 ** 26)", "ResultTooLarge", "64 MiB"),
        ("ts", "const x: = 1", "SyntaxError", "Unexpected token"),
    ],
)
def test_the_context_outlives(sandbox: Sandbox, language: str, code: str, name: str, value: str):
    sandbox.run_code(f"var kept = {name!r}", language)
    error = sandbox.run_code(code, language).error
    assert error.name == name
    assert value in error.value
    assert sandbox.run_code("kept", language).text == name


def test_a_traceback_has_the_cells_line(sandbox: Sandbox):
    error = sandbox.run_code("import {\n sep\n} from 'path'\nthrow new Error('here')", "js").error
    assert error.traceback == "Error: here\n    at cell:4:7"
    error = sandbox.run_code("throw Error('at once')", "js").error
    assert error.traceback == "Error: at once\n    at cell:1:7"


def test_a_fault_outside_the_cell_is_only_reported(sandbox: Sandbox):
    code = """setTimeout(() => { throw new Error("in a timer") }); Promise.reject(Error("dropped"));
        await new Promise((resolve) => setTimeout(resolve, 1, "went on"))"""
    execution = sandbox.run_code(code, "js")
    assert execution.text == "went on"
    assert "in a timer" in "".join(execution.logs.stderr)
    assert "dropped" in "".join(execution.logs.stderr)
