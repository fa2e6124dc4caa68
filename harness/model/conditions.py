"""The conditions under which a run was made: its hardware, its software and its work.

Several features must decide whether two runs were made under the same conditions. Each asks a
`Fingerprint`, which is derived from the results and never stored, for the parts that concern it:

    --resume and --spread       `required_within_a_run`, which must all be equal
    `diff` and the history      the report rows of every part, to list what changed
    the choice of controls      `ran_same_code`
    the ranking of machines     `host`, `work` and `user_modules`

To add a condition, record it in the results and add a `Condition` to one of the lists below. One
in `ContenderFingerprint.setup` is then enforced by --resume and --spread, is listed by `diff`, and
keeps the contender's cells from serving as controls when it changes.
"""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from harness.model.results import ARGUMENTS, Contender, Gpu, InputFile, Results
from harness.model.units import size

SHORT_HASH = 12  # how many digits of a hash the reports show
SEARCH = "cosine_topk"  # the only workload that --min-recall applies to


@dataclass(frozen=True)
class Condition:
    """One fact about a run that may affect its times or its answers."""

    name: str
    """Its name in an error message, such as "the machine's cpu"."""
    value: object
    """The value that --resume and --spread compare, and quote in their messages."""
    rows: Mapping[str, str] = field(default_factory=dict)
    """How reports show it, as text by row label. `diff` compares these, and overlooks a condition
    that has none."""


def report_rows(conditions: Iterable[Condition], first: Iterable[str] = ()) -> dict[str, str]:
    """Return the report rows of all the conditions, starting with the labels in `first`."""
    rows = dict.fromkeys(first, "")
    for condition in conditions:
        rows.update(condition.rows)
    return rows


def changed_modules(old: Mapping[str, str], new: Mapping[str, str]) -> list[str]:
    """Return the names of the modules that both runs loaded, but in different versions.

    A module that only one run loaded is no change, because other cases load other modules.
    """
    return [name for name in new if name in old and old[name] != new[name]]


def gpu_facts(gpu: Gpu) -> str:
    """Describe a GPU in one line: its name, memory and driver."""
    memory = size(gpu.memory_bytes) if gpu.memory_bytes else "memory unknown"
    return f"{gpu.name}, {memory}, driver {gpu.driver}"


def inputs_for_workload(results: Results, workload: str) -> list[InputFile]:
    """Return the run's inputs, without the source files of its other workloads."""
    names = (f"{workload}.py", ARGUMENTS)
    # Only data has a shape, and any workload may use the data.
    return [file for file in results.inputs if file.shape is not None or file.name in names]


@dataclass(frozen=True)
class ContenderFingerprint:
    """The software that one contender ran."""

    record: Contender

    @property
    def short_adapter_hash(self) -> str:
        """The start of the hash of the adapter's source file, or "" if none was recorded."""
        return (self.record.sha256 or "")[:SHORT_HASH]

    @property
    def variables(self) -> dict[str, str]:
        """The recorded values of --env, by NAME, or for a plain function's by FUNCTION:NAME."""
        variables = dict(self.record.environment)
        for function, environment in self.record.function_environments.items():
            variables |= {f"{function}:{name}": value for name, value in environment.items()}
        return variables

    def setup(self) -> list[Condition]:
        """Return the conditions that apply to every one of the contender's cells."""
        record, label = self.record, self.record.label
        adapter_row = {"adapter source": self.short_adapter_hash}
        device_rows = {f"device {device}": name for device, name in record.devices.items() if name}
        # An empty row would be taken for a variable that is not set.
        variable_rows = {f"variable {name}": text or '""' for name, text in self.variables.items()}
        return [
            Condition(f"{label}'s version", record.version, {"version": record.version or ""}),
            Condition(f"{label}'s build", record.details, record.details),
            Condition(f"{label}'s devices", record.devices, device_rows),
            Condition(f"the hash of {label}'s adapter", record.sha256, adapter_row),
            Condition(f"{label}'s environment", self.variables, variable_rows),
        ]

    def modules(self) -> list[Condition]:
        """Return a condition for each module that the contender's workers loaded."""
        return [
            Condition(f"{self.record.label}'s module {name}", version)
            for name, version in self.record.modules.items()
        ]

    @cached_property
    def rows(self) -> dict[str, str]:
        """The report rows of `setup`. Their labels do not name the contender."""
        return report_rows(self.setup(), first=["version", "adapter source"])


class Fingerprint:
    """The conditions of one run, in parts that can be compared with those of another run."""

    def __init__(self, results: Results) -> None:
        self._results = results
        self.contenders = {
            contender.label: ContenderFingerprint(contender) for contender in results.contenders
        }

    def host(self) -> Hashable:
        """Return a key that the runs of one machine share, even after its software is upgraded.

        Outside a cluster the results name no host, so like hardware counts as one machine.
        """
        machine = self._results.machine
        gpu_names = tuple(gpu.name for gpu in machine.gpus)
        return machine.name, machine.cpu, machine.cores, gpu_names

    def rounded_memory(self) -> str:
        """Return the machine's memory in whole GiB, as it differs a little from boot to boot."""
        return f"{self._results.machine.memory_bytes / 2**30:.0f} GiB"

    def platform(self) -> list[Condition]:
        """Return the conditions that all contenders share: the machine and the harness."""
        results, machine = self._results, self._results.machine
        gpus = [gpu.model_dump() for gpu in machine.gpus]
        gpu_rows = {gpu.device: gpu_facts(gpu) for gpu in machine.gpus}
        memory = self.rounded_memory()
        return [
            Condition("the machine's system", machine.system, {"system": machine.system}),
            Condition("the machine's cpu", machine.cpu, {"CPU": machine.cpu}),
            Condition("the machine's cores", machine.cores, {"cores": str(machine.cores)}),
            Condition("the machine's physical_cores", machine.physical_cores),
            Condition("the machine's python", machine.python, {"Python": machine.python}),
            Condition("the machine's gpus", gpus, gpu_rows),
            Condition("the machine's memory", memory, {"memory": size(machine.memory_bytes)}),
            Condition("the harness's version", results.harness, {"harness": results.harness}),
            Condition("the timing method", results.timing, {"timing method": str(results.timing)}),
        ]

    def platform_rows(self) -> dict[str, str]:
        """Return the report rows of `platform`, with the hardware first."""
        gpu_devices = [gpu.device for gpu in self._results.machine.gpus]
        return report_rows(self.platform(), first=["CPU", "cores", "memory", *gpu_devices])

    def option_rows(self) -> dict[str, str]:
        """Return the report rows of the options that affect the work. An unset one is ""."""
        settings = self._results.settings
        return {
            "--min-recall": f"{settings.min_recall:g}" if settings.min_recall else "",
            "--accept": settings.accept or "",
            "seed": str(settings.seed),
            "threads": ",".join(map(str, settings.threads)),
        }

    def inputs(self) -> list[Condition]:
        """Return a condition for each data file and workload file, and for the arguments."""
        conditions = []
        data_count = sum(file.shape is not None for file in self._results.inputs)
        for number, file in enumerate(self._results.inputs, start=1):
            name = f"the hash of input {number} ({file.name})"
            short_hash = file.sha256[:SHORT_HASH]
            if file.shape is not None and data_count > 1:
                # The data's order matters, and files in different folders may share a name.
                row = {f"input {number}": f"{file.name} {short_hash}"}
            elif file.name == ARGUMENTS:
                row = {ARGUMENTS: short_hash}
            else:
                row = {f"file {file.name}": short_hash}
            conditions.append(Condition(name, file.sha256, row))
        return conditions

    def user_modules(self) -> dict[str, str]:
        """Return a hash of each helper module of the user's, or in older results its text."""
        if self._results.own_modules:
            return self._results.own_modules
        sources = self._results.sources
        return {name: text for name, text in sources.items() if name.startswith("module ")}

    def work(self, workload: str) -> Hashable:
        """Return a key that runs share if they timed a workload alike, and on the same inputs.

        They must also have asked as much of its answers, by --min-recall or --accept.
        """
        settings = self._results.settings
        is_users_own = self._workload_file_hash(workload) is not None
        min_recall = settings.min_recall if workload == SEARCH else None
        accept = settings.accept if is_users_own else None
        hashes = tuple(file.sha256 for file in inputs_for_workload(self._results, workload))
        return self._results.timing, hashes, min_recall, accept

    def required_within_a_run(self) -> dict[str, object]:
        """Return, by name, the values that all parts of one run must share.

        A run has several parts if it is resumed, or is spread over machines. The options are left
        out, because every part takes them from the first.
        """
        conditions = self.platform()
        conditions.append(Condition("the list of frameworks", list(self.contenders)))
        for contender in self.contenders.values():
            conditions += contender.setup() + contender.modules()
        conditions += self.inputs()
        conditions.append(Condition("the list of cases", list(self._results.by_case())))
        return {condition.name: condition.value for condition in conditions}

    def ran_same_code(self, earlier: "Fingerprint", label: str, workload: str) -> bool:
        """Return whether a contender ran a workload with the same software as in `earlier`."""
        old, new = earlier.contenders.get(label), self.contenders.get(label)
        if old is None or new is None:
            return False
        return (
            old.rows == new.rows
            and not changed_modules(old.record.modules, new.record.modules)
            and old.record.code.get(workload) == new.record.code.get(workload)
            and earlier._workload_file_hash(workload) == self._workload_file_hash(workload)
        )

    def _workload_file_hash(self, workload: str) -> str | None:
        """Return the hash of the file that defines a workload, or None for a built-in one."""
        hashes = {file.name: file.sha256 for file in self._results.inputs}
        return hashes.get(f"{workload}.py")
