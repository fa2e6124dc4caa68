"""Takes one training step of a text classifier: forward pass, loss, gradients and update. The
shape is the number of texts, then their greatest length in words.

Each model is a file in the folder `classifiers`, written in the form of a user's workload file.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from harness.data.matrix import Matrix
from harness.wire.errors import InputError
from harness.workloads.base import Ask, Case, Shape, Workload, parse_count
from harness.workloads.classifiers import texts
from harness.workloads.from_file import FileWorkload

MODELS = ("bow", "embedding", "conv", "lstm", "attention")
FULL_NAMES = {"bow": "bag-of-words", "conv": "convolutional", "lstm": "LSTM"}
FOLDER = Path(texts.__file__).parent


def parse_model(text: str) -> str:
    if text not in MODELS:
        raise ValueError(f"must be one of {', '.join(MODELS)}")
    return text


class Model(FileWorkload):
    """One classifier's workload file, which goes by the name "train" and not by its path."""

    def __init__(self, name: str, request: Ask) -> None:
        super().__init__(str(FOLDER / f"{name}.py"), request)
        self.name = Train.name
        self.path = None

    def describe(self, case: Case) -> str | None:
        model = str(case.params["model"])
        return f"{FULL_NAMES.get(model, model)} model"

    def rehearse(self, case: Case) -> None:
        try:
            super().rehearse(case)
        except InputError as error:
            # The file is not the user's, so its line number and the exception's type are dropped.
            reason = str(error).rpartition("Error: ")[2]
            raise InputError(f"{self.name}{case.options}: {reason}") from None

    def sources(self) -> dict[str, str]:
        """Return the text of the model's file and of the two shared files, by file name."""
        files = Path(self.file), FOLDER / "steps.py", FOLDER / "texts.py"
        return {file.name: file.read_text("utf-8").strip() for file in files}


class Train(Workload):
    """The `train` workload as it is typed. `complete` hands each case over to its `Model`."""

    name = "train"
    axes = ("TEXTS", "LENGTH")
    defaults = tuple(f"{texts.TEXTS}:model={name}" for name in MODELS)
    parameters = {"model": parse_model, "vocabulary": parse_count, "width": parse_count}  # noqa: RUF012

    def __init__(self, request: Ask | None = None) -> None:
        """`request` reaches the process that loads the models' files. `for_run` supplies it.

        The instance in WORKLOAD has none, and so can load no model.
        """
        self.request = request
        self.models: dict[str, Model] = {}

    def _model(self, name: str) -> Model:
        """Return the model of this name, which is loaded on first use."""
        assert self.request
        if name not in self.models:
            self.models[name] = Model(name, self.request)
        return self.models[name]

    def for_run(self, ask: Ask) -> Workload:
        return Train(ask)

    def shape_from(self, numbers: Shape) -> Shape:
        """Return the shape. A lone number is the number of texts, which get the default length."""
        return super().shape_from((*numbers, texts.LENGTH) if len(numbers) == 1 else numbers)

    def shape_of(self, data: Sequence[Matrix]) -> Shape:
        raise InputError("train makes its own texts, and takes no --data")

    def complete(self, case: Case) -> Case:
        if "model" not in case.params:
            raise InputError(f"train needs a model: add :model= and one of {', '.join(MODELS)}")
        name = str(case.params["model"])
        model = self._model(name)
        defaults = model.described.keys
        unknown = case.params.keys() - {"model", *defaults}
        if unknown:
            raise InputError(f"model={name} has no {min(unknown)}: name a model that has")
        # A parameter at its default is dropped, so that the case has one name however it is typed.
        params = {key: value for key, value in case.params.items() if value != defaults.get(key)}
        return replace(case, workload=model, params=params)


WORKLOAD = Train()
