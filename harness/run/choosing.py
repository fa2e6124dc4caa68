"""Choosing the contenders of a run, and giving each a label of its own.

This takes two passes. `choose_contenders` comes before any of their workers has started. An adapter
in a file or a plugin says who it is only once it is loaded, so `settle_contenders` comes after.
"""

from collections.abc import Sequence
from dataclasses import replace
from importlib import metadata

from harness.planning.contenders import ALL, ContenderSpec, DiscoveredContender, parse_contender
from harness.run import builds
from harness.run.pool import Pool
from harness.wire import messages
from harness.wire.errors import InputError
from harness.workloads.base import Workload
from harness.workloads.models import ModelWorkload


def plugin_names() -> set[str]:
    """Return the names of the adapters that installed packages offer as entry points."""
    return metadata.entry_points(group=messages.ENTRY_POINTS).names


def optional_spec(name: str) -> ContenderSpec:
    """Return the spec of an adapter that the user did not name, so that its absence is no error."""
    return ContenderSpec(name, name, name, named=False)


def choose_contenders(
    pool: Pool, workloads: Sequence[Workload], variation_seed: int
) -> list[ContenderSpec]:
    """Return the contenders that --frameworks names, or else the default ones for the workloads.

    Unless `variation_seed` is 0, the contenders get consecutive seeds, starting with that one.
    """
    specs = []
    if not pool.settings.frameworks:
        specs += _default_specs(pool, workloads, include_all=False)
    for text in pool.settings.frameworks:
        if text == ALL:
            specs += _default_specs(pool, workloads, include_all=True)
        else:
            specs.append(parse_contender(text))
    # A model needs its own framework, even if the user named only another runtime. An adapter in a
    # file may extend that framework's, which only loading it will show.
    models = _models_among(workloads)
    if models and not any(spec.is_file for spec in specs):
        named = {spec.adapter for spec in specs}
        needed = [model.adapter for model in models.models if model.adapter not in named]
        specs[:0] = map(parse_contender, dict.fromkeys(needed))
    # A file with no label gets its adapter's name later, so it cannot clash yet.
    _require_distinct_labels([spec for spec in specs if spec.labelled or not spec.is_file])
    if pool.settings.cluster:  # each machine runs the contenders that it has
        specs = [replace(spec, named=False) for spec in specs]
    return [
        replace(spec, variation_seed=variation_seed + index if variation_seed else 0)
        for index, spec in enumerate(specs)
    ]


def _models_among(workloads: Sequence[Workload]) -> ModelWorkload | None:
    return next((each for each in workloads if isinstance(each, ModelWorkload)), None)


def _default_specs(
    pool: Pool, workloads: Sequence[Workload], include_all: bool
) -> list[ContenderSpec]:
    """Return the harness's adapters that join a run without being named, and then the plugins.

    With `include_all`, every adapter that can run one of the workloads joins, installed or not.
    """
    if models := _models_among(workloads):
        return _default_specs_for_models(pool, models, include_all)
    gpu_builds = set(builds.installed())  # a build that failed joins too, to say why

    def joins(adapter: messages.Description) -> bool:
        if adapter.joins == "always":
            return True
        if workloads and not any(workload.runs_in(adapter) for workload in workloads):
            return False
        if include_all:
            return True
        has_gpu_build = pool.may_use_gpus and not gpu_builds.isdisjoint(adapter.requires)
        return adapter.joins == "if_installed" and (adapter.installed or has_gpu_build)

    plugins = plugin_names() - {adapter.name for adapter in pool.catalog}
    names = [adapter.name for adapter in pool.catalog if joins(adapter)] + sorted(plugins)
    return [optional_spec(name) for name in names]


def _default_specs_for_models(
    pool: Pool, workload: ModelWorkload, include_all: bool
) -> list[ContenderSpec]:
    """Return the models' own adapters, and then the one for exported files, if it is installed."""
    needed = dict.fromkeys(model.adapter for model in workload.models)
    specs = [parse_contender(name) for name in needed]
    (for_files,) = [adapter for adapter in pool.catalog if adapter.name == workload.file_adapter]
    is_wanted = for_files.installed or include_all or pool.settings.preset
    if is_wanted and for_files.name not in needed:
        # If it is missing, its cells say what to install.
        specs.append(optional_spec(for_files.name))
    return specs


def settle_contenders(pool: Pool, examined: list[DiscoveredContender]) -> list[DiscoveredContender]:
    """Return the examined contenders that take part, under their final labels."""
    for contender in examined:
        # Whether a GPU repays a one-off script rests on the time of the import. If that ran beside
        # others, the workers are ended, so that it is timed again alone.
        imported_alone = pool.cpu_worker(contender.spec).import_alone
        if contender.gpus and pool.may_use_gpus and not imported_alone:
            pool.close_contender(contender.spec)

    contenders = examined
    if not pool.settings.frameworks:
        # Only a plugin is left out here, since the harness's own adapters were asked beforehand.
        own = {adapter.name for adapter in pool.catalog}
        contenders = [c for c in examined if c.spec.adapter in own or not _joins_only_if_named(c)]

    # An adapter in a file may only have inherited its name. It then goes by the file's name,
    # rather than clash with the adapter that it extends.
    labels = [contender.spec.label for contender in contenders]
    for contender in contenders:
        if labels.count(contender.spec.label) > 1:
            contender.relabel(parse_contender(contender.spec.text).label)
    _require_distinct_labels([contender.spec for contender in contenders])
    return contenders


def _joins_only_if_named(contender: DiscoveredContender) -> bool:
    return contender.adapter is not None and contender.adapter.joins == "if_named"


def _require_distinct_labels(specs: Sequence[ContenderSpec]) -> None:
    labels = [spec.label for spec in specs]
    for spec in specs:
        if labels.count(spec.label) > 1:
            remedy = f"label one, as in old={spec.adapter}"
            raise InputError(f"two contenders are called {spec.label}: {remedy}")
