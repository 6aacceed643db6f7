import json
import sys

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from capsnb import InputError
from capsnb.reporting import kernels, lab, pages
from capsnb.runtime.building import Page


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
    with pytest.raises(InputError) as caught, kernels.running() as submit:
        submit(notebook, {"name": name}, Page(2, "figures")).result()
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
