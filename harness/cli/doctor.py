"""python -m harness doctor"""

from harness.cli.shared_options import Frameworks


def doctor(frameworks: Frameworks = None) -> None:
    """List each framework's build and devices, and why a GPU is unused."""
    from rich.console import Console

    from harness.cli.progress import progress_line
    from harness.diagnosis import diagnose
    from harness.views.terminal import draw

    with progress_line() as progress:
        tables, statements = diagnose(frameworks, progress)
    draw(tables, statements, Console())
