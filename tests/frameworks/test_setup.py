"""The parts of `setup` that run only on a GPU, with a mock in the framework's place."""

import sys
from unittest.mock import MagicMock

from frameworks import Settings
from frameworks.cupy import CuPyAdapter
from frameworks.tensorflow import TensorFlowAdapter


def set_up_on_a_gpu(adapter, monkeypatch):
    """Return the mock that the adapter took for its framework."""
    framework = MagicMock()
    monkeypatch.setitem(sys.modules, adapter.name, framework)
    adapter.setup(Settings(device="gpu:0", gpu_memory=2**30))
    return framework


def test_cupy_uses_the_card_and_limits_its_pool(monkeypatch):
    cupy = set_up_on_a_gpu(CuPyAdapter(), monkeypatch)
    cupy.cuda.Device(0).use.assert_called_once()
    cupy.get_default_memory_pool().set_limit.assert_called_once_with(size=2**30)


def test_tensorflow_stays_in_the_cards_scope(monkeypatch):
    tf = set_up_on_a_gpu(TensorFlowAdapter(), monkeypatch)
    tf.device.assert_called_once_with("/GPU:0")
    tf.device.return_value.__enter__.assert_called_once()
    tf.device.return_value.__exit__.assert_not_called()
