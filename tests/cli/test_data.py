import json

import numpy as np
import pytest
from typer.testing import CliRunner

from capsnb.cli.data import app

CLASSES = ["[bold]x[/bold]", "<b>x</b> :smile:", "番茄\x1b[2J"]


@pytest.fixture
def path(tmp_path):
    x = np.random.default_rng(0).integers(0, 256, (30, 28, 28), np.uint8)
    np.savez(tmp_path / "my set.npz", x=x, y=np.arange(30) % 3, class_names=CLASSES)
    return tmp_path / "my set.npz"


def printed(*arguments):
    return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout


def test_check_prints_json(path):
    audit = json.loads(printed("check", str(path), "--json"))
    assert audit["classes"] == CLASSES and audit["counts"] == dict.fromkeys(CLASSES, 10) and audit["skipped"] == []


def test_check_keeps_names_as_text(path):
    output = printed("check", str(path))
    assert output.count(CLASSES[0]) == output.count(CLASSES[1]) == output.count(r"番茄\x1b[2J") == 2
    assert "30 images of 28×28×1" in output and "\x1b" not in output


def test_list_says_what_is_missing():
    output = printed("list")
    assert "built in" in output and "capsnb data fetch letters" in output


@pytest.mark.parametrize("command", ["check", "fetch"])
def test_a_misspelt_name_gets_one_line(cli, command):
    result = cli("data", command, "tomatoe")
    assert result.returncode == 2 and len(result.stderr.splitlines()) == 1 and "tomato, covid" in result.stderr
