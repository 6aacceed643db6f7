"""Forked workers and fresh ones, in scripts as users write them. A test's own process has threads, and can't fork."""

import json
import os
import signal
import subprocess
import sys
from itertools import takewhile

import nbformat
import numpy as np
import pandas as pd
import psutil
import pytest
from nbformat.v4 import new_code_cell, new_notebook
from scipy.special import expit

from capsnb import InputError, Study
from capsnb.reporting import kernels
from capsnb.reporting.workers import Workers
from capsnb.runtime.building import Page

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only there are workers forked")
PYTHON = ["env", "--default-signal", sys.executable]  # a test run in the background inherits some that are ignored
REPORT = """
import multiprocessing, threading, capsnb, matplotlib
from capsnb.runtime.processes import can_fork

def report(out):
    print(can_fork(), flush=True)
    capsnb.report(scores="net.csv", out=out)

matplotlib.rcParams["font.size"] = 14
daemon = multiprocessing.get_context("fork").Process(target=report, args=("forked",), daemon=True)
daemon.start()
daemon.join()
threading.Thread(target=threading.Event().wait, daemon=True).start()
report("fresh")
"""
WAIT = """
import os, time
from capsnb.runtime.processes import Pool

with Pool(forks={forks}, prepare=int) as pool:
    pool.submit(os.getpid).result()
    job = pool.submit(time.sleep, 600)
    print("started", flush=True)
    job.result()
"""
DIE_WHILE_ANSWERING = """
import signal
from capsnb.runtime.processes import in_forks

def work(delay):
    signal.setitimer(signal.ITIMER_REAL, delay)  # which ends the worker
    return LARGE

LARGE = b"1" * 50_000_000
for delay in (0.01, 0.02, 0.04, 0.08, 0.12):
    try:
        in_forks("", work, [delay])
    except ValueError as error:
        print(error)
"""


@pytest.fixture
def findings(tmp_path):
    rng = np.random.default_rng(0)
    has = 1 * (rng.random((300, 3)) < 0.3)
    table = pd.DataFrame(expit(rng.normal(size=has.shape) + 2 * has - 1.5), columns=["Edema", "Mass", "Nodule"])
    table[["true_Edema", "true_Mass", "true_Nodule"]] = has
    table.assign(patient=np.arange(300) // 2, sex=rng.choice(["F", "M"], 300)).to_csv(tmp_path / "net.csv", index=False)
    return tmp_path / "net.csv"


@on_linux
def test_forks_and_fresh_workers_write_one_report_from_a_daemon_and_with_no_main_guard(findings, tmp_path):
    (tmp_path / "mine.py").write_text(REPORT)
    path = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run([sys.executable, "mine.py"], cwd=tmp_path, env=path, capture_output=True, check=False)
    assert done.stdout.split() == [b"True", b"False"] and not done.returncode, done.stderr.decode()
    forked, fresh = (
        {file.relative_to(out).as_posix(): file.read_bytes() for file in out.rglob("*.*") if file.is_file()}
        for out in (tmp_path / "forked", tmp_path / "fresh")
    )
    assert forked.keys() == fresh.keys()
    for name in ("summary.json", "several.html", "findings/Mass.html", "data/Mass/predictions-net.csv"):
        assert forked[name] == fresh[name], name
    assert all(f'href="{name}"'.encode() in forked["index.html"] for name in forked if name.startswith("data/"))


def test_findings_that_are_checked_side_by_side_get_the_same_summary(findings, cli):
    in_turn = json.loads(json.dumps(Study(scores=findings).summary()))
    assert json.loads(cli("evaluate", findings, "--json").stdout) == in_turn


@on_linux
@pytest.mark.parametrize("forks", [True, False])
@pytest.mark.parametrize("sign", ["SIGINT", "SIGKILL"])
def test_busy_workers_end_with_their_command(forks, sign):
    with psutil.Popen([*PYTHON, "-c", WAIT.format(forks=forks)], stdout=subprocess.PIPE) as command:
        assert command.stdout.readline() == b"started\n"
        children = command.children()
        command.send_signal(getattr(signal, sign))
        _, left = psutil.wait_procs([command, *children], timeout=5)
    assert children and all(one.status() == psutil.STATUS_ZOMBIE for one in left)


@on_linux
def test_a_worker_that_dies_with_half_an_answer_sent_is_not_waited_for():
    done = subprocess.run([sys.executable, "-c", DIE_WHILE_ANSWERING], capture_output=True, timeout=120, check=True)
    assert b"A worker was stopped" in done.stdout and not done.stderr


@on_linux
@pytest.mark.parametrize("sign", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_a_report_warns_first_and_leaves_nothing_when_it_is_ended(findings, tmp_path, sign):
    pd.read_csv(findings).drop(columns="Nodule").to_csv(findings, index=False)
    (scratch := tmp_path / "scratch").mkdir()
    with subprocess.Popen(
        [*PYTHON, "-m", "capsnb", "report", "--scores", findings, "--out", tmp_path / "out"],
        env=os.environ | {"TMPDIR": str(scratch)},
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as command:
        said = list(takewhile(lambda line: "Writing the report" not in line, command.stderr))
        assert list(scratch.iterdir())
        os.killpg(command.pid, number := getattr(signal, sign))  # as a terminal does
        assert not command.stderr.read() or sign == "SIGHUP"  # after which no terminal is left to see it
        assert command.wait() == 128 + number
    assert said[0].startswith("Warning:") and "'Nodule'" in said[0]
    assert not list(scratch.iterdir()) and not (tmp_path / "out").exists()


def test_a_worker_that_dies_is_one_line():
    with pytest.raises(InputError, match="lack of memory"), Workers() as workers:
        workers.submit(Page(2, "figures"), os._exit, 1).result()


def test_a_notebook_keeps_its_outputs_in_order_and_inherits_no_names(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    cells = [
        "assert 'seen' not in globals()\nseen = True",
        "print('first')\ndisplay('second')\n'third'",
        "import matplotlib.pyplot as plt\nplt.plot([0, 1]);",
    ]
    about = {"kernelspec": {"name": "python3", "display_name": "", "language": "python"}}
    nbformat.write(new_notebook(cells=list(map(new_code_cell, cells)), metadata=about), path := tmp_path / "a.ipynb")
    with Workers() as workers:
        for _ in range(5):  # more than there are workers
            workers.submit(Page(2, "figures"), kernels.execute, path, {}).result()
    _, said, drawn = (cell.outputs for cell in nbformat.read(path, 4).cells)
    assert [one.get("text") or one.data["text/plain"] for one in said] == ["first\n", "'second'", "'third'"]
    assert [("image/png" in one.data) for one in drawn] == [True]
    assert not list(tmp_path.rglob("history.sqlite"))
