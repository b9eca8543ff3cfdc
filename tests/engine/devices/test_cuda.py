from dataclasses import replace

import pytest
import torch

from al_engine import Config, Learner
from al_engine.devices.choice import find_hardware
from al_engine.devices.graphs import WARM_UP_STEPS, Graphed
from al_engine.devices.hardware import cpu
from tests.engine.pools import ask, digits, learn

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")


@pytest.mark.parametrize("capturable", [True, False])
def test_a_step_runs_once_for_each_call_whether_or_not_it_can_be_captured(capturable):
    total, python_calls = torch.zeros((), device="cuda"), []

    def step():
        python_calls.append(None if capturable else total.item())
        total.add_(torch.rand((), device="cuda").lt(2))

    graphed = Graphed(step)
    for _ in range(10):
        graphed()
    assert total.item() == 10
    assert len(python_calls) == (WARM_UP_STEPS + 1 if capturable else 10)


@pytest.mark.parametrize("backbone", [False, True])
def test_training_is_captured_and_learns(tmp_path, caplog, tiny_backbone, backbone):
    pool, model = digits(2000), tiny_backbone if backbone else "cnn"
    learner, labels = Learner(tmp_path, Config(model, "qbdc", input_size=32, steps=400, device="cuda")), pool.first(200)
    assert pool.accuracy(ask(learner, learn(learner, pool, labels), pool, labels).predictions) > 0.8
    assert "eagerly" not in caplog.text


def test_the_gpu_passes_its_probe_and_is_chosen():
    found = find_hardware("auto")
    assert (found.device.type, found.passed_over) == ("cuda", {})
    assert found.speed > cpu().speed


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32])
def test_an_older_cards_precision_learns_too(tmp_path, caplog, dtype):
    pool, hardware = digits(2000), replace(find_hardware("cuda"), dtype=dtype)
    learner, labels = Learner(tmp_path, Config(steps=400), hardware), pool.first(200)
    model = learn(learner, pool, labels)
    assert pool.accuracy(ask(learner, model, pool, labels).predictions) > 0.9
    assert model.notices == []
    assert "eagerly" not in caplog.text


def test_the_job_ends_with_almost_no_memory_and_gives_it_back(tmp_path):
    pool, hardware = digits(2000), find_hardware("cuda")
    learner, labels = Learner(tmp_path, Config(steps=100), hardware), pool.first(200)
    torch.cuda.empty_cache()
    before = torch.cuda.memory_reserved()
    torch.cuda.set_per_process_memory_fraction((before + 2**23) / hardware.total_memory)
    try:
        model = learn(learner, pool, labels)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert pool.accuracy(ask(learner, model, pool, labels).predictions) > 0.8
    assert torch.cuda.memory_reserved() <= before + 2**23
