"""The stand-in cards' memory, which processes share: a file for each, saying what it holds."""

import os
from contextlib import suppress
from pathlib import Path

FOLDER = Path(os.environ["STAND_IN"])


def holders(card):
    """The bytes that each living process holds."""
    held = {}
    for file in FOLDER.glob(f"{card['uuid']}.*"):
        with suppress(ProcessLookupError):
            os.kill(pid := int(file.suffix[1:]), 0)
            held[pid] = int(file.read_text() or 0)
    return held


def free(card):
    return card["memory"] - card.get("used", 0) - sum(holders(card).values())


def hold(card, count):
    (FOLDER / f"{card['uuid']}.{os.getpid()}").write_text(str(count))


def note(event):
    with (FOLDER / "events").open("a") as file:
        print(event, file=file)
