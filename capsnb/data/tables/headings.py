"""What a column's heading says about it. Case, spaces and punctuation don't matter."""

import re
import unicodedata
from collections.abc import Iterable

from capsnb.data.names import key

UNNAMED = "Unnamed: "  # and then its place, for a column with no heading

_CLASS = r"(label|class|category|diagnosis|grade)(e?s)?"
_FORM = r"(id|idx|index|name|str|num|number)?"
_PREDICTED = r"(preds?|predict|predicted|predictions?)"
_PATIENT = "patient(?:e|in|en)?|pacient[ea]?|paziente|pacjent|hasta|пациент|患者"
_CASE = f"{_PATIENT}|subject|person|participant|lesion|case|study|slide|plant|leaf|animal|record|accession|series|exam"
# Each role's headings, in ranks. Those of a later rank count only where there is none of an earlier.
_RANKS = {
    "label": (
        rf"(true|actual|groundtruth|gt)({_CLASS}{_FORM}|name)|{_CLASS}true|ytrue|groundtruth|truth|actual",
        r"(finding)?labels?",
        r"target|class|classname|category|diagnosis|gt|ytest|true|y|choice",
    ),
    "prediction": (
        rf"{_PREDICTED}({_CLASS}{_FORM}|name|idx|index)|{_CLASS}{_PREDICTED}|predicted|predictions?|ypred",
        rf"y?{_PREDICTED}",
    ),
    "part": (r"split|subset|partition",),
    "fold": (r"(k|cv)?fold(id|no|number|index)?|cv|rep|repeat|repetition|resample",),
    "repeat": (
        r"(random|train|training|model|init)?seed(id|no|number)?|randomstate|rep|repeat|repetition",
        r"(run|trial|replicate)(id|no|number)?",
    ),
    "id": (r"id|imageid|sampleid", r"filepath|path|imagepath|filename|imagename|imageindex|file|image"),
    "group": (rf"(group|{_PATIENT}|subject)(id)?",),
    "weight": (
        r"(n|num|number|count|freq|frequency)(of)?(cases|images|rows|samples)?s?|"
        r"(sample|sampling|case|survey|row)?(weights?|wt)",
    ),
}
_PERHAPS_LABEL = re.compile(
    r"dx|obs|.*(finding|disease|diagnos|label|class|species|breed|grade|level|type|outcome|true|truth|actual|target).*"
)
# Between a word and a class's name. Any further mark is the name's own, as in `prob_<5mm` and `HER2+_prob`.
_JOINT = r"(?:\s+[-–:=|/]\s+|[:,]\s+|\s+|_+|\.+|:+|\W)"
_TRUTH_AFFIX = re.compile(
    rf"^(true|truth|actual|gt|label|target|is|y){_JOINT}|{_JOINT}(true|truth|gt|label)$", re.IGNORECASE
)
_WORD = r"(?P<word>[^\W\d_]+)"
_WORD_AND_SUBJECT = (
    rf"{_WORD}[\s_]?[(\[](?P<subject>.+)[)\]]",
    rf"{_WORD}{_JOINT}(?P<subject>.+)",
    rf"(?P<subject>.+?){_JOINT}{_WORD}",
)
_SCORE_WORD = r"(prob|proba|probability|probabilitie|logit|softmax|sigmoid|conf|confidence)s?"
_SCORE = re.compile(
    r"(y|pred|predicted|prediction|model|class|positive|pos|oof)?"
    rf"({_SCORE_WORD}|(p|score|length|output|pred|prediction|predicted|class|)s?)"
)
# Beside scores that are named after their classes, these name no class.
_NOT_A_CLASS = re.compile(
    rf"unnamed\d+|(max|min|top\d?|mean|true|pred|predicted)(p|score|{_SCORE_WORD})?|{_SCORE_WORD}|score|"
    r"entropy|margin|uncertainty|loss|error|correct|sum|total|threshold|index|fold|age|weight|sampleweight|height|width|"
    r".*(time|seconds|latency|duration)|(.*(inference|elapsed|pred|run))?(ms|sec|s)"
)
_OF_THE_MODEL = re.compile(
    r"(is|abs|absolute|model|top\d?|max|min|mean|log|ce|test)?(right|hit|match|error|loss|margin)(score)?|scores?.*"
)
_MODEL_WORD = re.compile(rf"{_SCORE_WORD}|y?{_PREDICTED}|(in)?correct|wrong|misclassified|entropy|uncertainty|seed")
_COUNTER = re.compile(r"unnamed\d+|inst|instance|index|idx|no|sno|level0")
# What many cases share, however it is numbered
_SHARED = re.compile(
    r"site|hospital|cent(er|re)|clinic|ward|scanner|device|camera|farm|field|region|country|city|location|provider|"
    r"institution|source|dataset|annotator|reader|rater|batch|class|label|category|model|slice|frame|tile|patch|view"
)
_PERSONAL = re.compile(
    r".*(name|phone|email|address|postcode|zip(code)?|passport)|.*birth.*|dob|ssn|nhs(no|number)?|"
    r"nom|prénom|nome|nombre|apellidos?|cognome|naam|姓名|(hospital|clinic)(no|nr|num|number)"
)
_ABOUT_A_PERSON = re.compile(r"(patient|is)?(sex|gender|male|female|age)")


def heading(name: str) -> str:
    """What two spellings of a heading share: "True Label" and "true_label" are both "truelabel"."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold())


def words_of(name: str) -> list[str]:
    """From "PatientID" or "patient_id": patient and id."""
    return [word.casefold() for word in re.findall(r"[A-Z]+(?![a-z])|[^\W\d_][^\W\d_A-Z]*|\d+", name)]


def rank(role: str, name: str) -> int | None:
    """How plainly it names a role, where 0 is the plainest. None if it doesn't."""
    return next((at for at, pattern in enumerate(_RANKS[role]) if re.fullmatch(pattern, heading(name))), None)


def names(name: str, *roles: str) -> bool:
    """Whether it names one of these roles, or else any role."""
    return any(rank(role, name) is not None for role in roles or _RANKS)


def only_suggests_the_truth(name: str) -> bool:
    """As `category` does."""
    return rank("label", name) not in (0, 1)


def may_be_the_truth(name: str) -> bool:
    return (names(name, "label") or bool(_PERHAPS_LABEL.fullmatch(heading(name)))) and not is_of_the_model(name)


def start_alike(name: str, other: str) -> bool:
    """As `Out1` and `Outcome1` do."""
    return heading(name)[:3] == heading(other)[:3]


def without_truth_affix(name: str) -> str:
    """From "true_cat": cat."""
    return _TRUTH_AFFIX.sub("", name)


def announces_scores(text: str) -> bool:
    """Of a heading, or of the part of one round a class's name, which may be nothing."""
    return bool(_SCORE.fullmatch(heading(text)))


def subject_of(name: str) -> str:
    """From "prob_cat", "P(cat)" or "cat score": cat."""
    return _subjects(name)[0]


def by_subject(columns: Iterable[str]) -> dict[str, str]:
    """Each under the `key` of what it may score. Later ones win."""
    return {key(subject): name for name in columns for subject in _subjects(name)}


def _subjects(name: str) -> list[str]:
    """The likeliest first. The last is the whole heading, since "P wave" may not be about "wave"."""
    found = (re.fullmatch(pattern, name) for pattern in _WORD_AND_SUBJECT)
    return [*(parts["subject"] for parts in found if parts and announces_scores(parts["word"])), name]


def may_name_a_class(text: str) -> bool:
    return not _NOT_A_CLASS.fullmatch(heading(text))


def may_hold_answers(name: str) -> bool:
    """As `pred_grade` may, and `pred_0` and `prediction_correct` don't."""
    words = words_of(name)
    others = [word for word in words if not re.fullmatch(rf"y?{_PREDICTED}", word)]
    return others != words and not words[-1].isdigit() and not any(map(_MODEL_WORD.fullmatch, others))


def rank_as_a_lone_score(name: str) -> int | None:
    """0 for `prob`, 1 for `confidence`, 2 for `oof_prob` and 3 for `risk_score`. None if it says nothing of scores."""
    if announces_scores(name) and heading(name) and not names(name, "label"):
        return int(heading(name).startswith(("conf", "logit")))
    if any(re.fullmatch(rf"{_SCORE_WORD}|y?{_PREDICTED}", word) for word in words_of(name)):
        return 2
    return 3 if {"score", "scores", "risk"} & set(words_of(name)) else None


def is_of_the_model(name: str) -> bool:
    """Whether it can't have been known before the model ran."""
    is_an_output = bool(_OF_THE_MODEL.fullmatch(heading(name))) or (announces_scores(name) and not names(name, "label"))
    return is_an_output or any(map(_MODEL_WORD.fullmatch, words_of(name)))


def names_a_model(name: str) -> bool:
    return bool(re.fullmatch(r"(model|arch|architecture|network|net|method|classifier)(name)?", heading(name)))


def is_a_counter(name: str) -> bool:
    return bool(_COUNTER.fullmatch(heading(name)))


def is_a_sampling_weight(name: str) -> bool:
    return any(re.fullmatch(r".*weights?|wt|i?p?w", word) for word in words_of(name))


def is_about_a_person(name: str) -> bool:
    return bool(_ABOUT_A_PERSON.fullmatch(heading(name)))


def is_shared(name: str) -> bool:
    """Whether it is of a site, a scanner or the like, and not of one case there."""
    words = [word.removesuffix("id") for word in words_of(name)]
    is_of_one = any(re.fullmatch(rf"{_CASE}|file|filename|path", word) for word in words)
    return any(map(_SHARED.fullmatch, words)) and not is_of_one


def is_a_cases_id(name: str) -> bool:
    """As `lesion_id` and `MRN` are."""
    if re.fullmatch(rf"({_CASE})(id|uid|instanceuid|no|nr|num|number|code|name|key)?|mrn", heading(name)):
        return True
    return words_of(name)[-1:] in (["id"], ["uid"]) and not (is_shared(name) or is_of_the_model(name))


def is_personal(name: str) -> bool:
    """Whether it is of a name, a record number, a date of birth or the like."""
    is_a_places_name = is_shared(name) and heading(name).endswith("name")
    return is_a_cases_id(name) or (bool(_PERSONAL.fullmatch(heading(name))) and not is_a_places_name)
