"""What users wrote against a release, or had `capsnb lab` copy, must keep working. The folders here never change.

Each holds a few of that release's notebooks, and in `names.json` every name that any of them uses, with its arguments.
"""

import inspect
import json
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest

from capsnb.display import outputs

HERE = Path(__file__).parent


def imported(module, name):
    found = {}
    exec(f"from {module} import {name}", found)
    return found[name]


@pytest.mark.parametrize("names", sorted(HERE.glob("*/names.json")), ids=lambda path: path.parent.name)
def test_every_name_imports_and_takes_the_arguments_that_it_took(names):
    for path, arguments in json.loads(names.read_text()).items():
        found = imported(*path.split(":"))
        if arguments and path != "capsnb.explorers:explore":  # whose first two can't be given by name
            assert list(inspect.signature(found).parameters)[: len(arguments)] == arguments, path


@pytest.mark.parametrize("notebook", sorted(HERE.glob("*/*.ipynb")), ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_released_notebook_runs_and_shows_its_figures(notebook, monkeypatch):
    shown, namespace = [], {}
    monkeypatch.setattr(outputs, "display", lambda bundle, raw: shown.append(bundle["text/html"]))
    for cell in nbformat.read(notebook, as_version=4).cells:
        if cell.cell_type == "code":
            exec(cell.source, namespace)
    assert all(any(part in html for html in shown) for part in ("<img", "<table", "capsnb-verdicts"))


def test_an_old_name_works_as_a_programs_first_import_and_an_unknown_one_still_fails():
    subprocess.run([sys.executable, "-c", "import capsnb.plots.roc as r; assert callable(r.curves)"], check=True)
    for module, name in (("capsnb.plots.roc", "nothing"), ("capsnb.plots.nothing", "curves")):
        with pytest.raises(ImportError):
            imported(module, name)
