import pytest
import torch

from al_engine import Config, Learner
from al_engine.devices.graphs import WARM_UP_STEPS, Graphed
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
