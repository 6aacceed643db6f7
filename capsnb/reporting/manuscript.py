"""`results.tex`: the methods paragraph, and a results section with its tables and figures."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from capsnb.display.pictures import save_pdf
from capsnb.drawing import styled
from capsnb.methods import roc
from capsnb.reporting import latex
from capsnb.reporting.result_tables import Table
from capsnb.runtime.messages import joined
from capsnb.selection import any_finding, scored_models
from capsnb.study import Study

MOST_WAITING = 16  # floats, before LaTeX is told to place them


@styled
def draw_curves(study: Study, folder: Path) -> dict[str, tuple[str, str]]:
    """Save one figure of each kind of curve, and return each one's title and caption by its file's stem."""
    figures = {}
    for kind in roc.CURVES if scored_models(any_finding(study)) else ():
        fig = roc.plot_models(study, kind=kind)
        fig.draw_without_rendering()
        figures[kind] = fig.title, fig.caption  # type: ignore[attr-defined]
        save_pdf(fig, str(folder / f"{kind}.pdf"), *figures[kind])
    return figures


def text(methods: str, tables: Mapping[str, Table], figures: Mapping[str, tuple[str, str]]) -> str:
    """A document that compiles as it is, beside the figures."""
    pointers = [rf"Table~\ref{{tab:{name}}} gives {table.gist}." for name, table in tables.items()]
    pointers += [rf"Figure~\ref{{fig:{kind}}} shows the {roc.CURVES[kind]} curves." for kind in figures]
    floats = [latex.figure(name, f"{title}. {caption}") for name, (title, caption) in figures.items()]
    for name, table in tables.items():
        floats += latex.table(name, table.header, table.rows, table.caption)
    placed = [one + "\n\\clearpage" * (at % MOST_WAITING == 0 and at < len(floats)) for at, one in enumerate(floats, 1)]
    said = filter(None, [" ".join(_in_words(tables)), " ".join(pointers)])
    return latex.document([r"\section{Methods}", latex.escaped(methods), r"\section{Results}", *said, *placed])


def _in_words(tables: Mapping[str, Table]) -> Iterator[str]:
    """Each model's first measure, and which pairs differ in it."""
    if "headline" not in tables:
        return
    measure = tables["headline"].header[1]
    each = [
        f"{' '.join(latex.estimate(cell))} for {latex.escaped(str(name))}"
        for name, cell, *_ in tables["headline"].rows
        if isinstance(cell, dict)
    ]
    spread = r", after the mean $\pm$ the standard deviation" if any(r"\pm" in one for one in each) else ""
    yield rf"{measure} was {joined(each)}. Brackets hold 95\% confidence intervals{spread}."
    for first, second, compared, gap, p in tables["differences"].rows if "differences" in tables else ():
        if str(compared).removesuffix(", mean") == measure and isinstance(gap, dict) and isinstance(p, latex.Number):
            verdict = "was significant" if p.value < 0.05 else "was not significant"
            sign = "" if str(p).startswith("<") else "="
            pair = latex.escaped(f"{first} and {second}")
            yield f"The difference between {pair}, {' '.join(latex.estimate(gap))}, {verdict} (corrected $p{sign}{p}$)."
