"""Each rule of the checker can fail: a sound history, and one small lie for each."""

from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from faults.checker import check
from faults.history import Answer, Call, Change, History, Write
from faults.nemesis import LOSSES, OTHERS, plan


def at(second: int) -> datetime:
    return datetime.fromtimestamp(second, UTC)


def write(sandbox_id: str, second: int, *seen: int) -> Write:
    """Its number is its time."""
    return Write(sandbox_id, at(second), at(second + 1), second, frozenset({second, *seen}))


def sound() -> History:
    """`s` is saved at 20, loses its host at 40 and with it the write of 30. `c` is its copy."""
    save = Call("s", at(19), at(21))
    return History(
        max_sandboxes=2,
        max_running=2,
        writes=[write("s", 10), write("s", 30, 10), write("s", 50, 10), write("c", 60, 10)],
        saves=[save],
        origins={"c": save},
        changes=[
            Change("started", at(1), "s", "running", "a", 1),
            Change("started", at(25), "c", "running", "b", 1),
            Change("paused", at(40), "s", "paused", "a", 1, back_to=at(20)),
            Change("recovered", at(45), "s", "running", "b", 2),
        ],
        answers=[Answer("s", "a", at(2), at(39)), Answer("s", "b", at(44), at(46))],
        snapshot_times={"s": {at(20), at(55)}},
    )


LIES: list[tuple[str, Callable[[History], object]]] = [
    ("writes_last", lambda h: h.writes.append(write("s", 70, 50))),
    ("writes_last", lambda h: h.writes.append(write("c", 70, 60))),
    ("writes_last", lambda h: h.writes.append(write("s", 42, 10, 30))),
    ("saves_last", lambda h: h.saves.append(Call("s", at(33), at(34)))),
    ("saves_last", lambda h: h.changes.append(Change("failed", at(70), "c", "failed", "b", 1))),
    ("saves_last", lambda h: h.unusable.append("sandbox s")),
    ("superseded_traffic_is_refused", lambda h: h.answers.append(Answer("s", "a", at(2), at(41)))),
    ("superseded_traffic_is_refused", lambda h: h.answers.append(Answer("s", "a", at(47), at(48)))),
    ("superseded_snapshots_are_refused", lambda h: h.snapshot_times["s"].add(at(35))),
    (
        "superseded_snapshots_are_refused",
        lambda h: h.changes.append(replace(h.changes[0], time=at(70), host_id="b")),
    ),
    ("quotas_hold", lambda h: setattr(h, "max_running", 1)),
    ("quotas_hold", lambda h: setattr(h, "max_sandboxes", 1)),
    ("nothing_leaks", lambda h: h.leftovers.append("a VMM")),
]


def test_a_sound_history_passes() -> None:
    assert check(sound()) == {}


@pytest.mark.parametrize(("rule", "lie"), LIES)
def test_each_lie_breaks_its_rule(rule: str, lie: Callable[[History], object]) -> None:
    history = sound()
    lie(history)
    assert list(check(history)) == [rule]


def test_a_seed_fixes_the_faults_and_all_kinds_come_up() -> None:
    rounds = plan(7, 100)
    assert rounds == plan(7, 100) != plan(8, 100)
    faults = [name for each in rounds for name in each.faults]
    assert len(faults) == 100
    assert set(faults) == {*LOSSES, *OTHERS}
