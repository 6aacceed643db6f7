import pytest

from capsnb import Study, waiting
from capsnb.training import local, schedule
from capsnb.training.meter import Meter


@pytest.fixture
def workers(monkeypatch):
    monkeypatch.setattr(schedule.joblib, "cpu_count", lambda: 4)
    monkeypatch.setattr(schedule.shutil, "which", lambda _: None)
    monkeypatch.setenv("CAPSNB_MEMORY_GB", "64")

    def count(profile="quick", studies="routing"):
        study = Study(profile=profile, seeds=1)
        return schedule.worthwhile_workers(study.jobs(studies), study.card)

    return count


def test_only_long_runs_are_made_side_by_side(workers):
    assert (workers(), workers("smoke", "core"), workers(studies="core")) == (4, None, 3)


@pytest.mark.parametrize(
    ("runs", "count", "sharing"), [(1, 6, 0), (4, 4, 0), (5, 5, 2), (7, 7, 6), (5, 4, 0), (8, 8, 0), (20, 4, 0)]
)
def test_on_four_cores_the_shortest_runs_share_in_pairs(workers, runs, count, sharing):
    assert [nice > 0 for nice in local.niceness(runs, count)] == [False] * (runs - sharing) + [True] * sharing


def test_no_workers_start_without_the_memory_for_them_or_beside_a_gpu(workers, monkeypatch):
    monkeypatch.setenv("CAPSNB_MEMORY_GB", "3")
    assert workers() is None
    monkeypatch.setenv("CAPSNB_MEMORY_GB", "64")
    monkeypatch.setattr(schedule.shutil, "which", lambda name: name)
    assert workers() is None


def test_a_finished_run_tells_the_time_left(capsys, monkeypatch):
    study, now = Study(), [0.0]
    first, second = study.jobs("core")[:2]
    monkeypatch.setattr(waiting._bars, "get_time", lambda: now[0])
    with waiting.waiting("Starting", 30) as wait:
        meter = Meter({first: 10, second: 20}, study.store, wait)
        meter.advance(first, 0.5)
        now[0] = 120.0
        meter.finish(first)
        assert "(about 8 min left)" in capsys.readouterr().err
        meter.finish(second)
        assert "left" not in capsys.readouterr().err
