"""Planning over several GPUs, with a stand-in that obeys CUDA_VISIBLE_DEVICES as they do."""

import pytest

TWO_CARDS = {"CUDA_VISIBLE_DEVICES": "3,5"}


@pytest.fixture(scope="module")
def cards(plugin):
    return plugin(
        "cards",
        """
        limits_gpu_memory = True

        def devices(self):
            seen = set(os.environ["CUDA_VISIBLE_DEVICES"].split(",")) - {"-1"}
            return ["cpu", *(f"gpu:{place}" for place in range(len(seen)))]

        def device_of(self, result):
            return self.settings.device

        def gram(self, a):
            raise Unsupported(os.environ["CUDA_VISIBLE_DEVICES"])

        def matmul(self, a, b):
            if self.settings.on_gpu and 3 * a.nbytes > self.settings.gpu_memory:
                raise MemoryError
            return a @ b
        """,
    )


def test_each_gpu_gets_a_worker_that_sees_it_alone(run_compare, cards):
    run = run_compare("gram:8", frameworks=[cards], devices=None, env=TWO_CARDS)
    seen = {cell["device"]: cell["reason"] for cell in run.cells}
    assert seen == {"cpu": "-1", "gpu:0": "3", "gpu:1": "5"}


def test_a_gpu_that_is_not_there_is_refused(run_compare, cards):
    run = run_compare("gram:8", frameworks=[cards], devices="gpu:2", env=TWO_CARDS)
    assert run.status == 2 and "the GPUs are gpu:0, gpu:1" in run.stderr


def test_running_out_of_device_memory_is_a_result(run_compare, cards):
    options = {"frameworks": ["numpy", cards], "devices": "gpu:1", "env": TWO_CARDS}
    run = run_compare("matmul:8,64", "--gpu-memory", "10kB", **options)
    statuses = [cell["status"] for cell in run.cells]
    assert statuses == ["unavailable", "ok", "unavailable", "out_of_memory"]
    assert run.status == 0
