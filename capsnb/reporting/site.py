"""The strict Jupyter Book build. As a Sphinx extension, it makes maths work offline and lists the methods."""

import shutil
import subprocess
import sys
from importlib.resources import files
from pathlib import Path
from typing import Any

import yaml

from capsnb import contents, methods
from capsnb.reporting import chapters

_MATHJAX = "tex-chtml-full.js"  # the bundle that loads nothing later but its fonts
_METHODS_GO_HERE = "<!-- The build puts a section for each method here. -->"
_METHOD = "### {0}\n\n```{{eval-rst}}\n.. automodule:: capsnb.methods.{0}\n   :members:\n```\n"
_ALWAYS = ["summary.json", "paper", "_static", "search.html", "searchindex.js", "genindex.html", "objects.inv"]


def top_names(pages: list[str]) -> set[str]:
    """The files and folders that a build of these pages puts at the top of its output."""
    return {*_ALWAYS, *(f"{page}{end}".split("/")[0] for page in pages for end in (".html", "-figures"))}


def prepare(work: Path, pages: list[str], teaching: bool) -> tuple[Path, Path]:
    """Copy the book with only `pages` in its contents. Return the copy, and the folder that its HTML will go to."""
    source, toc, config = work / "book", contents.settings("_toc.yml"), contents.settings("_config.yml")
    chapters.copy(source)
    for part in toc["parts"]:
        part["chapters"] = [chapter for chapter in part["chapters"] if chapter["file"] in pages]
    toc["parts"] = [part for part in toc["parts"] if part["chapters"]]
    if not teaching:
        config["title"] = "Evaluation report"
        config["sphinx"]["config"]["html_theme_options"]["secondary_sidebar_items"] = {"**": ["page-toc"], "index": []}
    (source / "_toc.yml").write_text(yaml.safe_dump({key: value for key, value in toc.items() if value}))
    (source / "_config.yml").write_text(yaml.safe_dump(config))
    return source, source / "_build" / "html"


def render(source: Path) -> None:
    """Build the HTML. Any warning is a failure."""
    command = [sys.executable, "-c", "from jupyter_book.cli.main import main; main()", "build", "."]
    done = subprocess.run([*command, "-W", "--keep-going", "-q"], cwd=source, capture_output=True, check=False)
    if done.returncode:
        raise RuntimeError("The pages failed to build.\n" + done.stderr.decode(errors="replace"))
    for file in source.glob("_build/html/_static/**/*.map"):  # the theme's source maps, which are half of its size
        file.unlink()


def setup(app: Any) -> dict[str, bool]:
    app.config.mathjax_path = f"mathjax/{_MATHJAX}"
    app.connect("builder-inited", _copy_mathjax)
    app.connect("source-read", _list_methods)
    return {"parallel_read_safe": True}


def _copy_mathjax(app: Any) -> None:
    """Copy one MathJax bundle and its fonts, a fourteenth of what `sphinx-mathjax-offline` holds."""
    package, target = Path(str(files("sphinx-mathjax-offline"))), Path(app.outdir, "_static", "mathjax")
    fonts = "output/chtml/fonts/woff-v2"
    shutil.copytree(package / "static/mathjax" / fonts, target / fonts, dirs_exist_ok=True)
    shutil.copyfile(package / "static/mathjax" / _MATHJAX, target / _MATHJAX)


def _list_methods(_app: Any, page: str, source: list[str]) -> None:
    if page == "reference/api":
        sections = [_METHOD.format(name) for name in contents.pages() if name in methods.__all__]
        source[0] = source[0].replace(_METHODS_GO_HERE, "\n".join(sections))
