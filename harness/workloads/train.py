"""Takes one training step of a text classifier: forward pass, loss, gradients and update. The
shape is the number of texts, then their greatest length in words.

Each model is a workload file in `classifiers`.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from harness.data.matrix import Matrix
from harness.wire.errors import InputError
from harness.workloads.base import Ask, Case, Shape, Workload, parse_count
from harness.workloads.classifiers import texts
from harness.workloads.from_file import FileWorkload

MODELS = ("bow", "embedding", "conv", "lstm", "attention")
FOLDER = Path(texts.__file__).parent


def model(text: str) -> str:
    if text not in MODELS:
        raise ValueError(f"must be one of {', '.join(MODELS)}")
    return text


class Model(FileWorkload):
    def __init__(self, name: str, request: Ask) -> None:
        super().__init__(str(FOLDER / f"{name}.py"), request)
        self.name, self.path = Train.name, None

    def rehearse(self, case: Case) -> None:
        try:
            super().rehearse(case)
        except InputError as error:  # the line and the exception are ours, not the user's
            raise InputError(
                f"{self.name}{case.options}: {str(error).rpartition('Error: ')[2]}"
            ) from None

    def sources(self) -> dict[str, str]:
        files = Path(self.file), FOLDER / "steps.py", FOLDER / "texts.py"
        return {each.name: each.read_text("utf-8").strip() for each in files}


class Train(Workload):
    name = "train"
    axes = ("TEXTS", "LENGTH")
    defaults = tuple(f"{texts.TEXTS}:model={name}" for name in MODELS)
    parameters = {"model": model, "vocabulary": parse_count, "width": parse_count}  # noqa: RUF012

    def __init__(self, request: Ask | None = None) -> None:
        self.model = cache(lambda name: request and Model(name, request))

    def for_run(self, ask: Ask) -> Workload:
        return Train(ask)

    def shape_from(self, numbers: Shape) -> Shape:
        return super().shape_from((*numbers, texts.LENGTH) if len(numbers) == 1 else numbers)

    def shape_of(self, data: Sequence[Matrix]) -> Shape:
        raise InputError("train makes its own texts, and takes no --data")

    def complete(self, case: Case) -> Case:
        if "model" not in case.params:
            raise InputError(f"train needs a model: add :model= and one of {', '.join(MODELS)}")
        chosen = self.model(case.params["model"])
        assert chosen
        usual = chosen.described.keys
        if odd := case.params.keys() - {"model", *usual}:
            raise InputError(
                f"model={case.params['model']} has no {min(odd)}: name a model that has"
            )
        params = {key: value for key, value in case.params.items() if value != usual.get(key)}
        return replace(case, workload=chosen, params=params)


WORKLOAD = Train()
