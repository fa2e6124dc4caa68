"""The models of results.json that describe a run's machine, options, contenders and inputs."""

# Pydantic copies a mutable default for each instance, so the lists and dicts below are safe.
# ruff: noqa: RUF012

from typing import Final, Literal

from harness.model.record import Record

# The name of the InputFile that stands for the arguments of plain functions.
ARGUMENTS: Final = "arguments"


class Gpu(Record):
    """One NVIDIA GPU, as its driver describes it."""

    device: str
    """The name by which cells refer to it, such as gpu:0."""
    name: str
    memory_bytes: int
    """The GPU's total memory, or 0 if the driver does not report it."""
    driver: str
    """The driver's version."""
    capability: float | None = None
    """The CUDA compute capability, or null if it is not known."""


class Machine(Record):
    """The hardware and the system on which a run was made."""

    name: str | None = None
    """The machine's name in a cluster. It is null outside a cluster, and under --spread, where each
    cell names the machine that measured it."""
    system: str
    cpu: str
    cores: int
    """The number of cores that the run could really use, given its affinity and cgroup quota."""
    physical_cores: int | None = None
    """The usable cores with the hyperthreads of one core counted once. This is the default thread
    count."""
    memory_bytes: int
    python: str
    """The version of the Python that ran the harness."""
    gpus: list[Gpu] = []
    """The NVIDIA GPUs. Other makes appear in the `devices` of the contenders that can use them."""
    no_gpu: str | None = None
    """The reason why no cell ran on a GPU although GPUs were wanted, or else null."""


class Settings(Record):
    """The run's options, with their defaults filled in."""

    cases: list[str] = []
    frameworks: list[str] = []
    """The contenders that were asked for. An empty list means the default ones."""
    devices: list[str] = []
    """The devices that were asked for. An empty list means all that are present."""
    dtypes: list[str] = ["float32"]
    """The dtypes to run in. In a run of models, an empty list means each model's own."""
    modes: list[str] = ["eager"]
    threads: list[int] = []
    """The thread counts to run each contender with."""
    env: dict[str, dict[str, str]] = {}
    """The variables of --env, by label and name. A value that is no known performance setting may
    be a secret, and is replaced by a hash of the form <hash:HEX>."""
    seed: int = 0
    preset: str | None = None
    budget: float | None = None
    """The most seconds to spend on sampling one cell."""
    timeout: float | None = None
    """The most seconds that one call may take."""
    fail_slower: float | None = None
    """The slowdown that fails the run, as a fraction: 0.1 for 10%. A negative value requires a
    speed-up, and null turns this gate off."""
    unsure: Literal["pass", "fail"] = "pass"
    """What the --fail-slower gate does with a cell that it could not decide."""
    gpu_memory: int | None = None
    """The bytes of GPU memory that each worker is held to, or null for no limit."""
    explain: bool = False
    save_outputs: bool = False
    data: list[str] = []
    """The names of the user's data files or arrays."""
    reading: dict[str, str | bool | int] = {}
    """The options that say how to read `data`."""
    queries: str | None = None
    """The name of the file or array that holds a search's queries."""
    min_recall: float | None = None
    """The share of the true neighbours that an approximate search must find. If it is null, only
    exact searches run."""
    accept: str | None = None
    """The user's rule for which outputs are close enough, or the name of their function for
    that."""
    name: str | None = None
    """The run's name in reports. If it is null, reports use the name of the run's folder."""
    cluster: str | None = None
    """The Dask scheduler's address or file, or null for a local run."""
    spread: bool = False
    """Whether a cluster's machines share the cases out, instead of each running them all."""


class Contender(Record):
    """An adapter in one Python interpreter and environment, under a label."""

    label: str
    adapter: str
    display_name: str | None = None
    """What reports call it, such as PyTorch. If it is null, they use its label."""
    python: str | None = None
    """The path of its interpreter, or null if that was the harness's own."""
    environment: dict[str, str] = {}
    """The variables that --env gave it, with values as in `settings.env`."""
    function_environments: dict[str, dict[str, str]] = {}
    """The further variables that --env gave to plain functions, by the function's name."""
    version: str | None = None
    """The framework's version, or null if the contender could not start."""
    details: dict[str, str] = {}
    """Facts about its build, by name: the BLAS, GPU libraries, Python version and so on."""
    devices: dict[str, str] = {}
    """The hardware's name for each device that the contender can use."""
    known_slowness: str | None = None
    """What its adapter knows to slow its products on this machine. It was not observed."""
    problem: str | None = None
    """The reason why it could not run at all, or null if it could. For a missing framework, this
    includes the command that installs it."""
    code: dict[str, str] = {}
    """The source code that was timed, by workload."""
    sha256: str | None = None
    """The hash of the adapter's source file."""
    modules: dict[str, str] = {}
    """The modules that its workers had loaded, by name. The value is the version of an installed
    package, and the hash of any other module."""


class InputFile(Record):
    """One of the user's inputs: data, a workload file, or the arguments of plain functions."""

    name: str
    sha256: str
    shape: list[int] | None = None
    """The data's shape. It is null for a workload file and for the arguments of plain functions."""
    summary: str | None = None
    """A one-line description of the data."""
