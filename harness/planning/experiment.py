"""All that says what a run is to measure, in a form that can be sent to another machine."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from harness.data.matrix import Matrix
from harness.model.results import Settings
from harness.planning.options import command_line
from harness.planning.variables import VariablesByLabel
from harness.workloads.callables import CallableWorkload
from harness.workloads.sending import SentFunction


@dataclass(frozen=True)
class Experiment:
    """A run's settings, with the user's data and functions, which settings can only name."""

    settings: Settings
    data: Sequence[Matrix] = ()
    queries: Matrix | None = None
    functions: CallableWorkload | None = None
    """The functions that were passed to `harness.compare` in place of cases."""
    accept_function: SentFunction | None = None
    """The function that was passed as `accept`."""
    env: VariablesByLabel = field(default_factory=dict, repr=False)
    """The real values of --env, of which settings may hold only a hash."""

    @property
    def matrices(self) -> list[Matrix]:
        """The data, and then the queries if there are any."""
        return [*self.data, self.queries] if self.queries else [*self.data]

    def command(self, settings: Settings) -> str:
        """Return the command line, or the Python call, that runs it with these settings."""
        if self.functions:
            return self.functions.call_text(settings)
        return command_line(settings)
