import pytest


@pytest.fixture(scope="session", autouse=True)
def no_telemetry():
    """The tests start sessions of their own, to check the harness's figures against."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ORT_DISABLE_TELEMETRY", "1")
        yield


@pytest.fixture(scope="session")
def run_lines(require):
    """run_lines(cell, model=..., x0=...): the arrays that a cell's own lines of Python return."""
    require("onnx", "onnxruntime")

    def run(cell, folder, **names):
        scope = dict(names)
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(folder)
            exec("\n".join([*cell.serving.making, *cell.serving.lines]), scope)
        return scope["output"]

    return run
