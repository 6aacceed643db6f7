import pytest

from capsnb import Study
from capsnb.training import schedule


@pytest.fixture
def workers(monkeypatch):
    monkeypatch.setattr(schedule.joblib, "cpu_count", lambda: 4)
    monkeypatch.setattr(schedule.shutil, "which", lambda _: None)
    monkeypatch.setenv("CAPSNB_MEMORY_GB", "64")

    def count(profile="quick", studies="routing"):
        study = Study(profile=profile, seeds=1)
        return schedule.worthwhile_workers(study.jobs(studies), study.card)

    return count


def test_only_many_long_runs_are_made_side_by_side(workers):
    assert (workers(), workers("smoke"), workers(studies="core")) == (4, None, None)


def test_no_workers_start_without_the_memory_for_them_or_beside_a_gpu(workers, monkeypatch):
    monkeypatch.setenv("CAPSNB_MEMORY_GB", "3")
    assert workers() is None
    monkeypatch.setenv("CAPSNB_MEMORY_GB", "64")
    monkeypatch.setattr(schedule.shutil, "which", lambda name: name)
    assert workers() is None


@pytest.mark.parametrize("terminal", [False, True])
def test_the_bar_is_drawn_on_a_terminal_and_not_in_a_kernel(terminal, monkeypatch, capsys):
    monkeypatch.setenv("FORCE_COLOR", "1")  # as ipykernel does
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr("sys.stderr.isatty", lambda: terminal)
    study = Study()
    jobs = study.jobs("core")
    meter = schedule.Meter(jobs, study.card, study.store)
    with meter.bar:
        meter.finish(jobs[0])
    written = capsys.readouterr().err
    assert "validation accuracy" in written
    assert ("\x1b[" in written) == terminal


def test_without_a_bar_a_finished_run_tells_the_time_left(capsys):
    study, now = Study(), [0.0]
    jobs = study.jobs("core")[:2]
    meter = schedule.Meter(jobs, study.card, study.store)
    meter.bar.get_time = lambda: now[0]
    meter.advance(jobs[0], 0.5)
    now[0] = 120.0
    meter.finish(jobs[0])
    minutes = 4 * meter.weights[jobs[1]] / meter.weights[jobs[0]]
    assert f"(about {minutes:.0f} min left)" in capsys.readouterr().err
    meter.finish(jobs[1])
    assert "left" not in capsys.readouterr().err
