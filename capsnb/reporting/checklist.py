"""The book's checklist, filled in from a report: what it answers and where, and what the author must still supply."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from capsnb.checks.record import by_status, headline_of
from capsnb.runtime.messages import option
from capsnb.selection import any_finding, has_capsules, scored_models
from capsnb.specs import Json
from capsnb.study import Study

HEADINGS = ["Item", "CLAIM", "TRIPOD+AI", "This report", "Yours to add"]
_ITEM = re.compile(r"^(\d+)\. (.*?)(?: \*CLAIM (.*); TRIPOD\+AI (.*)\*)?$", re.MULTILINE)
_MARKUP = re.compile(r"\]\(.*?\)|[\[`]")
# By an item's number, the check that has its answer
_CHECKS = {3: "leak", 11: "baseline", 13: "calibration", 19: "weak-subgroup", 20: "external-drop", 22: "weak-class"}
_CHECKS |= {25: "too-few", 26: "fragile", 21: "decision"}
_INTRODUCTION = "# A checklist for your paper\n\nThis report answers {} of the {} items that apply. {} need you.\n\n"
METHODS = "[the methods paragraph](index.md#for-a-paper)"


@dataclass(frozen=True)
class Answer:
    where: str = ""  # what the report gives
    lacking: str = ""  # what the author must supply. With neither, the item doesn't apply.

    def __str__(self) -> str:
        titled = {"Answered": self.where, "Yours to do": self.lacking}
        parts = [f"**{title}:** {text}." for title, text in titled.items() if text]
        return " ".join(parts) or "**Doesn't apply** to these models."


@dataclass(frozen=True)
class Item:
    text: str
    claim: str | None  # its numbers in the two guidelines, if they ask for it
    tripod: str | None
    answer: Answer
    found: str  # by the check that is about it


def answered(checklist: str, study: Study, studies: Collection[str], summary: Json) -> list[Item]:
    """From the text of `checklist.md`."""
    answers, model = _answers(study, studies), summary["answer"]["model"]
    gravest_last = [check for some in by_status(summary["checks"], [None, model]).values() for check in some][::-1]
    found = {check["id"]: headline_of(check) for check in gravest_last} | {"decision": summary["answer"]["decision"]}
    answers |= _with_findings(answers) if study.by_finding() else {}
    return [
        Item(item[2], item[3], item[4], answers[int(item[1])], found.get(_CHECKS.get(int(item[1])), ""))
        for item in _ITEM.finditer(checklist)
    ]


def filled(checklist: str, items: Sequence[Item]) -> str:
    applying = [item.answer for item in items if item.answer != Answer()]
    whole = sum(not answer.lacking for answer in applying)
    text = _ITEM.sub(
        lambda item: f"{item[0]}\\\n    {items[int(item[1]) - 1].answer}", checklist[checklist.index("## ") :]
    )
    return _INTRODUCTION.format(whole, len(applying), len(applying) - whole) + text


def rows(items: Sequence[Item]) -> list[list[str]]:
    """Those that a guideline asks for, as plain text under `HEADINGS`."""
    return [
        [
            _MARKUP.sub("", item.text),
            f"CLAIM {item.claim}",
            f"TRIPOD+AI {item.tripod}",
            item.found or (item.answer.where and f"See {_MARKUP.sub('', item.answer.where)}."),
            _MARKUP.sub("", item.answer.lacking),
        ]
        for item in items
        if item.claim
    ]


def _with_findings(answers: dict[int, Answer]) -> dict[int, Answer]:
    """Such a report has a page for each finding, in place of the chapters."""
    places = dict.fromkeys((1, 11, 12, 13, 19, 20, 21, 22), "each finding's page") | {2: METHODS, 23: "`data/`"}
    places |= dict.fromkeys((10, 14, 15), "[the comparison](several.ipynb)")
    moved = {number: replace(answers[number], where=where) for number, where in places.items() if answers[number].where}
    absent = (number for number in (3, 5, 7, 8, 16, 17, 18, 26) if answers[number] != Answer())
    return moved | dict.fromkeys(absent, Answer(lacking="a report on several findings doesn't cover this"))


def _code(name: str, value: str | None = None) -> str:
    return f"`{option(name, value).strip('`')}`"


def _answers(study: Study, studies: Collection[str]) -> dict[int, Answer]:
    """By the item's number."""
    own = any_finding(study)
    models = own.core()
    ours = [runs[0].spec.model for runs in models.values() if runs[0].spec and not runs[0].spec.model.own]
    capsules = [name for name, runs in models.items() if has_capsules(runs[0])]
    has_images, all_ours = bool(study.card.shape), len(ours) == len(models)
    has_lengths = any(runs[0].kind == "lengths" for runs in models.values())

    def either(holds: object, where: str, lacking: str) -> Answer:
        return Answer(where) if holds else Answer(lacking=lacking)

    def only_if(applies: object, answer: Answer) -> Answer:
        return answer if applies else Answer()

    def needs_study(name: str) -> Answer:
        return either(
            name in studies, f"[its chapter]({name}.ipynb)", f"run the report with {_code('studies', f'core,{name}')}"
        )

    return {
        1: Answer(f"the counts in [the data chapter](data.ipynb) and {METHODS}", "the source, version and makers"),
        2: either(
            study.card.split == "group",
            f"`data/split.csv` and {METHODS}",
            f"say that no two rows share a patient, or use {_code('group')}",
        ),
        3: either(has_images, "[the data chapter](data.ipynb)", "run `capsnb data check` on the images"),
        4: either(all_ours, METHODS, "say how your own model and its settings were chosen"),
        5: either(all_ours, "[the chapter on size](size.ipynb)", "describe your own model"),
        6: either(all_ours, METHODS, "describe how your own model was trained"),
        7: only_if(capsules, Answer("[the chapter on reconstruction](reconstruction.ipynb)")),
        8: either(has_images, "[the chapter on size](size.ipynb)", "time the model, if you make that claim"),
        9: Answer(f"every table, and {METHODS}"),
        10: either(
            all(len(runs) >= 3 for runs in models.values()),
            "[the comparison](comparison.ipynb)",
            "train each model at least three times",
        ),
        11: Answer("[the baseline](learning.ipynb) and [the confusion matrix](confusion.ipynb)"),
        12: either(scored_models(own), "[the curves](roc.ipynb)", "give scores, and not only predicted labels"),
        13: only_if(has_lengths, Answer("[the chapter on calibration](calibration.ipynb)")),
        14: only_if(
            capsules,
            either(
                len(capsules) < len(models),
                "[the comparison](comparison.ipynb)",
                f"add `cnnwp` or `resnet18` to {_code('models')}",
            ),
        ),
        15: only_if(len(models) > 1, Answer("[the comparison](comparison.ipynb)")),
        16: only_if(capsules, needs_study("routing")),
        17: only_if(bool(study.jobs("ablation")), needs_study("ablation")),
        18: only_if(has_images, Answer("[clusters](clusters.ipynb) and [saliency](saliency.ipynb)")),
        19: either(
            study.metadata is not None,
            "[subgroups](subgroups.ipynb)",
            f"add columns such as site, sex and age, and use {_code('by')}",
        ),
        20: either(own.external(), "[other sources](subgroups.ipynb)", f"get such data, and use {_code('external')}"),
        21: either(
            study.options.threshold or study.options.sensitivity or study.options.max_error,
            "[the operating point](operating.ipynb)",
            f"choose one with {_code('sensitivity')} or {_code('max_error')}",
        ),
        22: Answer("`data/mistakes.csv` and [the chapter on mistakes](mistakes.ipynb)", "have a person review them"),
        23: Answer("`data/predictions-MODEL.csv`"),
        24: Answer(lacking="only you know where the model will be used"),
        25: Answer("[the first page](index.md)"),
        26: either(has_images, "[the first page](index.md)", "report on the model itself, with its images"),
        27: Answer(METHODS),
    }
