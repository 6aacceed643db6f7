"""The items of CLAIM (Tejani and others 2024) and TRIPOD+AI (Collins and others 2024) that a report can answer."""

from capsnb.specs import Json


def items(summary: Json) -> list[list[str]]:
    """For each: its numbers in the two guidelines, what it asks in our words, and this report's answer."""
    name = summary["answer"]["model"]
    model, data = summary["models"][name], summary["data"]
    said = {check["id"]: check["headline"] for check in reversed(summary["checks"]) if check["model"] in (None, name)}
    parts = "; ".join(f"{sum(counts.values()):,} for {part}" for part, counts in data.get("parts", {}).items())
    cases = "; ".join(f"{row['support']:,} of {label}" for label, row in model["per_class"].items())
    by = ", ".join(model["subgroups"])
    return [
        ["19", "12a", "How the data was divided", f"{parts}." if parts else "See the methods paragraph."],
        ["20", "", "What is kept apart between the parts", said["leak"]],
        ["21", "10", "Whether there are enough cases", said["too-few"]],
        ["23", "", "The software", "See the methods paragraph."],
        ["28, 29", "12e", "The measures, and how sure they are", "See the methods paragraph."],
        ["", "15", "How a score becomes an answer", summary["answer"]["decision"]],
        [
            "",
            "14",
            "How fairness was looked at",
            f"Errors were compared by {by}." if by else "No subgroups were given.",
        ],
        ["30", "", "Whether small changes matter", said["fragile"]],
        ["33", "", "Testing on other data", said["external-drop"]],
        ["35", "21", "How many cases there were", f"Tested: {cases}. Files left out: {len(data['skipped']):,}."],
        ["37, 38", "23a", "How well it does", f"{summary['answer']['text']} {said['calibration']}"],
        ["", "23a, 23b", "Whether that differs between groups", said["weak-subgroup"]],
        ["39", "", "What it gets wrong", said["weak-class"]],
    ]
