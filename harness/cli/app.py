"""The entry point: it registers the commands, and turns their errors into exit statuses."""

import os
import signal
import sys
from typing import Any, NoReturn

import typer

from harness.cli.diagnosing import calibrate, check, doctor
from harness.cli.measuring import audit, compare
from harness.cli.viewing import diff, report
from harness.wire.errors import ENDING_SIGNALS, InputError

app = typer.Typer(
    help="Which framework and device to use for matmul and cosine, and whether they all agree.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (compare, audit, doctor, check, calibrate, report, diff):
    app.command()(command)


def _fail(status: int, message: object) -> NoReturn:
    """Print an error as one line without control characters, and exit."""
    line = "".join(c if c.isprintable() else " " for c in str(message))
    print(f"error: {line}", file=sys.stderr)
    sys.exit(status)


def _choose_encoding(stream: Any) -> None:
    """Make a stream write every character, or else "?" for one that its encoding lacks.

    On Windows a file or a pipe gets the system's code page, which lacks signs such as "≥". It gets
    UTF-8 instead, unless the user has chosen an encoding.
    """
    if sys.platform == "win32" and not os.environ.get("PYTHONIOENCODING"):
        stream.reconfigure(encoding="utf-8")
    stream.reconfigure(errors="replace")


def main() -> None:
    """Run the command in sys.argv. Bad input exits with 2, an OSError with 1, Ctrl-C with 130."""
    # Treat the other signals that end a program like Ctrl-C, so that a run still writes its report.
    for number in ENDING_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:  # nohup ignores SIGHUP, which must stay so
            signal.signal(number, signal.default_int_handler)
    for stream in (sys.stdout, sys.stderr):
        if stream is not None:  # a closed stream is None
            _choose_encoding(stream)
    arguments = sys.argv[1:] or ["--help"]
    try:
        # Out of standalone mode, Typer returns the exit status and leaves the errors to us.
        sys.exit(app(arguments, prog_name="python -m harness", standalone_mode=False))
    except InputError as error:
        _fail(2, error)
    except typer.TyperException as error:
        _fail(2, error.format_message())
    except OSError as error:
        _fail(1, error)
    except (KeyboardInterrupt, typer.Abort):
        sys.exit(130)
