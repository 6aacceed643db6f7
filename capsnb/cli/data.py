"""`capsnb data`: list, fetch and check data sets."""

import json
from typing import Annotated

import typer

from capsnb.cli.options import Classes, Group, Id, Label, Pixels, Table
from capsnb.runtime import plain

app = typer.Typer(help="List, fetch and check data sets.", no_args_is_help=True)

Size = Annotated[int, typer.Option(metavar="PX", help="The longer side of each image.")]


@app.command("list")
def list_sets() -> None:
    """List the named data sets, and where each is."""
    from capsnb.data.named import NAMED, named_path

    for name, named in NAMED.items():
        path = named_path(name)
        place = "built in" if not named.address else path if path.is_file() else f"not here: capsnb data fetch {name}"
        print(f"{name:9}{named.holds}\n{'':9}{named.credit}\n{'':9}{place}")


@app.command()
def fetch(name: Annotated[str, typer.Argument(help="A name from `capsnb data list`.")], size: Size = 28) -> None:
    """Download a named data set. The size applies to tomato and covid."""
    from capsnb.data.fetch import fetch

    print(fetch(name, size))


@app.command()
def check(
    data: Annotated[str, typer.Argument(metavar="NAME|PATH", help="A named set, an .npz, a folder or an archive.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print the `data` part of summary.json.")] = False,
    split: Annotated[str | None, typer.Option(metavar="image|group", help="By group where there are groups.")] = None,
    size: Size = 28,
    label: Label = None,
    group: Group = None,
    id: Id = None,
    table: Table = None,
    classes: Classes = None,
    pixels: Pixels = None,
) -> None:
    """Audit a data set: counts, skipped files, duplicates, groups and shortcuts."""
    from rich.console import Console
    from rich.padding import Padding
    from rich.table import Column
    from rich.table import Table as Grid

    from capsnb.data import load_dataset, make_card
    from capsnb.metrics import Estimate

    card = make_card(
        load_dataset(data, size, label=label, group=group, id=id, table=table, classes=classes, pixels=pixels), split
    )
    audit = card.audit
    if as_json:
        print(json.dumps(audit, indent=1, allow_nan=False))
        return
    console = Console(markup=False, emoji=False, highlight=False)
    numbers = (Column(name, justify="right") for name in ("images", *audit["parts"]))
    grid = Grid(Column("class", overflow="fold"), *numbers, box=None)
    for name in card.classes:
        grid.add_row(plain(name), *(f"{counts[name]:,}" for counts in (audit["counts"], *audit["parts"].values())))
    print(plain(f"{card.name}: {len(card.labels):,} images of {'×'.join(map(str, card.shape))}"))
    console.print(Padding(grid, (1, 0), expand=False))
    shortcut = audit["shortcut"]
    accuracy, balanced = (Estimate.from_json(shortcut[key]) for key in ("accuracy", "balanced_accuracy"))
    lines = [
        *audit["notes"],
        f"Border pixels alone: {accuracy:.1%} correct; the largest class is {shortcut['baseline']:.1%}.",
        f"With every class counted equally: {balanced:.1%}; guessing gives {shortcut['guessing']:.1%}.",
    ]
    for kind, found in audit["duplicates"].items():
        across = f"{found['across_parts']:,} across parts, {found['across_labels']:,} across labels"
        lines.append(f"Sets of {kind} duplicates: {found['sets']:,} ({across}).")
    lines += [f"Skipped {item['file']}: {item['reason']}." for item in audit["skipped"]]
    lines += [f"Warning: {warning}" for warning in audit["warnings"]] or ["No warnings."]
    print("\n".join(map(plain, lines)))
