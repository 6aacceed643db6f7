"""Text, tables and a whole document as LaTeX that needs only `graphicx`."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from math import isnan

from capsnb.specs import Json

P = "p"  # the format of a p-value
UNKNOWN = "–"


@dataclass(frozen=True)
class Number:
    """With the format in which it is printed. CSV has every digit."""

    value: float
    spec: str

    def __str__(self) -> str:
        if self.spec == P and self.value < 0.001:
            return "<0.001"
        return UNKNOWN if isnan(self.value) else format(self.value, ".3f" if self.spec == P else self.spec)


Cell = str | float | Number | Json  # text, a count, a number, or an estimate with any `sd` between seeds or folds
Rows = Sequence[Sequence[Cell]]
MOST_LINES, MOST_COLUMNS = 40, 12  # of one piece of a table
MOST_SIDE_BY_SIDE = 3  # estimates in a row. With more, each interval goes under its value.

_GREEK = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi omicron pi rho varsigma sigma tau"
_MATHS = {chr(ord("α") + at): name for at, name in enumerate(_GREEK.split()) if name != "omicron"}
_MATHS |= {"≥": "geq", "≤": "leq", "±": "pm", "×": "times", "→": "rightarrow"}
_ESCAPED = str.maketrans(
    {mark: f"\\{mark}" for mark in "&%$#_{}"}
    | {mark: f"{{{mark}}}" for mark in "[]*"}  # after the end of a row, these would be read as its options
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "−": "$-$"}
    | {mark: f"$\\{name}$" for mark, name in _MATHS.items()}
)
_BEYOND_PDFLATEX = re.compile(r"[^\x00-\x7fÀ-ÏÑ-ÖØ-Ýß-ïñ-öø-ýÿĆćČčŁłŃńŒœŘřŚśŠšŹ-ž°–—‘’“”…]")
_STACKED = r"\begin{tabular}[t]{@{}r@{}}%s \\ \scriptsize %s\end{tabular}"
_HEAVY_RULE, _RULE = r"\noalign{\vskip2pt\hrule height.8pt\vskip2pt}", r"\noalign{\vskip2pt\hrule\vskip2pt}"
_SHRINK = r"\noindent\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{% needs \usepackage{graphicx}"


def escaped(text: str) -> str:
    return re.sub(r"[\s\x00-\x1f\x7f]+", " ", text).translate(_ESCAPED)


def tabulars(header: Sequence[str], rows: Rows) -> Iterator[str]:
    """In pieces that each fit a page, and that shrink to the line if they must. Each repeats the rows' names."""
    names = len(list(takewhile(lambda cell: isinstance(cell, str), rows[0][:-1])))
    is_stacked = sum(isinstance(cell, dict) for cell in rows[0]) > MOST_SIDE_BY_SIDE
    step = MOST_LINES // (1 + is_stacked)
    for left in range(names, len(header), MOST_COLUMNS):
        kept = [*range(names), *range(left, min(left + MOST_COLUMNS, len(header)))]
        for top in range(0, len(rows), step):
            piece = [[row[at] for at in kept] for row in (header, *rows[top : top + step])]
            yield _tabular(piece, names, is_stacked)


def table(name: str, header: Sequence[str], rows: Rows, caption: str) -> Iterator[str]:
    """Floats as wide as the page, in one column or two. The pieces share a number."""
    for at, piece in enumerate(tabulars(header, rows)):
        title = rf"\caption{{{escaped(caption)}}}\label{{tab:{name}}}"
        title = r"\addtocounter{table}{-1}\caption{Continued.}" if at else title
        yield "\n".join([r"\begin{table*}[!t]\centering\small", title + r"\smallskip", piece + r"\end{table*}"])


def figure(name: str, caption: str) -> str:
    picture = rf"\includegraphics[width=\ifdim\linewidth>9cm 9cm\else\linewidth\fi]{{{name}.pdf}}"
    title = rf"\caption{{{escaped(caption)}}}\label{{fig:{name}}}"
    return "\n".join([r"\begin{figure}[!tb]\centering", picture, title, r"\end{figure}"])


def document(blocks: Iterable[str]) -> str:
    """pdfLaTeX prints a letter that it lacks as its number. XeLaTeX and LuaLaTeX take it from the font."""
    body = "\n\n".join(blocks)
    codes = (f"{ord(letter):04X}" for letter in sorted(set(_BEYOND_PDFLATEX.findall(body))))
    lacking = "".join(rf"\DeclareUnicodeCharacter{{{code}}}{{[U+{code}]}}" for code in codes)
    top = [
        r"\documentclass[onecolumn]{article}  % or twocolumn",
        r"\usepackage{graphicx}",
        r"\usepackage[margin=2.2cm]{geometry}",
        r"\renewcommand{\topfraction}{.9}\renewcommand{\dbltopfraction}{.9}\renewcommand{\textfraction}{.05}",
        r"\setcounter{topnumber}{4}\setcounter{dbltopnumber}{4}\setcounter{totalnumber}{6}\sloppy",
        *([rf"\ifdefined\DeclareUnicodeCharacter{lacking}\fi"] if lacking else []),
    ]
    return "\n".join([*top, r"\begin{document}\suppressfloats[t]", "", body, "", r"\end{document}", ""])


def itemized(rows: Rows) -> str:
    """Findings run over pages, which a table can't."""
    items = [
        rf"\item \textbf{{{escaped(str(id))}}} ({escaped(f'{about}, {status}')}). {escaped(str(text))}"
        for id, about, status, text, _ in rows
    ]
    return "\n".join([r"\begin{itemize}\raggedright", *items, r"\end{itemize}", ""])


def estimate(found: Json) -> tuple[str, str]:
    """Its value with any standard deviation, and its interval."""
    value, sd, low, high = (found.get(key) for key in ("value", "sd", "low", "high"))
    if value is None:
        return UNKNOWN, ""
    point = _number(value) + ("" if sd is None else rf" $\pm$ {_number(sd)}")
    return point, "" if low is None or high is None else f"({_number(low)} to {_number(high)})"


def _number(value: float) -> str:
    return f"{value:z.3f}".replace("-", "$-$")


def _tabular(lines: list[list[Cell]], names: int, is_stacked: bool) -> str:
    def cell(value: Cell) -> str:
        if isinstance(value, dict):
            return _STACKED % estimate(value) if is_stacked else " ".join(estimate(value)).strip()
        return escaped(str(value)) if isinstance(value, str | Number) else f"{value:.1f}".removesuffix(".0")

    top, *body = (" & ".join(map(cell, line)) + r" \\" for line in lines)
    layout = "l" * names + "r" * (len(lines[0]) - names)
    inside = [rf"\begin{{tabular}}{{{layout}}}", _HEAVY_RULE, top, _RULE, *body, _HEAVY_RULE, r"\end{tabular}"]
    return "\n".join([_SHRINK, *inside]) + "}\\par\n"
