"""The tables of a run's machine, software and input files, and of its warnings."""

from harness.analysis.changes import machine_facts
from harness.analysis.grouping import reportable_cells
from harness.analysis.naming import namer
from harness.model.conditions import ContenderFingerprint
from harness.model.results import Results
from harness.model.units import duration
from harness.views.table import Entry, Row, Table, make_table
from harness.views.tables import entries
from harness.views.tables.entries import CellRow


def machine(results: Results) -> Table:
    """Tabulate the facts about the machine, with when the run started and how long it took."""
    facts = machine_facts(results) | {
        "started": f"{results.started:%Y-%m-%d %H:%M %Z}".strip(),
        "wall time": duration(results.wall_s),
    }
    return make_table("Machine", ["what", "value"], facts.items())


def contenders(results: Results) -> Table:
    """Tabulate the version, devices, build and variables of each contender that was able to run."""
    rows = []
    for contender in results.contenders:
        if contender.problem:
            continue
        devices = []
        for device, model in contender.devices.items():
            devices.append(f"{device}: {model}" if model else device)
        variables = ContenderFingerprint(contender).variables
        row: Row = [
            Entry(contender.label, colour_key=contender.label),
            contender.adapter if contender.adapter != contender.label else None,
            contender.version,
            "\n".join(devices),
            "\n".join(f"{key}: {text}" for key, text in contender.details.items()),
            contender.python,
            "\n".join(f"{name}={value}" for name, value in variables.items()),
        ]
        rows.append(row)
    columns = ["contender", "adapter", "version", "devices", "build", "interpreter", "variables"]
    return make_table("Versions", columns, rows)


def inputs(results: Results) -> Table:
    """Tabulate the input files, and the user's other modules that were loaded, with hashes."""
    rows: list[Row] = []
    for file in results.inputs:
        shape = "×".join(str(side) for side in file.shape or [])
        rows.append([file.name, shape, file.summary, file.sha256])
    for module_name, module_hash in results.own_modules.items():
        rows.append([f"module {module_name}", None, None, module_hash])
    return make_table("Input files", ["file", "shape", "read as", "SHA-256"], rows)


def warnings(results: Results) -> Table:
    """Tabulate the cells' warnings, one in each row."""
    rows: list[CellRow] = []
    for cell in results.cells:
        for warning in cell.warnings:
            rows.append((cell, [warning]))
    return entries.cell_table("Warnings", namer(reportable_cells(results)), ["warning"], rows)
