"""--resume: a run goes on only under the conditions that it began in."""

from typing import Any

from harness.model.results import Results, Settings
from harness.wire.errors import InputError


def settings_for(earlier: Results | None, given: dict[str, Any]) -> Settings:
    """The earlier run's settings, if there is one. Options given again must be the same."""
    if not earlier:
        return Settings(**given)
    if earlier.kind != "compare":
        raise InputError(f"cannot resume: these are the results of an {earlier.kind}")
    for name, value in given.items():
        if (was := getattr(earlier.settings, name)) != value:
            option = name.replace("_", "-")
            raise InputError(f"cannot resume: the run began with {option} {was}, not {value}")
    return earlier.settings


def _conditions(results: Results) -> dict[str, Any]:
    machine = results.machine.model_dump(exclude={"no_gpu"})
    conditions = {f"the machine's {name}": value for name, value in machine.items()}
    conditions["the harness's version"] = results.harness
    conditions["the list of frameworks"] = [contender.label for contender in results.contenders]
    for contender in results.contenders:
        conditions[f"{contender.label}'s version"] = contender.version
        conditions[f"{contender.label}'s build"] = contender.details
        conditions[f"{contender.label}'s devices"] = contender.devices
        conditions[f"the hash of {contender.label}'s adapter"] = contender.sha256
    for place, file in enumerate(results.inputs, start=1):
        conditions[f"the hash of input {place} ({file.name})"] = file.sha256
    conditions["the list of cases"] = list(results.by_case())
    return conditions


def require_same_conditions(earlier: Results, now: Results) -> None:
    after = _conditions(now)
    for what, was in _conditions(earlier).items():
        if after.get(what) != was:
            raise InputError(
                f"cannot resume: {what} changed from {was} to {after.get(what)}; "
                "start again with another --out"
            )
