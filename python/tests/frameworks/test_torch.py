import warnings
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.nn.utils import parametrizations, prune

import tarpit


class Net(nn.Module):
    def __init__(self, forward, **parts):
        super().__init__()
        self.run = forward
        for name, part in {"rnn": nn.GRU(3, 4, batch_first=True), "head": nn.Linear(4, 2), **parts}.items():
            setattr(self, name, part)

    def forward(self, x):
        return self.run(self, x)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def assert_matches(model, signal, expected):
    ours = tarpit.trace(model, "fp64", signal=signal)["y"]
    expected = expected.detach().numpy().reshape(-1, ours.shape[1])
    np.testing.assert_allclose(ours[-len(expected) :], expected, rtol=0, atol=1e-6)


@pytest.mark.parametrize(
    "make",
    [
        lambda: nn.LSTM(3, 4),
        lambda: nn.LSTM(3, 5, 2, proj_size=2, batch_first=True, dropout=0.5),
        lambda: nn.LSTM(3, 5, bias=False, proj_size=2),
        lambda: nn.GRU(3, 3, 3, bias=False),
        lambda: nn.RNN(3, 4),
        lambda: nn.RNN(3, 4, 2, nonlinearity="relu"),
    ],
)
def test_recurrent_modules(make):
    module, x = make(), torch.randn(20, 3)
    models = [tarpit.from_torch(module, example) for example in (None, x, torch.randn(3, 3, 3))]
    assert module.training
    assert len({model.digest for model in models}) == 1
    assert_matches(models[0], x, module.eval()(x)[0])


@pytest.mark.parametrize("kind", [nn.LSTMCell, nn.GRUCell, nn.RNNCell])
def test_cells(kind):
    cell, x, state = kind(3, 4), torch.randn(20, 3), None
    for step in x:
        state = cell(step, state)
    for example in (None, x):
        assert_matches(tarpit.from_torch(cell, example), x, state[0] if kind is nn.LSTMCell else state)


def loop(net, x):
    h = c = x.new_zeros(len(x), 4)
    outputs = torch.zeros(len(x), x.shape[1], 2)
    for step in range(x.shape[1]):
        h, c = net.cell(x[:, step].tanh(), (h, c))
        outputs[:, step] = net.head(h)
    return outputs


NETWORKS = {
    "head": lambda: Net(lambda net, x: torch.sigmoid(net.head(F.relu(net.rnn(x)[0], inplace=True)))),
    "last step": lambda: Net(lambda net, x: net.head(net.rnn(x)[0][:, -1]).log_softmax(-1)),
    "last state": lambda: Net(lambda net, x: net.head(net.rnn(x)[1][-1]).softmax(1)),
    "before": lambda: Net(lambda net, x: net.rnn(F.elu(net.first(2 * x - 0.5)))[0] / 3, first=nn.Linear(3, 3)),
    "1x1": lambda: Net(lambda net, x: net.out(net.rnn(x)[0].transpose(1, 2)).mT, out=nn.Conv1d(4, 2, 1)),
    "twice": lambda: Net(lambda net, x: net.rnn(net.rnn(x)[0])[0], rnn=nn.GRU(3, 3, batch_first=True)),
    "start": lambda: Net(lambda net, x: net.rnn(x, net.h0.expand(1, len(x), 4))[0], h0=nn.Parameter(torch.randn(4))),
    "loop": lambda: Net(loop, cell=nn.LSTMCell(3, 4)),
    "matmul": lambda: Net(lambda net, x: net.rnn(x)[0] @ net.head.weight.T + net.head.bias),
    "pruned": lambda: Net(
        lambda net, x: net.head(net.rnn(x)[0]), head=prune.l1_unstructured(nn.Linear(4, 2), "weight", 0.5)
    ),
    "normed": lambda: Net(lambda net, x: net.head(net.rnn(x)[0]), head=parametrizations.weight_norm(nn.Linear(4, 2))),
}


@pytest.mark.parametrize("name", NETWORKS)
def test_forward_is_followed(name):
    net, x = NETWORKS[name](), torch.randn(1, 20, 3)
    for example in (None, torch.randn(2, 5, 3)):
        assert_matches(tarpit.from_torch(net, example), x[0], net(x))


@pytest.mark.parametrize(
    "activation",
    [
        nn.Tanh(),
        nn.ReLU6(),
        nn.LeakyReLU(0.3),
        nn.SiLU(),
        nn.Mish(),
        nn.Softplus(),
        nn.Hardtanh(-0.5, 2),
        nn.Hardsigmoid(),
        nn.Hardswish(),
    ],
)
def test_activations_in_a_list(activation):
    rnn, head, x = nn.GRU(3, 4), nn.Linear(4, 8), torch.randn(20, 3)
    head.weight.data *= 30
    expected = activation(head.double()(rnn.double()(x.double())[0]))
    for module in ([rnn, head, activation], nn.Sequential(rnn, nn.Dropout(), head, activation)):
        assert_matches(tarpit.from_torch(module), x, expected)


def keeps_state(net, x):
    output, net.state = net.rnn(x, net.state)
    return output


def clamps_one_unit(net, x):
    output = net.rnn(x)[0]
    output[..., 0].clamp_(-100, 100)
    return output


def clamps_state(net, x):
    h = None
    for step in x.unbind(1):
        h = net.cell(step, None if h is None else h.clamp(-100, 100))
    return h


REFUSED = {
    "bidirectional": lambda: Net(lambda net, x: net.rnn(x)[0], rnn=nn.GRU(3, 4, bidirectional=True)),
    "layer_norm": lambda: Net(lambda net, x: F.layer_norm(net.rnn(x)[0], [4])),
    "`mean`": lambda: Net(lambda net, x: net.rnn(x)[0].mean(1)),
    "`flip`": lambda: Net(lambda net, x: net.rnn(x.flip(1))[0]),
    "`add` of two": lambda: Net(lambda net, x: net.rnn(x)[0][..., :3] + x),
    "not 1x1": lambda: Net(lambda net, x: net.out(net.rnn(x)[0].mT), out=nn.Conv1d(4, 2, 3)),
    "cell state": lambda: Net(lambda net, x: net.rnn(x)[1][1], rnn=nn.LSTM(3, 4, batch_first=True)),
    "dropout": lambda: Net(lambda net, x: F.dropout(net.rnn(x)[0], 1e-9)),
    "looks at": lambda: Net(lambda net, x: net.rnn(x if x.max() < 1e9 else -x)[0]),
    "start state": lambda: Net(lambda net, x: net.rnn(x, net.first(x)[1])[0], first=nn.GRU(3, 4, batch_first=True)),
    "part of a tensor": lambda: Net(clamps_one_unit),
    "between steps": lambda: Net(clamps_state, cell=nn.GRUCell(3, 4)),
    "no LSTM": lambda: nn.Linear(3, 2),
    "differs": lambda: Net(lambda net, x: net.rnn(x)[0][:, 0]),
    "in shape": lambda: Net(lambda net, x: net.rnn(x)[0][..., :3]),
    "on random input": lambda: Net(lambda net, x: net.rnn(x / max(x.flatten().tolist()))[0]),
}


# These are no chains, but with an example they are exported.
READ_WHOLE = ["layer_norm", "`add` of two", "cell state", "in shape"]


@pytest.mark.parametrize("said", REFUSED)
def test_what_is_not_understood_is_refused(said):
    for example in [None] if said in READ_WHOLE else [None, torch.randn(1, 7, 3)]:
        with pytest.raises(tarpit.Error, match=said):
            tarpit.from_torch(REFUSED[said](), example)


@pytest.mark.parametrize("said", READ_WHOLE)
def test_what_is_no_chain_is_read_whole_with_an_example(said):
    net, x = REFUSED[said](), torch.randn(1, 20, 3)
    assert_matches(tarpit.from_torch(net, torch.randn(1, 7, 3)), x[0], net(x))


def test_a_kept_state_is_left_alone():
    net = Net(keeps_state, state=None)
    model, x = tarpit.from_torch(net), torch.randn(1, 9, 3)
    assert net.state is None
    assert_matches(model, x[0], net(x))


def test_an_example_may_hold_a_start_state():
    rnn, x, start = nn.LSTM(3, 4), torch.randn(9, 3), (torch.randn(1, 4), torch.randn(1, 4))
    assert_matches(tarpit.from_torch(rnn, (x, start)), x, rnn(x, start)[0])


def test_an_example_that_does_not_fit_is_refused():
    with pytest.raises(tarpit.Error, match="does not step through the example"):
        tarpit.from_torch(nn.GRU(3, 4), torch.randn(5, 2))


def test_an_embedding_reads_symbols():
    net = Net(lambda net, x: net.head(net.rnn(net.table(x))[0]), table=nn.Embedding(2, 3))
    word = torch.tensor([[0, 0, 1, 0, 1]])
    for example in (None, word):
        model = tarpit.from_torch(net, example, alphabet=["a", "b"], logits=["a", "b"])
        ours = tarpit.trace(model, "fp64", word="a^2 b a b")["y"]
        np.testing.assert_allclose(ours, net(word)[0].detach(), rtol=0, atol=1e-6)


def test_a_likely_language_model_must_be_called_one_or_the_other():
    net = Net(lambda net, x: net.head(net.rnn(net.table(x))[0]), table=nn.Embedding(2, 3))
    with pytest.raises(tarpit.Error, match="looks like a language model"):
        tarpit.from_torch(net, alphabet=["a", "b"])
    assert tarpit.trace(tarpit.from_torch(net, alphabet=["a", "b"], classifier=True), "fp64", word="a")["y"].shape == (
        1,
        2,
    )


def test_it_rounds_as_an_import_does(command):
    net, x = Net(lambda net, x: net.head(net.rnn(x)[0]), rnn=nn.LSTM(3, 4, 2)), torch.randn(30, 3)
    torch.save(net.state_dict(), "net.pt")
    command("import", "net.pt", "-o", "net.toml")
    ours, imported = (tarpit.trace(model, "bf16", signal=x) for model in (tarpit.from_torch(net), "net.toml"))
    np.testing.assert_equal(ours, imported)


def test_bf16_modules_and_tensors():
    rnn, x = nn.GRU(3, 4).bfloat16(), torch.randn(20, 3, requires_grad=True).bfloat16()
    model = tarpit.from_torch(rnn, x)
    assert rnn.weight_hh_l0.dtype == torch.bfloat16
    assert_matches(model, x, rnn.double()(x.double())[0])
    assert np.array_equal(tarpit.round(x.T, "e5m2"), x.T.to(torch.float8_e5m2).float().detach())


def test_silero_vad():
    """Its decoder is TorchScript that takes one step: an LSTM cell, a ReLU, a 1x1 convolution and a sigmoid."""
    path = Path(find_spec("silero_vad").origin).parent / "data/silero_vad.jit"
    with warnings.catch_warnings(action="ignore"):
        vad = torch.jit._serialization.load(path)
    time = torch.arange(512 * 40) / 16000
    voice = sum(torch.sin(2 * torch.pi * 130 * k * time * (1 + 0.1 * time)) / k for k in range(1, 20))
    audio = 0.2 * voice * torch.sin(9 * time).relu() + 0.003 * torch.randn(len(time))
    with torch.no_grad():
        expected = torch.cat([vad(chunk, 16000) for chunk in audio.split(512)])
        frames = F.pad(audio, (64, 0)).unfold(0, 576, 512)
        features = torch.cat([vad._model.encoder(vad._model.stft(frame[None])) for frame in frames]).squeeze(-1)
    assert expected.max() - expected.min() > 0.1
    decoder = vad._model.decoder
    for module in (decoder, [decoder.rnn, decoder.decoder]):
        assert_matches(tarpit.from_torch(module, features), features, expected)
    assert_matches(tarpit.from_torch(decoder), features, expected)


@pytest.mark.parametrize(
    "forward",
    [
        lambda net, x: net.head(net.rnn(x)[0]).softmax(1),
        lambda net, x: net.head(net.rnn(x[:, :8])[0]),
        lambda net, x: net.head(net.rnn(x[:, -32:])[0]),
        lambda net, x: net.head(net.rnn(x.bfloat16().float())[0]),
    ],
)
def test_a_mismatch_is_not_cured_by_calling_the_module_another_way(forward):
    with pytest.raises(tarpit.Error):
        tarpit.from_torch(Net(forward), example=torch.randn(1, 40, 3))


def test_the_random_input_has_both_signs():
    def rectify(net, x):
        np.abs(x.numpy(), out=x.numpy())
        return net.head(net.rnn(x)[0])

    with pytest.raises(tarpit.Error, match="differs"):
        tarpit.from_torch(Net(rectify))


def test_a_start_state_in_the_example_is_kept_or_refused():
    cell, x, start = nn.GRUCell(3, 4), torch.randn(9, 3), torch.randn(4)
    model, state = tarpit.from_torch(cell, (x, start)), start
    for step in x:
        state = cell(step, state)
    assert_matches(model, x, state)
    with pytest.raises(tarpit.Error, match="no start state"):
        tarpit.from_torch([nn.GRU(3, 4)], (x, start[None]))
    with pytest.raises(tarpit.Error):
        tarpit.from_torch(nn.GRU(3, 4, batch_first=True), (torch.randn(2, 9, 3), torch.randn(1, 2, 4)))


def test_a_list_of_tensors_is_an_array():
    steps = [torch.ones(2, dtype=torch.bfloat16, requires_grad=True)] * 3
    assert tarpit.round(steps, "bf16").tolist() == [[1, 1]] * 3
