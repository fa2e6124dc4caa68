"""A stand-in for the driver's library. It reports the cards in $STAND_IN/machine.json.

Each card may name queries that fail, as `errors`.
"""

import json
import os
from pathlib import Path
from types import SimpleNamespace

import ledger

MACHINE = json.loads(Path(os.environ["STAND_IN"], "machine.json").read_text())
CARDS = MACHINE["cards"]
INSTANCES = [each | {"board": card} for card in CARDS for each in card.get("mig", [])]


class NVMLError(Exception):
    pass


class NVMLError_LibraryNotFound(NVMLError):
    pass


def nvmlInit():
    if not MACHINE["driver"]:
        raise NVMLError("Driver/library version mismatch")


def nvmlSystemGetDriverVersion():
    return MACHINE["driver"]


def nvmlDeviceGetCount():
    return len(CARDS)


def nvmlDeviceGetHandleByIndex(index):
    if CARDS[index].get("lost"):
        raise NVMLError("GPU is lost")
    return CARDS[index]


def nvmlDeviceGetHandleByUUID(uuid):
    for each in CARDS + INSTANCES:
        if each["uuid"] == uuid:
            return each
    raise NVMLError("Not Found")


def _memory(card):
    if card.get("mig"):
        raise NVMLError("Insufficient Permissions")
    return SimpleNamespace(total=card["memory"], free=max(ledger.free(card), 0))


def _processes(card):
    others = [1] if "used" in card else []
    return [SimpleNamespace(pid=pid) for pid in [*ledger.holders(card), *others]]


def _instance(card, place):
    if place >= len(card["mig"]):
        raise NVMLError("Not Found")
    return card["mig"][place]


QUERIES = {
    "UUID": lambda card: card["uuid"],
    "Name": lambda card: card["name"],
    "MemoryInfo": _memory,
    "CudaComputeCapability": lambda card: card["capability"],
    "ComputeMode": lambda card: 3 * card.get("exclusive", 0),
    "ComputeRunningProcesses": _processes,
    "DriverModel": lambda card: [0 if card.get("spills") else 1] * 2,
    "MigMode": lambda card: [int("mig" in card)] * 2,
    "MaxMigDeviceCount": lambda card: 7,
    "MigDeviceHandleByIndex": _instance,
    "DeviceHandleFromMigDeviceHandle": lambda instance: instance["board"],
    "ClockInfo": lambda card, clock: {1: 900 if card.get("throttles") else 1400, 2: 5000}[clock],
    "MaxClockInfo": lambda card, clock: 1410,
    "CurrentClocksEventReasons": lambda card: card.get("throttles", 1),  # 1 is only "idle"
}


def __getattr__(name):
    query = name.removeprefix("nvmlDeviceGet")
    if query not in QUERIES:
        raise AttributeError(name)

    def ask(card, *arguments):
        if query in card.get("errors", ()):
            raise NVMLError("Not Supported")
        return QUERIES[query](card, *arguments)

    return ask
