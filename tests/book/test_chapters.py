"""What every committed notebook has in common, and what the wheel holds."""

import ast
import re
import shutil
import subprocess
import symtable
import sys
import zipfile

import nbformat
import pytest

from capsnb import display, methods
from capsnb.options import ABOUT, parameter_cell
from capsnb.runtime import book
from capsnb.runtime.book import book_folder

ROOT = book_folder()
BOOK = ROOT / "book"
NAMES = ["index", *methods.__all__, "claims", "reports", "field", "poses", "few", "adversarial"]


def test_the_contents_list_every_page():
    files = [*BOOK.glob("*.ipynb"), *BOOK.glob("*.md"), *BOOK.glob("reference/*.ipynb"), *BOOK.glob("reference/*.md")]
    assert sorted(book.pages()) == sorted(file.relative_to(BOOK).with_suffix("").as_posix() for file in files)
    assert set(NAMES) <= set(book.pages())


def calls(cells):
    """The names of the functions that these cells call. Comments and strings don't count."""
    trees = (ast.parse(cell.source) for cell in cells if cell.cell_type == "code")
    made = [node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Call)]
    return {ast.unparse(node.args[0] if ast.unparse(node.func) == "show_each" else node.func) for node in made}


def tagged(cell, *tags):
    return bool(set(tags) & set(cell.metadata.get("tags", ())))


@pytest.mark.parametrize("name", NAMES)
def test_a_chapter_starts_like_the_others(name):
    title, parameters, *rest = nbformat.read(BOOK / f"{name}.ipynb", as_version=4).cells
    assert title.source.startswith("# ")
    assert parameters.source == parameter_cell(), "Run `make chapters`."
    assert set(parameters.metadata.tags) == {"parameters", "remove-cell"}
    opening = next(cell for cell in rest if cell.cell_type == "code")
    assert "Study.from_parameters" in calls([opening])


@pytest.mark.parametrize("name", methods.__all__)
def test_a_chapter_calls_its_method_in_plain_sight(name):
    _, _, *cells = nbformat.read(BOOK / f"{name}.ipynb", as_version=4).cells
    real = [cell for cell in cells if not tagged(cell, "lesson")]
    real = [cell for cell in real if not tagged(cell, "hide-input", "remove-input", "hide-cell", "remove-cell")]
    assert not any("where_possible" in cell.source for cell in cells)
    module = {"size": "sizes", "unknown": "untaught"}.get(name, name)  # these are parameters too
    assert {f"{module}.plot", f"{module}.findings"} <= calls(real)


@pytest.mark.parametrize("name", NAMES)
def test_each_remark_is_held_to_the_evidence(name):
    cells = nbformat.read(BOOK / f"{name}.ipynb", as_version=4).cells
    for cell in (cell for cell in cells if "remark" in calls([cell])):
        assert "assert " in cell.source and tagged(cell, "lesson")


def test_no_notebook_holds_outputs():
    for path in [*BOOK.glob("*.ipynb"), *BOOK.glob("reference/*.ipynb")]:
        notebook = nbformat.read(path, as_version=4)
        assert notebook.metadata.kernelspec.name == "python3", path
        assert not any(cell.get("outputs") or cell.get("execution_count") for cell in notebook.cells), path


def test_the_wheel_holds_the_book_and_no_ignored_file(tmp_path):
    for name in ["pyproject.toml", "hatch_build.py", "README.md", "LICENSE", ".gitignore", "_config.yml", "_toc.yml"]:
        shutil.copy(ROOT / name, tmp_path)
    kept = ["capsnb/runtime/settings.py", "book/index.ipynb", "book/_static/book.css", "book/evidence/runs/a.npz"]
    for name in [*kept, "book/.ipynb_checkpoints/index.ipynb", "book/_build/index.html"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / kept[0]).write_text('VERSION = "1"')
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel"], cwd=tmp_path, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("dist/*.whl"))) as wheel:
        packed = {name for name in wheel.namelist() if name.startswith("capsnb/")}
    assert packed == {kept[0], *(f"capsnb/_book/{name}" for name in [*kept[1:], "_config.yml", "_toc.yml"])}


def test_no_lesson_takes_an_options_name():
    """Running the first cells again would then pass the lesson's value to the study."""
    for name in NAMES:
        _, _, *cells = nbformat.read(BOOK / f"{name}.ipynb", as_version=4).cells
        source = "\n".join(cell.source for cell in cells if cell.cell_type == "code")
        symbols = symtable.symtable(source, name, "exec").get_symbols()
        assert not {one.get_name() for one in symbols if one.is_assigned() or one.is_imported()} & ABOUT.keys(), name


def test_the_api_page_lists_every_name_that_a_chapter_imports():
    page = (BOOK / "reference" / "api.md").read_text(encoding="utf-8")
    listed = set(re.findall(r"\.\. auto\w+:: (\S+)", page)) | {f"capsnb.display.{name}" for name in display.__all__}
    listed |= {f"capsnb.methods.{name}" for name in methods.__all__}
    for module, names in re.findall(r"^\| `(capsnb\S*)` \| (.*?) \|", page, re.MULTILINE):
        listed |= {f"{module}.{name}" for name in re.findall(r"`(\w+)`", names)}
    imported = set()
    for path in BOOK.rglob("*.ipynb"):
        cells = nbformat.read(path, as_version=4).cells
        for node in (node for cell in cells if cell.cell_type == "code" for node in ast.walk(ast.parse(cell.source))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("capsnb"):
                imported |= {f"{node.module}.{name.name}" for name in node.names}
    assert "capsnb.Study" in imported
    assert imported - listed == set()
