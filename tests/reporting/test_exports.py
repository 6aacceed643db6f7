import pandas as pd
import pytest

import capsnb
from capsnb.reporting.exports import write_tables

CLASSES = ["=1+1", "[$a_b$ & 5%]", "\\input{x}\n猫"]


@pytest.fixture
def written(tmp_path):
    model = capsnb.evaluate([0, 0, 0, 1], [[3, 1, 0], [2, 0, 1], [0, 2, 1], [0, 4, 1]], CLASSES)
    finding = {"id": "a", "study": "core", "verdict": "supported", "text": "@net is <b>95%</b> right."}
    summary = {"data": {"classes": CLASSES}, "models": {"@net": model}, "findings": [finding]}
    return {path.name: path for path in write_tables(summary, tmp_path / "new")}


def test_csv_has_every_digit_and_no_formula(written):
    headline, per_class, confusion, findings = (pd.read_csv(path) for path in list(written.values())[::2])
    assert headline.loc[0, ["Model", "Accuracy"]].tolist() == ["'@net", 0.75]
    assert headline.loc[0, "Accuracy low"] == pytest.approx(0.30064, abs=1e-5)  # Wilson's, for 3 of 4
    assert per_class["Class"].tolist() == list(confusion)[2:] == ["'=1+1", *CLASSES[1:]]
    assert per_class["Sensitivity"].tolist() == pytest.approx([2 / 3, 1, float("nan")], nan_ok=True)
    assert confusion.iloc[:, 2:].to_numpy().tolist() == [[2, 1, 0], [0, 1, 0], [0, 0, 0]]
    assert findings.loc[0, "Finding"].startswith("'@net")


def test_latex_keeps_names_as_text(written):
    text = {name: path.read_text("utf-8") for name, path in written.items()}
    assert "@net & 0.750 (0.301 to 0.954) & " in text["headline.tex"]
    assert r"@net & {[}\$a\_b\$ \& 5\%{]} & 0 & 1 & 0 \\" in text["confusion.tex"]
    assert r"\textbackslash{}input\{x\} 猫 & 0 & undefined & undefined" in text["per-class.tex"]
    assert r"\textless{}b\textgreater{}95\%" in text["findings.tex"]


def test_empty_tables_are_not_written(tmp_path):
    assert write_tables({"data": {"classes": ["a"]}, "models": {}, "findings": []}, tmp_path) == []
