"""The checks that need the model itself: whether an image's answer is its own, and what its routing really does."""

from math import e

from capsnb import layouts
from capsnb.checks.record import Check
from capsnb.evidence import Evidence, Run
from capsnb.metrics.estimate import ALPHA
from capsnb.metrics.intervals import paired_counts
from capsnb.runtime.messages import listed, option, percent
from capsnb.specs import Json
from capsnb.verdicts.records import Status

MANY_CHANGED, FEWEST_CHANGED = 0.02, 5  # of the answers, beyond those that chance changes
ALONE = "Every figure here is of images that were scored alone."
MEND = "Find what mixes the images, such as a mean over the batch in the routing, and train again without it."


def batch_dependence(study: Evidence, name: str) -> Check:
    runs = study.core()[name]
    if runs[0].spec and not runs[0].spec.model.own:
        return Check(
            "batch-dependence", name, "ok", f"{name} is one of capsnb's networks, which score each image alone."
        )
    if not (known := [run.info["batches"] for run in runs if "batches" in run.info]):
        return _unseen(study, "batch-dependence", runs[0])
    found = max(known, key=lambda one: (one["neighbours"], one["chance"]))
    check = _by_its_neighbours(name, found) if found["neighbours"] else None
    if found["chance"]:
        sentence = f"{name} scores an image differently each time: a second run changed {found['repeated']:,} of its "
        sentence += f"{found['images']:,} answers."
        advice = "Turn off whatever is random in it, such as dropout or random pooling, or average several runs."
        at_random = Check("batch-dependence", name, "caution", sentence, advice, gist="it answers at random")
        return check.doubted(sentence, advice) if check else at_random
    steady = f"{name} gives an image the same scores alone, in any batch and twice."
    return check or Check("batch-dependence", name, "ok", steady)


def _by_its_neighbours(name: str, found: Json) -> Check:
    """A problem if batches of one class change its accuracy or many answers, and otherwise a caution."""
    images, alone, batched = found["images"], found["right_alone"], found["right_in_batches"]
    changed = f"They change {found['changed']:,} of its {images:,} answers."
    headline = f"The score that {name} gives an image depends on the others in its batch."
    gained, lost = found["gained_and_lost"]
    low, high = paired_counts(gained, lost, images, ALPHA)
    if not low < 0 < high:
        accuracy = percent(alone / images)
        headline = f"{name} gets {percent(batched / images)} right in batches that each hold one class, but {accuracy} "
        headline += "when it sees one image at a time. Its answer depends on the other images in the batch."
    is_many = found["changed"] - found.get("repeated", 0) >= max(MANY_CHANGED * images, FEWEST_CHANGED)
    status: Status = "problem" if is_many or not low < 0 < high else "caution"
    advice = f"Don't quote a figure that came from batches. {MEND}"
    return Check("batch-dependence", name, status, headline, advice, details=(changed, ALONE))


def routing_rule(study: Evidence, name: str) -> Check:
    """Some designs do each of these on purpose, so none is more than a caution."""
    run = study.core()[name][0]
    if run.spec and not run.spec.model.own:
        if layouts.routing(name) != "routed":
            return Check("routing-rule", name, "not run", f"{name} has no dynamic routing.")
        return Check(
            "routing-rule", name, "ok", f"{name} is one of capsnb's networks, which route as Sabour and others do."
        )
    if (found := run.info.get("rule")) is None:
        return _unseen(study, "routing-rule", run)
    if faults := _faults(name, found, run.test.scores.shape[1]):
        (headline, *details), advice = zip(*faults, strict=True)
        advice = (*advice, "If that is on purpose, say so where you describe it.")
        return Check("routing-rule", name, "caution", headline, " ".join(advice), details=tuple(details))
    if "unread" in found:
        return Check("routing-rule", name, "not run", f"The couplings of {name} can't be read: {found['unread']}.")
    headline = f"In {name}, each child's couplings sum to 1 over the parents, and each image has its own."
    read = f"The couplings were read in {listed(found['layers'])}. A layer that routes in another way wasn't judged."
    return Check("routing-rule", name, "ok", headline, details=(read,))


def _faults(name: str, found: Json, classes: int) -> list[tuple[str, str]]:
    """Each with what to change."""
    faults = []
    if found.get("sums_over", "parents") != "parents":
        how = "over the children, and not" if found["sums_over"] == "children" else "neither over the children nor"
        said = f"The couplings of {name} in “{found['layer']}” sum to 1 {how} over the parents. So the parents don't "
        said += f"compete for a child, which gives them {found['total']:.2g} in all, on average. "
        said += f"Making that 1 for each child changes {found['changed']:,} of {found['images']:,} answers."
        faults.append((said, "Take the softmax over the parents' axis, and train again."))
    if found.get("shared"):
        said = f"In {name}, all the images of a batch share one set of couplings."
        faults.append((said, "Keep the agreement for each image, with no mean over the batch."))
    if found.get("longest", 0) > 1.001:
        said = (
            f"The class capsules of {name} reach a length of {found['longest']:.3g}, where a squash keeps them under 1."
        )
        faults.append((said, "Squash along each capsule's own dimensions."))
    if found.get("softmax"):
        said = f"The scores of {name} are a softmax of its lengths. With lengths under 1, none can pass "
        said += f"{e / (e + classes - 1):.2f}, and the highest seen is {found['highest']:.2f}."
        faults.append((said, "Return the lengths themselves."))
    return faults


def _unseen(study: Evidence, id: str, run: Run) -> Check:
    if study.card.shape:
        return Check(id, run.name, "not run", "This run was stored without that test.", "Make it again in a new store.")
    advice = f"Report on the model itself, with {option('dataset')} and {option('models')}."
    return Check(id, run.name, "not run", "This needs the model itself, and there are only scores.", advice)
