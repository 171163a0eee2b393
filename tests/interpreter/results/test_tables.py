"""The `data` of DataFrames, and the `json` of lists and dicts."""

from typing import Any

import pytest

from .conftest import Show

IMPORTS = "import datetime, decimal, numpy as np, pandas as pd\n"


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("[1, 2]", [1, 2]),
        ("[1.5, np.nan, np.inf]", [1.5, None, None]),
        ("np.array([0.5], 'float32')", [0.5]),
        ("np.array([2**64 - 1], 'uint64')", [2**64 - 1]),
        ("[2**70, 1]", [str(2**70), 1]),
        ("pd.array([1, None], 'Int64')", [1, None]),
        ("pd.array([True, None], 'boolean')", [True, None]),
        ("pd.Categorical(['a', None])", ["a", None]),
        ("pd.to_datetime(['2024-02-29 12:30', None])", ["2024-02-29T12:30:00", None]),
        ("pd.date_range('2024', periods=1, tz='Asia/Tokyo')", ["2024-01-01T00:00:00+09:00"]),
        ("[datetime.date(2024, 1, 2), datetime.time(3)]", ["2024-01-02", "03:00:00"]),
        ("pd.to_timedelta([90], 's')", ["P0DT0H1M30S"]),
        ("pd.period_range('2024-01', periods=1, freq='M')", ["2024-01"]),
        ("[decimal.Decimal('0.10'), 1j, b'\\xff', {1}]", ["0.10", "1j", "b'\\xff'", "{1}"]),
        ("[np.array([1, np.nan]), {'k': np.int8(1)}]", [[1, None], {"k": 1}]),
        ("[np.longdouble(1.5), 'a']", [1.5, "a"]),
        ("['é\\n\"\\0\\u2028']", ['é\n"\0\u2028']),
        ("[]", []),
    ],
)
def test_cells(show: Show, cells: str, expected: list[Any]) -> None:
    table = show(f"{IMPORTS}pd.DataFrame({{'a': {cells}}})")
    assert (table.data, table.extra) == ({"a": expected}, {})
    assert "<table" in table.html


@pytest.mark.parametrize(
    ("columns", "names"),
    [
        ("[0, 1.5, '']", ["0", "1.5", ""]),
        ("['a', 'a.1', 'a']", ["a", "a.1", "a.2"]),
        ("[1, '1', None]", ["1", "1.1", "None"]),
        ("pd.MultiIndex.from_tuples([('a', ''), ('b', 0), ('b', 1)])", ["a", "b/0", "b/1"]),
    ],
)
def test_each_column_has_a_name_of_its_own(show: Show, columns: str, names: list[str]) -> None:
    table = show(f"{IMPORTS}pd.DataFrame([[1, 2, 3]], columns={columns})")
    assert list(table.data.items()) == list(zip(names, ([1], [2], [3]), strict=True))


@pytest.mark.parametrize(
    ("frame", "rows", "columns", "whole"),
    [
        ("np.zeros((10_001, 100), int)", 10_000, 100, (10_001, 100)),
        ("np.zeros((1, 10_001), int)", 1, 10_000, (1, 10_001)),
        ("['x' * 2**20] * 100_000", 7, 1, (100_000, 1)),
    ],
)
def test_a_huge_table_is_cut_and_says_so(
    show: Show, frame: str, rows: int, columns: int, whole: tuple[int, int]
) -> None:
    table = show(f"{IMPORTS}pd.DataFrame({frame})")
    assert [len(cells) for cells in table.data.values()] == [rows] * columns
    note = table.extra["paddock/omitted"]
    assert f"{rows} of {whole[0]} rows and {columns} of {whole[1]} columns" in note


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("{'a': [1, None], 2: (True,)}", {"a": [1, None], "2": [True]}),
        ("[np.arange(4).reshape(2, 2).T, np.float64('nan')]", [[[0, 2], [1, 3]], None]),
        ("[np.array(['2024-01-02', 'NaT'], 'M8[ns]')]", [["2024-01-02T00:00:00", None]]),
        ("[object()]", None),
        ("[datetime.date]", None),
        ("loop = []; loop.append(loop); loop", None),
        ("42", None),
    ],
)
def test_collections_as_json(show: Show, value: str, expected: Any) -> None:
    result = show(IMPORTS + value)
    assert result.text
    assert (result.json, result.extra) == (expected, {})


def test_a_huge_collection_keeps_its_text(show: Show) -> None:
    result = show("['x' * 2**23]")
    assert (result.json, len(result.text)) == (None, 2**23 + 4)
    assert result.extra == {"paddock/omitted": "json: it is larger than 8 MiB"}


def test_a_values_own_forms_stay(show: Show) -> None:
    own = "{'application/json': [1], 'text/markdown': '*a*'}"
    result = show(f"type('Own', (dict,), {{'_repr_mimebundle_': lambda *_, **__: {own}}})()")
    assert (result.json, result.markdown) == ([1], "*a*")
