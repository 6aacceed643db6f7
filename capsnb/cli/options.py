"""The options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from capsnb.layouts import MODELS

Data = Annotated[str | None, Option(help="A named set, an .npz, a folder or an archive.", show_default="digits")]
Models = Annotated[
    str | None,
    Option(
        help=f"Some of {', '.join(MODELS)}, or your .keras, .h5 and .onnx files, with commas.",
        show_default="each study's own",
    ),
]
Studies = Annotated[
    str | None,
    Option(
        help="From core, corruption, routing, ablation, capture and imbalance; or all.",
        show_default="core",
    ),
]
Profile = Annotated[str, Option(help="smoke, quick, reference or paper.")]
Seeds = Annotated[int | None, Option(help="How many times to train each model.", show_default="the profile's")]
Split = Annotated[str | None, Option(help="image or group.", show_default="group, where there are groups")]
Folds = Annotated[int | None, Option(help="Cross-validate the core study with this many folds.")]
Size = Annotated[int, Option(help="The images' longer side, in pixels.")]
StoreFolder = Annotated[Path | None, Option(help="The folder for evidence and weights.", show_default="in your cache")]
Workers = Annotated[
    int | None, Option(help="Spread the runs over this many local processes.", show_default="as many as save time")
]
Scheduler = Annotated[str | None, Option(help="Spread the runs over the Dask cluster at this address.")]


def _in_panel(panel: str, text: str, *names: str, **options: Any) -> Any:
    return Option(*names, help=text, rich_help_panel=panel, **options)


def _about_files(metavar: str, text: str) -> Any:
    return _in_panel("What your files mean", text, metavar=metavar)


Label = Annotated[str | None, _about_files("COLUMN", "The column of true classes.")]
Group = Annotated[str | None, _about_files("COLUMN", "The column of patients or the like, or none.")]
Id = Annotated[str | None, _about_files("COLUMN", "The column that names each image, or none.")]
Table = Annotated[str | None, _about_files("FILE", "Which file is the table of labels, or none.")]
Classes = Annotated[str | None, _about_files("A,B,C", "The order of a model's outputs, or of numbered score columns.")]
Pixels = Annotated[str | None, _about_files("0-1|0-255|imagenet", "The pixel values that your model expects.")]


_CHECKS, _TRAINING = "What to check", "How to train"
By = Annotated[
    list[str] | None, _in_panel(_CHECKS, "A column of subgroups, such as site. Repeat it for more.", metavar="COLUMN")
]
External = Annotated[
    list[str] | None, _in_panel(_CHECKS, "Data from another source to test on too. Repeat it.", metavar="NAME|PATH")
]
Sensitivity = Annotated[
    str | None, _in_panel(_CHECKS, "Choose a threshold that finds this share of a class.", metavar="CLASS=0.95")
]
MaxError = Annotated[
    str | None, _in_panel(_CHECKS, "Pass doubtful cases to a person, to keep errors within this.", metavar="0.05")
]
Epochs = Annotated[int | None, _in_panel(_TRAINING, "Passes over the training images.", show_default="the profile's")]
Augment = Annotated[bool, _in_panel(_TRAINING, "Turn, move and relight training images at random.", "--augment")]
ClassWeights = Annotated[bool, _in_panel(_TRAINING, "Weigh every class equally in training.", "--class-weights")]
