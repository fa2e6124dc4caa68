"""One colour for each contender, the same in every table and chart."""

from collections.abc import Sequence
from itertools import cycle

from harness.model.results import Results

# Okabe and Ito's colour-blind-safe set, with an olive and a grey for its yellow and black, which
# vanish on a light or a dark page.
_COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#999933", "#888888"]

Palette = dict[str, str]


def palette(runs: Sequence[Results]) -> Palette:
    labels = [each.label for run in runs for each in run.contenders if not each.problem]
    labels += [cell.contender for run in runs for cell in run.cells]
    labels += [pitfall.contender for run in runs for pitfall in run.ways]
    return dict(zip(dict.fromkeys(labels), cycle(_COLOURS)))
