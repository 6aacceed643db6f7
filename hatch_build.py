"""Put the book into the wheel, under `capsnb/_book`. Hatch's own `force-include` would pack ignored files too."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class BookHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":  # it reads the book from the checkout
            return
        root = Path(self.root)
        for file in [root / "_config.yml", root / "_toc.yml", *sorted((root / "book").rglob("*"))]:
            name = file.relative_to(root).as_posix()
            if file.is_file() and not self.build_config.path_is_excluded(name):
                build_data["force_include"][str(file)] = f"capsnb/_book/{name}"
