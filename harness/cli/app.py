"""The commands, and the exit status of each way in which they can end."""

import signal
import sys
from typing import NoReturn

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
    line = "".join(c if c.isprintable() else " " for c in str(message))
    print(f"error: {line}", file=sys.stderr)
    sys.exit(status)


def main() -> None:
    for number in ENDING_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:  # as it is under nohup
            signal.signal(number, signal.default_int_handler)
    for stream in filter(None, (sys.stdout, sys.stderr)):  # a closed one is None
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        sys.exit(
            app(sys.argv[1:] or ["--help"], prog_name="python -m harness", standalone_mode=False)
        )
    except InputError as error:
        _fail(2, error)
    except typer.TyperException as error:
        _fail(2, error.format_message())
    except OSError as error:
        _fail(1, error)
    except (KeyboardInterrupt, typer.Abort):
        sys.exit(130)
