"""The book's main findings in a few sentences, computed from its evidence."""

from collections import Counter
from collections.abc import Iterable

from capsnb.metrics.comparison import accuracy, difference
from capsnb.papers import field
from capsnb.papers.reference import book_study
from capsnb.runtime.messages import joined
from capsnb.specs import Json

Highlight = tuple[str, str, str]  # a question, its answer, and the chapter that has more


def highlights(claims: Iterable[Json] = ()) -> list[Highlight]:
    """`claims` are those of the book's summary.json, if that is at hand."""
    right, flattered = (
        {name: f"{accuracy(runs).value:.1%}" for name, runs in book_study(part).core().items()}
        for part in ("leakage", "tomato")
    )
    border = book_study("leakage").card.audit["shortcut"]
    found = [
        (
            "Do capsules beat an ordinary network?",
            f"{_yes_or_no()} On small photographs of diseased tomato leaves, two capsule networks get "
            f"{right['di']} and {right['dr']} right. "
            f"An ordinary convolutional network gets {right['cnnwp']}. With the paper's split, "
            f"which puts photographs of one leaf on both sides, they get {joined(flattered.values())}.",
            "comparison",
        ),
        (
            "How much of that is about the leaf?",
            f"Eight pixels at the border of each photograph get {border['accuracy']['value']:.0%} by themselves. "
            f"Always naming the commonest disease gets {border['baseline']:.0%}.",
            "data",
        ),
        ("Does it hold on a farm?", _in_the_field(), "field"),
    ]
    if verdicts := Counter(claim["verdict"] for claim in claims):
        tally = ", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common())
        found.append(("Do the papers' claims hold?", f"Of {verdicts.total()} claims, we find {tally}.", "claims"))
    return found


def _yes_or_no() -> str:
    """Yes only if some capsule network is ahead by more than luck."""
    models = book_study("leakage").core()
    return "Yes." if any(difference(models[name], models["cnnwp"]).low > 0 for name in ("di", "dr")) else "No."


def _in_the_field() -> str:
    study = field.book_study()
    lab, farm = ({name: accuracy(runs).value for name, runs in models.items()} for models in field.both_tests(study))
    best = max(lab, key=lab.__getitem__)
    return (
        f"Of {len(lab)} models, the best in the lab gets {lab[best]:.0%} on leaves photographed there, and "
        f"{farm[best]:.0%} on photographs from fields. The others get {min(farm.values()):.0%} to "
        f"{max(value for name, value in farm.items() if name != best):.0%} there."
    )
