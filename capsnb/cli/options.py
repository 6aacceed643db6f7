"""The options that `capsnb report` and `capsnb train` share."""

from pathlib import Path
from typing import Annotated

from typer import Option

from capsnb.layouts import NETWORKS

Data = Annotated[str | None, Option(help="A named set, an .npz, a folder or an archive.", show_default="digits")]
Models = Annotated[
    str | None,
    Option(help=f"Some of {', '.join(NETWORKS)}, with commas.", show_default="each study's own"),
]
Studies = Annotated[
    str | None,
    Option(help="From core, routing, ablation, capture and imbalance, with commas; or all.", show_default="core"),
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
