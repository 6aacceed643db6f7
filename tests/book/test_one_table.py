"""Every page and file of a report shows the figures of `study.results()`."""

import json
import re
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from scipy.special import expit, softmax

from capsnb import Study
from capsnb.evidence import TEST, Card, Given, Run, Scored
from capsnb.reporting import builder

RNG, ROWS = np.random.default_rng(0), 600
ABOUT = {"patient": np.arange(ROWS) // 2, "site": np.repeat(["north", "south"], ROWS // 2)}
NUMBER = r"(-?\d+(?:\.\d+)?)"
INTERVAL = re.compile(rf"{NUMBER}(%?)( points?)? \({NUMBER}%?(?: to |–){NUMBER}%?\)")
# These are no measures of a model at its decision.
OTHERS = (
    "largest class",
    "alone gets the class right",
    "This is an example",
    "You set no target",
    "of the time",
    "cases of “no ",
)


def chances(labels, classes, lead=2.0):
    return softmax(RNG.normal(size=(len(labels), classes)) + lead * np.eye(classes)[labels], 1)


def two_classes():
    ill = 1 * (RNG.random(ROWS) < 0.3)
    table = pd.DataFrame({"label": np.array(["well", "E. Coli"])[ill], "E. Coli": chances(ill, 2)[:, 1], **ABOUT})
    parts = np.resize(["test"] * 4 + ["external"] * 2, ROWS)
    return Study(scores={"net": table.assign(split=parts)}, sensitivity="E. Coli=0.9", max_error=0.15)


def ten_classes_with_seeds():
    labels, names = np.arange(ROWS) % 10, tuple("abcdefghij")
    runs = {
        str(seed): Run("net", "probabilities", Scored(np.arange(ROWS), labels, chances(labels, 10, 3)))
        for seed in range(3)
    }
    audit = {"classes": names, "counts": dict.fromkeys(names, 60), "skipped": [], "warnings": [], "notes": []}
    return Study(scores=Given(Card("ten", names, labels, np.full(ROWS, TEST), audit), runs))


def grades():
    truth = RNG.integers(4, size=ROWS)
    said = (truth + RNG.choice([-1, 0, 0, 0, 1], ROWS)).clip(0, 3)
    return Study(scores={"net": pd.DataFrame({"label": truth, "pred": said, **ABOUT})}, ordered=True)


def findings():
    names, has = ["Edema", "E. Coli <b>", "Mass"], 1 * (RNG.random((ROWS, 3)) < 0.3)
    truth = pd.DataFrame(has, columns=[f"true_{name}" for name in names]).assign(**ABOUT)
    risks = {name: expit(RNG.normal(size=has.shape) + lead * has - 2) for name, lead in (("first", 1), ("best", 2))}
    tables = {name: pd.DataFrame(risk, columns=names).join(truth) for name, risk in risks.items()}
    return Study(scores=tables, sensitivity=["Edema=0.9", "Mass=0.8"])


@pytest.fixture(scope="module", params=[two_classes, ten_classes_with_seeds, grades, findings])
def built(request, tmp_path_factory):
    study = request.param()
    folder = builder.build(study, "core", tmp_path_factory.mktemp("report") / "out").parent
    return study, study.results(repeats=True, differences=True), folder


def is_a_result(results, printed, scale=1):
    """As it is or as its complement, to the digits that are shown."""
    own = results[["value", "low", "high"]].to_numpy(float)
    slack = 0.5001 * 10.0 ** -len(printed[0].partition(".")[2])
    known = scale * np.vstack([own, 1 - own[:, [0, 2, 1]]])
    return (np.abs(known - np.array(printed, float)) <= slack).all(1).any()


def test_the_pages_and_the_handout(built):
    _, results, folder = built
    seen, strays = 0, []
    for page in (page for page in folder.rglob("*.html") if page.parent.name not in ("reference", "_static")):
        soup = BeautifulSoup(page.read_text(encoding="utf-8"), "html.parser")
        for part in soup.select("td, p, summary"):
            setting = (part.find_parent("figure") or part).get_text() if part.name == "td" else part.get_text()
            for value, percent, points, low, high in INTERVAL.findall(part.get_text()):
                seen += 1
                row = part.parent.get_text() if part.name == "td" else setting
                is_other = any(words in (setting if words == "This is an example" else row) for words in OTHERS)
                is_other = is_other or (page.stem == "comparison" and "largest class" in setting)
                if not (is_other or is_a_result(results, (value, low, high), 100 if percent or points else 1)):
                    strays.append((page.name, part.get_text()))
    assert seen > 40 and not strays


def test_the_files_for_a_paper(built):
    study, results, folder = built
    pd.testing.assert_series_equal(pd.read_csv(folder / "paper/results.csv").value, study.results().value)
    seen = 0
    for file in folder.glob("paper/*.csv"):
        table = pd.read_csv(file)
        for name in (name for name in table if f"{name} low" in table):
            for model, *three in table[[table.columns[0], name, f"{name} low", f"{name} high"]].dropna().to_numpy():
                seen += is_a_result(results[results.model == model], [f"{one:.9f}" for one in three]) or np.nan
    for file in folder.glob("paper/*.tex"):
        text = file.read_text(encoding="utf-8").replace("$-$", "-").replace(r" \\ \scriptsize", "")
        text = re.sub(r" \$\\pm\$ [\d.]+", "", text)
        for value, _, _, low, high in INTERVAL.findall(text) if "tabular" in text else ():
            seen += is_a_result(results, (value, low, high)) or np.nan
    assert seen > 30


def test_every_latex_file_compiles(built, compile_latex):
    study, _, folder = built
    assert ("Quadratic kappa" in (folder / "paper/results.tex").read_text("utf-8")) == bool(study.options.ordered)
    compile_latex(folder / "paper")


def test_the_summary(built):
    _, results, folder = built

    def estimates(part):
        if isinstance(part, dict) and part.get("low") is not None:
            yield [f"{part[end]:.9f}" for end in ("value", "low", "high")]
        for inner in part.values() if isinstance(part, dict) else ():
            yield from estimates(inner)

    for name, model in json.loads((folder / "summary.json").read_text(encoding="utf-8"))["models"].items():
        found = list(estimates(model))
        assert len(found) > 20 and all(is_a_result(results[results.model == name], one) for one in found)


def test_the_explorer_opens_on_the_best_model_s_counts(built, visit):
    study, results, folder = built
    if study.options.ordered:
        assert not (folder / "operating.html").exists()  # answers alone have no threshold
        return
    page = visit((folder / ("several.html" if study.by_finding() else "operating.html")).as_uri())
    best = json.loads((folder / "summary.json").read_text(encoding="utf-8"))["answer"]["model"]
    own = results[(results.model == best) & (results.repeat == 0)].set_index(["class", "measure"])
    names = page.locator("[data-part=question] option").all_text_contents()
    assert set(names) >= set(study.by_finding())
    for place, name in enumerate(names):
        if len(names) > 1:
            page.locator("[data-part=question]").select_option(str(place))
        assert int(page.locator("[data-part=found]").inner_text()) == round(
            own.value[name, "sensitivity"] * own.n[name, "sensitivity"]
        )
        shown = float(page.locator("[data-part=specificity]").inner_text().strip("%"))
        assert shown == pytest.approx(100 * own.value[name, "specificity"], abs=0.051)
    assert not page.faults


def test_each_finding_has_its_page_and_a_name_never_ends_a_sentence(built):
    study, _, folder = built
    first = BeautifulSoup((folder / "index.html").read_text(encoding="utf-8"), "html.parser")
    assert not any(line.get_text().endswith("“E.") for line in first.select("summary"))
    links = {link.get_text(): link["href"] for link in first.select(".capsnb-findings a")}
    assert set(links) == set(study.by_finding())
    for name, address in links.items():
        page = BeautifulSoup((folder / address).read_text(encoding="utf-8"), "html.parser")
        assert page.select_one("article h1").get_text().rstrip("#") == name and len(page.select("article img")) == 4


def test_each_link_to_evidence_lands_on_a_figure_or_a_table(built):
    folder = built[2]
    first = BeautifulSoup((folder / "index.html").read_text(encoding="utf-8"), "html.parser")
    links = {link["href"] for link in first.select("a[href*='#evidence-']")}
    assert len(links) > 3
    for address, _, anchor in (link.partition("#") for link in links):
        page = BeautifulSoup((folder / unquote(address)).read_text(encoding="utf-8"), "html.parser")
        assert page.find(id=anchor) and page.find(id=anchor).find_next("figure"), (address, anchor)


def test_the_handout_splits_no_word_and_fits_a_phone(built, visit):
    page = visit((built[2] / "summary.html").as_uri(), viewport={"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.evaluate("""[...document.querySelectorAll("td, th")].every(
        (cell) => getComputedStyle(cell).overflowWrap == "normal")""")
