"""Modules that are more than a chain of layers, which `from_torch` reads through ONNX."""

import sys
import warnings

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F

import tarpit


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.scale = nn.Conv1d(3, 4, 3, dilation=2), nn.BatchNorm1d(4)
        self.rnn, self.norm = nn.GRU(4, 4, batch_first=True), nn.LayerNorm(4)
        self.scale.running_var.uniform_(0.5, 2)

    def forward(self, x):
        v = F.gelu(self.scale(self.conv(F.pad(x.mT, (4, 0))))).mT
        gate, value = self.norm(v + self.rnn(v)[0]).chunk(2, -1)
        return gate.sigmoid() * value


class Step(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.cell = nn.Conv1d(3, 4, 3), nn.LSTMCell(4, 4)

    def forward(self, x, past, state: tuple[torch.Tensor, torch.Tensor]):
        window = F.pad(past, (0, 1))
        window[:, :, -1] = x
        v = self.conv(window).squeeze(2)
        h, c = self.cell(v, state)
        return h + v, window[:, :, 1:], (h, c)


class Words(nn.Module):
    def __init__(self):
        super().__init__()
        self.table, self.rnn = nn.Embedding(2, 4), nn.LSTM(4, 4)

    def forward(self, word):
        v = self.table(word)
        return v + self.rnn(v)[0]


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def assert_matches(model, expected, **given):
    ours = tarpit.trace(model, "fp64", watch="y", **given)["y"]
    np.testing.assert_allclose(ours, expected.detach().reshape(ours.shape), rtol=0, atol=1e-5)


def test_a_sequence_module_runs_on_past_the_length_of_its_example():
    net, x = Block(), torch.randn(1, 30, 3)
    model = tarpit.from_torch(net, torch.randn(1, 7, 3))
    assert (net.training, model.name) == (True, "Block")
    assert_matches(model, net.eval()(x), signal=x[0])


@pytest.mark.parametrize("is_script", [False, True])
def test_a_step_module_is_handed_its_states(is_script):
    net, x, expected = Step(), torch.randn(20, 1, 3), []
    states = (torch.zeros(1, 3, 2), (torch.zeros(1, 4), torch.zeros(1, 4)))
    with warnings.catch_warnings(action="ignore"):
        module = torch.jit._script.script(net) if is_script else net
    model = tarpit.from_torch(module, (x[0], *states), state={"state_0": "output_2", "state_1": "output_3"})
    for step in x:
        y, *states = net(step, *states)
        expected.append(y)
    assert_matches(model, torch.cat(expected), signal=x[:, 0])


def test_a_start_state_other_than_zero_is_refused():
    example = (torch.randn(1, 3), torch.ones(1, 3, 2), (torch.zeros(1, 4), torch.zeros(1, 4)))
    with pytest.raises(tarpit.Error, match="`past` starts at zero"):
        tarpit.from_torch(Step(), example, state=["state_0=output_2", "state_1=output_3"])


def test_an_embedding_reads_symbols():
    net, word = Words(), torch.tensor([[0], [0], [1], [0], [1]])
    assert_matches(tarpit.from_torch(net, word, alphabet=["a", "b"]), net(word), word="a^2 b a b")


def test_a_module_without_a_state_is_one_step_if_its_shape_is_given():
    net, x = nn.Sequential(nn.Linear(3, 4), nn.LayerNorm(4)), torch.randn(6, 3)
    assert_matches(tarpit.from_torch(net, x[:1], shape={"input": (1, 3)}), net(x), signal=x)


def test_only_an_export_needs_onnx(monkeypatch):
    for package in ("onnx", "onnxscript"):
        monkeypatch.setitem(sys.modules, package, None)
    net, x = nn.GRU(3, 4), torch.randn(7, 3)
    assert_matches(tarpit.from_torch(net, x), net(x)[0], signal=x)
    with pytest.raises(tarpit.Error, match="pip install onnx onnxscript"):
        tarpit.from_torch(Block(), x[None])


class Chunk(nn.Module):
    def __init__(self):
        super().__init__()
        self.rnn, self.head = nn.GRU(3, 4, batch_first=True), nn.Linear(4, 3)

    def forward(self, x, h):
        every, h = self.rnn(x, h)
        return x + self.head(every), h


@pytest.mark.parametrize("steps", [1, 5])
def test_a_recurrent_layer_keeps_the_state_that_the_module_is_handed(steps):
    net, x, h = Chunk(), torch.randn(1, 20, 3), torch.zeros(1, 1, 4)
    assert_matches(tarpit.from_torch(net, (x[:, :steps], h)), net(x, h)[0], signal=x[0])


def test_what_the_graph_does_not_say_is_caught_by_the_comparison():
    class Narrow(Chunk):
        def forward(self, x):
            return x + self.head(self.rnn(x.bfloat16().float())[0])

    with pytest.raises(tarpit.Error, match="differs from that of its exported graph"):
        tarpit.from_torch(Narrow(), torch.randn(1, 7, 3))
