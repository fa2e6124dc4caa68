"""What `harness.compare` returns when every machine of a cluster has run every case."""

from __future__ import annotations

from typing import TYPE_CHECKING

from harness.analysis.machines import exit_status
from harness.model.results import Results
from harness.views.display import plain_text

if TYPE_CHECKING:
    import pandas as pd


class ByMachine(dict[str, Results]):
    """Each machine's results, by the machine's name."""

    @property
    def exit_status(self) -> int:
        """The exit status: 1 if any machine's is 1, or if the machines' outputs differ."""
        return exit_status(list(self.values()))

    def to_dataframe(self) -> pd.DataFrame:
        """Return all the machines' rows in one table, with their names in "machine"."""
        import pandas as pd

        frames = (run.to_dataframe().assign(machine=name) for name, run in self.items())
        return pd.concat(frames, ignore_index=True)

    def __repr__(self) -> str:
        return plain_text(*self.values())
