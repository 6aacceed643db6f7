"""Does it know when an input is none of its classes?"""

from capsnb.checks.gaps import Gap, excess, judged
from capsnb.checks.record import Check
from capsnb.evidence import Evidence, score_in_words
from capsnb.results import untaught
from capsnb.runtime.messages import option
from capsnb.selection import cases

FEW_ANSWERED, TELLS_APART = 0.05, 0.8


def unknown_input(study: Evidence, name: str) -> Check:
    sets, noun = (
        {source: one for (model, source), one in untaught.measured(study).items() if model == name},
        cases(study),
    )
    if not sets and study.questions > 1:
        return Check("unknown-input", name, "not run", "This check needs one class for each image.")
    if not sets:
        why = f"There are no scores on {noun} of something that it was never taught."
        return Check(
            "unknown-input", name, "not run", why, f"Give some, such as other diseases, with {option('unknown')}."
        )
    remedy = "Have something else screen what it is shown. A high score doesn't mean that it knows what it sees."
    gaps = []
    for source, found in sets.items():
        headline = f"{name} answers {found.answered:.0%} of the {found.rows:,} {noun} of “{source}” with "
        headline += f"a score of {score_in_words(found.threshold)} or more, though it was never taught them."
        gaps.append(Gap(excess(found.answered, FEW_ANSWERED), headline, remedy, found.rows, f"{noun} like those"))
    check, area = (
        judged(study, "unknown-input", name, gaps),
        min((one.roc_auc for one in sets.values()), key=lambda one: one.value),
    )
    sentence = f"Its confidence tells them from known {noun} with a ROC area of {area:.2f}."
    return check.doubted(sentence, remedy, "caution" if area.value < TELLS_APART else "ok")
