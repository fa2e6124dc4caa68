"""Giving the variables of --env to the contenders and functions that their labels name.

A variable wins over the parent's and the adapter's own. One that would make a cell's thread count,
dtype or device false is refused. `planning/variables.py` explains real and recorded values.
"""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from harness.planning.contenders import ContenderSpec, DiscoveredContender
from harness.planning.variables import (
    Variables,
    VariablesByLabel,
    is_hash,
    matches_any,
    recorded_value,
    with_home,
)
from harness.run import gpus
from harness.run.pool import Pool
from harness.run.worker_handle import PRECISION_VARIABLES, THREAD_VARIABLES
from harness.wire.errors import Failure, InputError
from harness.wire.messages import Description

THREAD_PATTERNS = (*THREAD_VARIABLES, "*_NUM_THREADS", "*_MAX_THREADS", "OMP_THREAD_LIMIT")
# These let oneDNN and MKL compute a float32 product in a narrower type.
MATH_MODE_VARIABLES = (
    "ONEDNN_DEFAULT_FPMATH_MODE",
    "DNNL_DEFAULT_FPMATH_MODE",
    "MKL_BLAS_COMPUTE_MODE",
)
DEVICE_VARIABLES = (*gpus.MASKS, "ROCR_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER")
RESERVED_VARIABLES = {
    **dict.fromkeys(PRECISION_VARIABLES + MATH_MODE_VARIABLES, "--dtypes"),
    **dict.fromkeys(DEVICE_VARIABLES, "--devices"),
}
"""The option that decides what each of these variables would change. An adapter adds its own."""
# A hashed value is replaced in what workers report if it has at least this many characters. A
# shorter one, such as "1", would be found in text that has nothing to do with it.
SHORTEST_HIDDEN = 6


@dataclass
class Environments:
    """The variables of one run, checked and matched with their contenders and functions."""

    specs: list[ContenderSpec]
    """All of the run's contenders, each with its variables."""
    recorded: VariablesByLabel = field(default_factory=dict)
    """The recorded values, by the label that --env gave."""
    contender_labels: dict[str, str] = field(default_factory=dict)
    """The label that --env gave for each contender that it names, by the text of its spec."""
    by_function: VariablesByLabel = field(default_factory=dict)
    """The real values for plain functions, by the function's name."""

    def record_in(self, contenders: Sequence[DiscoveredContender]) -> None:
        """Add the variables to the contenders that take part, and to their records."""
        unused_labels = set(self.contender_labels.values())
        for contender in contenders:
            if label := self.contender_labels.get(contender.spec.text):
                contender.record.environment = self.recorded[label]
                unused_labels.discard(label)
            contender.function_environments = self.by_function
            contender.record.function_environments = {
                name: self.recorded[name] for name in self.by_function
            }
        if unused_labels:  # a plugin may turn out to join only if it is named
            raise _unknown_label(min(unused_labels), [each.spec.label for each in contenders])


def assign_variables(
    pool: Pool,
    specs: Sequence[ContenderSpec],
    function_names: Collection[str],
    variables_by_label: VariablesByLabel,
) -> Environments:
    """Match real values with their contenders and functions. Raises InputError for a bad one."""
    environments = Environments(list(specs))
    if not variables_by_label:
        return environments
    labels = _final_labels(pool, specs)
    # An adapter in a file answers to its file's name too.
    index_by_label = {spec.label: index for index, spec in enumerate(specs)}
    index_by_label |= {label: index for index, label in enumerate(labels)}
    for label, variables in variables_by_label.items():
        index = index_by_label.get(label)
        if label in function_names:
            # A lone contender is often implied by the arguments, so the function is what is meant.
            if index is not None and len(specs) > 1:
                raise InputError(f"--env {label}: a function and a contender share that name")
            environments.by_function[label] = with_home(variables)
            affected = list(specs)
        elif index is None:
            raise _unknown_label(label, [*labels, *function_names])
        elif specs[index].text in environments.contender_labels:
            raise InputError(f"--env calls {labels[index]} by two labels: use that one")
        else:
            environments.specs[index] = specs[index].with_environment(with_home(variables))
            environments.contender_labels[specs[index].text] = label
            affected = [specs[index]]
        environments.recorded[label] = _check_and_record(pool, affected, label, variables)
    return environments


def _unknown_label(label: str, labels: Sequence[str]) -> InputError:
    choices = ", ".join(dict.fromkeys(labels))
    return InputError(f"--env: nothing in this run is called {label}: the labels are {choices}")


def _final_labels(pool: Pool, specs: Sequence[ContenderSpec]) -> list[str]:
    """Return the labels that the contenders will have, once adapter files give their names."""
    names = []
    for spec in specs:
        adapter = _describe(pool, spec) if spec.is_file and not spec.labelled else None
        names.append(adapter.name if adapter else spec.label)
    return [
        name if names.count(name) == 1 else spec.label
        for name, spec in zip(names, specs, strict=True)
    ]


def _describe(pool: Pool, spec: ContenderSpec) -> Description | None:
    """Return what an adapter says of itself, or None if it does not load."""
    worker = pool.cpu_worker(spec)
    with suppress(Failure):  # examining the contender will say why
        return worker.description or worker.describe()
    return None


def _check_and_record(
    pool: Pool, specs: Sequence[ContenderSpec], label: str, variables: Variables
) -> Variables:
    """Check one label's variables in the contenders that get them, and return them as recorded."""
    adapters = []
    for spec in specs:
        # An adapter may need the variables in order to load at all.
        adapter = _describe(pool, spec.with_environment(with_home(variables)))
        if adapter := adapter or _describe(pool, spec):
            adapters.append(adapter)

    reserved = dict(RESERVED_VARIABLES)
    patterns: list[str] = []
    for adapter in adapters:
        reserved |= adapter.reserved_variables
        patterns += [*adapter.performance_variables, *adapter.reserved_variables]

    recorded = {}
    for name, value in variables.items():
        option = "--threads" if matches_any(name, THREAD_PATTERNS) else reserved.get(name)
        if option == "--threads":
            _require_thread_count(label, name, value, pool.settings.threads)
        elif option:
            raise InputError(
                f"--env {label}:{name} is refused: {option} decides that, and the results would "
                "not say what ran"
            )
        recorded[name] = recorded_value(name, value, patterns)
        if is_hash(recorded[name]) and len(value) >= SHORTEST_HIDDEN:
            pool.hidden_values[value] = recorded[name]
    for spec in specs:
        _require_start(pool, spec, label, variables)
    return recorded


def _require_thread_count(label: str, name: str, value: str, threads: Sequence[int]) -> None:
    """Raise InputError unless a thread variable agrees with every cell's thread count."""
    # MKL_DOMAIN_NUM_THREADS has a count for each domain, as in "MKL_DOMAIN_BLAS=2".
    counts = {entry.rpartition("=")[2].strip() for entry in re.split("[,;]", value)}
    if len(threads) > 1 or counts != {str(threads[0])}:
        run_counts = ",".join(map(str, threads))
        raise InputError(
            f"--env {label}:{name} contradicts the run's thread count, {run_counts}: "
            "set that with --threads, which may list several"
        )


def _require_start(pool: Pool, spec: ContenderSpec, label: str, variables: Variables) -> None:
    """Raise InputError if the variables keep a contender's adapter from loading."""
    worker = pool.cpu_worker(spec.with_environment(with_home(variables)))
    try:
        if not worker.description:
            worker.describe()
    except Failure as failure:
        if _describe(pool, spec):
            raise InputError(f"--env {label}: {failure.reason}") from None
