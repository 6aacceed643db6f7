"""Run a notebook with papermill, in a kernel inside this process, which must be a worker."""

import gc
import json
import logging
import os
import re
from functools import cache
from pathlib import Path
from typing import Any

import matplotlib
import papermill
from ipykernel.inprocess.manager import InProcessKernelManager
from nbformat.v4 import output_from_msg
from papermill.engines import Engine, papermill_engines
from traitlets.config import Config

from capsnb.runtime.errors import InputError
from capsnb.specs import Json

_OUTPUTS = ("stream", "display_data", "execute_result", "error")


class InProcess(Engine):
    """Its kernel has this process's imports and studies. It forgets one notebook's names before the next."""

    @classmethod
    def execute_managed_notebook(cls, manager: Any, _kernel_name: str, **_: object) -> None:
        manager.nb.metadata.language_info = _client().kernel.language_info
        _outputs_of("%reset -f")
        gc.freeze()  # what is still alive stays, and needn't be looked through again
        for cell in (cell for cell in manager.nb.cells if cell.cell_type == "code"):
            cell.outputs = _outputs_of(cell.source)
            if any(output.output_type == "error" for output in cell.outputs):
                return


papermill_engines.register(InProcess.__name__, InProcess)
logging.getLogger("papermill").addHandler(logging.NullHandler())


def execute(notebook: Path, parameters: Json) -> None:
    """Run a notebook in place, in its own folder."""
    plain = json.loads(json.dumps(parameters, default=os.fspath))
    options = {"engine_name": InProcess.__name__, "progress_bar": False, "request_save_on_cell_execute": False}
    try:
        papermill.execute_notebook(notebook, notebook, plain, cwd=notebook.parent, **options)
    except papermill.PapermillExecutionError as error:
        if error.ename == InputError.__name__:
            raise InputError(error.evalue) from None
        detail = re.sub(r"\x1b\[[\d;]*m", "", "\n".join(error.traceback))
        raise RuntimeError(f"The chapter {notebook.stem} failed.\n{detail}") from None


def _outputs_of(code: str) -> list[Any]:
    _client().execute(code, allow_stdin=False)
    return [output_from_msg(one) for one in _client().iopub_channel.get_msgs() if one["msg_type"] in _OUTPUTS]


@cache
def _client() -> Any:
    matplotlib.rcParams["backend"] = "module://matplotlib_inline.backend_inline"
    manager = InProcessKernelManager(config=Config(HistoryManager=Config(enabled=False)))
    manager.start_kernel()
    client = manager.client()
    client.start_channels()
    return client
