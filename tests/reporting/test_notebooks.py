import json
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output
from typer.testing import CliRunner

from capsnb import InputError, Study
from capsnb.cli import app
from capsnb.options import parameter_cell
from capsnb.reporting import chapters, kernels, lab, pages
from capsnb.reporting.workers import Workers
from capsnb.runtime.building import Page
from capsnb.study import parameters


def save(path, *cells):
    nbformat.write(
        new_notebook(
            cells=list(cells), metadata={"kernelspec": {"name": "python3", "display_name": "", "language": "python"}}
        ),
        path,
    )
    return path


def test_the_kernel_is_this_interpreter_and_an_input_error_is_its_one_line(tmp_path, monkeypatch):
    other = tmp_path / "registered" / "kernels" / "python3"
    other.mkdir(parents=True)
    (other / "kernel.json").write_text(json.dumps({"argv": ["false"], "display_name": "other", "language": "python"}))
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path / "registered"))
    notebook = save(
        tmp_path / "a.ipynb",
        new_code_cell("name = None", metadata={"tags": ["parameters"]}),
        new_code_cell("import sys, capsnb\nraise capsnb.InputError(f'{name} {sys.executable}')"),
    )
    name = '{{ x }} "番茄" 😀 \\'
    with pytest.raises(InputError) as caught, Workers() as workers:
        workers.submit(Page(2, "figures"), kernels.execute, notebook, {"name": name}).result()
    assert str(caught.value) == f"{name} {sys.executable}"


def test_a_working_copy_keeps_edits_and_has_no_evidence(tmp_path):
    (tmp_path / "index.ipynb").write_text("mine")
    lab.working_copy(tmp_path)
    assert (tmp_path / "index.ipynb").read_text() == "mine"
    assert (tmp_path / "_static" / "explorer.js").exists()
    assert not (tmp_path / "evidence").exists()


def test_the_lab_names_the_remedy_when_its_widgets_would_not_draw(tmp_path, monkeypatch):
    monkeypatch.setattr(lab, "version", {"ipywidgets": "7.7.1", "jupyterlab_widgets": "3.0.17"}.get)
    with pytest.raises(InputError, match="pip install -U ipywidgets"):
        lab.launch(tmp_path, [], {})


def test_a_student_gets_an_empty_cell_a_folded_solution_and_a_way_on():
    *_, answer, solution, _, way_on = lab.for_students("confusion").cells
    assert (answer.cell_type, answer.source.strip()) == ("code", "# Your answer")
    assert solution.cell_type == "markdown" and solution.source.startswith("<details><summary>Show the solution")
    assert "](learning.ipynb)" in way_on.source
    listed = lab.for_students("index").cells[-1].source
    assert (
        listed.index("[ROC and PR curves](roc.ipynb)") < listed.index("](ablation.ipynb)") < listed.index("[Glossary]")
    )


def test_a_report_drops_code_and_logs_and_dead_links(tmp_path):
    streams = [new_output("stream", name=name, text=name) for name in ("stdout", "stderr")]
    path = save(
        tmp_path / "a.ipynb",
        new_code_cell("store = '/home/me'", metadata={"tags": ["injected-parameters"]}),
        new_markdown_cell("See [ROC](roc.ipynb), [routing](routing.ipynb#explore) and {doc}`the API <reference/api>`."),
        new_code_cell("show()", outputs=streams),
    )
    pages.tidy(path, {"routing", "reference/api"}, hide_code=True)
    cells = nbformat.read(path, as_version=4).cells
    assert [cell.source for cell in cells] == [
        "See [ROC](roc.ipynb), routing and the API.",
        "show()",
    ]
    assert cells[-1].metadata.tags == ["remove-input"]
    assert [output.text for output in cells[-1].outputs] == ["stdout"]


def test_a_cell_that_lacks_evidence_ends_in_a_line_and_so_does_an_interruption(tmp_path):
    cells = [
        "from capsnb import MissingEvidence, Study\nstudy = Study.from_parameters({})",
        "raise MissingEvidence('No <b>curves</b>.')\nprint('skipped')",
        "print('went on')",
        "raise KeyboardInterrupt",
    ]
    notebook = nbformat.read(save(tmp_path / "a.ipynb", *map(new_code_cell, cells)), as_version=4)
    with pytest.raises(CellExecutionError):
        NotebookClient(notebook).execute(env=chapters.environment(tmp_path))
    _, missing, after, interrupted = ([one.get("data", one) for one in cell.outputs] for cell in notebook.cells)
    assert [one["text/plain"] for one in missing] == ["No <b>curves</b>."] and "<b>" not in missing[0]["text/html"]
    assert after[0]["text"] == "went on\n"
    assert [one["text/plain"][:12] for one in interrupted] == ["Interrupted."]


def run_the_opening(page, own="", folded=("", "")):
    """The cells of parameters of a chapter in the lab, as a student edited them."""
    _, options, yours, *_ = (cell.source for cell in lab.for_students(page).cells)
    namespace = {"In": [options.replace(*folded, 1), f"{yours}\n{own}"], "Path": Path}
    for cell in namespace["In"]:
        exec(cell, namespace)
    return Study.from_parameters(namespace)


def test_the_lab_s_data_reaches_a_chapter_unless_it_names_its_own(tmp_path, monkeypatch):
    for name in ("a", "b"):
        (tmp_path / f"{name}.csv").write_text("label,predicted\ncat,cat\ndog,cat\n")
    monkeypatch.setenv(parameters.TYPED_IN, str(tmp_path))
    monkeypatch.setenv(parameters.LAB_DATA, json.dumps({"scores": ["a.csv"]}))
    assert run_the_opening("roc").models == ["a"]
    assert run_the_opening("roc", "dataset = 'digits'").card.name == "digits"
    assert run_the_opening("roc", "scores = [Path('b.csv'), 'a.csv']").models == ["b", "a"]
    assert run_the_opening("roc", folded=("scores = None", "scores = 'b.csv'")).models == ["b"]
    with pytest.raises(InputError, match="parameter 'sensitivty'"):
        run_the_opening("roc", "sensitivty = 0.9")
    with pytest.raises(InputError, match="parameter 'scroes'"):
        Study.from_parameters(
            {"In": [parameter_cell(), "scroes = 'a.csv'", "study = Study.from_parameters(globals())"]}
        )
    with pytest.raises(InputError, match="overwritten"):
        run_the_opening("roc", "scores = 'a.csv'", folded=("scores = None", "scores = 'b.csv'"))
    for page in ("build", "copies", "field"):
        assert "brings its own data" in lab.for_students(page).cells[2].source


def test_the_lab_s_api_page_is_plain_markdown(tmp_path):
    lab.working_copy(tmp_path)
    page = (tmp_path / "reference" / "api.md").read_text(encoding="utf-8")
    assert "- `capsnb.Study`" in page and "- `capsnb.methods.roc`" in page and "eval-rst" not in page


def test_the_command_tells_its_own_options_from_jupyterlab_s(tmp_path, monkeypatch):
    (table := tmp_path / "a.csv").touch()
    monkeypatch.setattr(lab, "launch", lambda *given: launched.append(given))
    launched = []
    CliRunner().invoke(app, ["lab", str(tmp_path), "--scores", str(table), "--no-browser"], catch_exceptions=False)
    assert launched == [(tmp_path, ["--no-browser"], {"scores": [str(table)]})]
    assert CliRunner().invoke(app, ["lab", "--data", "no such folder"]).exit_code and len(launched) == 1
