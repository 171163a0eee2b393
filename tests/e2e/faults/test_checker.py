"""Each rule of the checker can fail: a sound history, and one small lie for each."""

from collections.abc import Callable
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
            Change("created", at(0), "s", "starting", "a", 1),
            Change("started", at(1), "s", "running", "a", 1),
            Change("created", at(24), "c", "starting", "b", 1),
            Change("started", at(25), "c", "running", "b", 1),
            Change("paused", at(40), "s", "paused", "a", 1, back_to=at(20)),
            Change("recovered", at(45), "s", "running", "b", 2),
            Change("deleted", at(98), "c", "deleted", "b", 1),
            Change("deleted", at(99), "s", "deleted", "b", 2),
        ],
        answers=[Answer("s", "a", at(2), at(39)), Answer("s", "b", at(44), at(46))],
        snapshot_times={"s": {at(20), at(55)}},
    )


def insert(history: History, *changes: Change) -> None:
    """Before the deletes."""
    history.changes[-2:-2] = changes


def copy_the_old_vm(history: History) -> None:
    """A save that was under way at the loss is acknowledged after it."""
    history.origins["c"] = Call("s", at(35), at(43))
    history.writes[-1] = write("c", 60, 10, 30)


def forget_a_survivor(history: History) -> None:
    history.writes[2] = write("s", 50, 10, 30)
    history.writes.append(write("s", 70, 10, 50))


LIES: list[tuple[str, Callable[[History], object]]] = [
    ("writes_last", lambda h: h.writes.append(write("s", 70, 50))),
    ("writes_last", lambda h: h.writes.append(write("c", 70, 60))),
    ("writes_last", lambda h: h.writes.insert(2, write("s", 42, 10))),
    ("writes_last", forget_a_survivor),
    ("saves_last", lambda h: h.saves.append(Call("s", at(33), at(34)))),
    ("saves_last", lambda h: insert(h, Change("failed", at(70), "c", "failed", "b", 1))),
    ("saves_last", lambda h: h.unusable.append("sandbox s")),
    ("superseded_traffic_is_refused", lambda h: h.answers.append(Answer("s", "a", at(2), at(41)))),
    ("superseded_traffic_is_refused", lambda h: h.answers.append(Answer("s", "a", at(47), at(48)))),
    ("superseded_snapshots_are_refused", lambda h: h.snapshot_times["s"].add(at(35))),
    (
        "superseded_snapshots_are_refused",
        lambda h: insert(h, Change("snapshot_created", at(70), "s", "running", "b", 1)),
    ),
    ("superseded_snapshots_are_refused", lambda h: h.writes.append(write("s", 70, 10, 30, 50))),
    ("superseded_snapshots_are_refused", copy_the_old_vm),
    ("quotas_hold", lambda h: setattr(h, "max_running", 1)),
    ("quotas_hold", lambda h: setattr(h, "max_sandboxes", 1)),
    ("events_are_whole", lambda h: h.changes.pop()),
    ("events_are_whole", lambda h: insert(h, Change("resumed", at(70), "c", "running", "b", 1))),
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
