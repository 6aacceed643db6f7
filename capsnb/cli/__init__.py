"""The command line. Commands import what they need when they run, so that `--help` is instant."""

import atexit
import gc
import io
import signal
import sys

import typer

from capsnb.cli import book, data, predict, report, scores, train
from capsnb.cli.flags import Command
from capsnb.runtime.errors import InputError
from capsnb.runtime.messages import spelling

app = typer.Typer(
    help="Evaluate capsule networks, and build the book that explains how.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


@app.callback()
def _speak_of_flags(context: typer.Context) -> None:
    context.with_resource(spelling(as_flags=True))


app.command()(book.book)
app.command(context_settings=book.LAB_SETTINGS)(book.lab)
for command in (report.report, train.train, scores.evaluate, predict.predict):
    app.command(cls=Command)(command)
app.add_typer(data.app, name="data")


def _tidy_up_when_ended() -> None:
    """Scratch folders can hold data. So `kill` and a closed terminal end a command as gently as Ctrl-C does."""
    for sign in signal.Signals:
        if sign.name in ("SIGTERM", "SIGHUP") and signal.getsignal(sign) == signal.SIG_DFL:  # not under nohup
            signal.signal(sign, lambda number, _frame: sys.exit(128 + number))


def main() -> None:
    _tidy_up_when_ended()
    gc.set_threshold(100_000)  # imports and figures are many small objects, and few of them are garbage
    atexit.register(gc.freeze)  # or Python looks through every library's objects on its way out
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # class names that the terminal can't show
    try:
        app()
    except (InputError, OSError) as error:
        print("capsnb:", *str(error).splitlines(), file=sys.stderr)
        sys.exit(2)
    except ModuleNotFoundError as error:
        print(f"capsnb: This needs {error.name}, which is missing. Run `pip install .` in the clone.", file=sys.stderr)
        sys.exit(2)
