"""Writes the networks of this folder, and in `expected.csv` the last output that PyTorch or ONNX Runtime gives."""

import copy
import csv
import os
import pathlib

import numpy as np
import onnx
import onnxruntime
import safetensors.torch
import torch
from onnx import helper, numpy_helper
from torch import nn
from torch.nn.utils import parametrizations, prune

os.chdir(pathlib.Path(__file__).parent)
torch.manual_seed(0)
X = torch.randn(5, 1, 3)
np.savetxt("input.csv", X[:, 0].double().numpy(), delimiter=",", fmt="%.17g")
expected = {}


class Net(nn.Module):
    def __init__(self, head=lambda net, h: net.fc(h[-1])):
        super().__init__()
        self.rnn, self.fc = nn.GRU(3, 2), nn.Linear(2, 2)
        self.head = head

    def forward(self, x):
        return self.head(self, self.rnn(x)[0])


def disguised(name, disguise, keys=("rnn.bias_hh_l0", "fc.weight", "fc.bias"), plain=lambda t: t, **options):
    """Saves a state dict with some entries in disguise. `plain` tells the values that one stands for."""
    net = Net()
    state = dict(net.state_dict())
    saved = {key: disguise(state[key].clone()) for key in keys}
    net.load_state_dict(state | {key: plain(value) for key, value in saved.items()})
    torch.save(state | saved, name, **options)
    expected[name] = net(X)


def attributed(tensor):
    tensor.origin = "calibration"
    return tensor


def from_numpy(array):
    return torch.tensor(array.astype("=f4"))


def per_channel(tensor):
    return torch.quantize_per_channel(tensor, torch.tensor([0.01, 0.007]), torch.tensor([3, -2]), 0, torch.qint8)


def per_tensor(tensor):
    return torch.quantize_per_tensor(tensor, 0.01, 100, torch.quint8)


disguised("numpy-legacy.pt", lambda t: t.numpy(), plain=from_numpy, _use_new_zipfile_serialization=False)
disguised("numpy-4.pt", lambda t: np.asfortranarray(t.numpy().astype(">f8")), plain=from_numpy, pickle_protocol=4)
disguised("numpy-5.pt", lambda t: np.asfortranarray(t.numpy()), plain=from_numpy, pickle_protocol=5)
disguised("quantised.pt", per_tensor, plain=torch.dequantize)
disguised("quantised-channels.pt", per_channel, ["fc.weight"], torch.dequantize)
disguised("sparse.pt", lambda t: t.relu().to_sparse(), plain=torch.Tensor.to_dense)
disguised("sparse-rows.pt", lambda t: t.relu().to_sparse_csr(), ["rnn.weight_ih_l0"], torch.Tensor.to_dense)
disguised("attribute.pt", attributed)
disguised("attribute-parameter.pt", lambda t: attributed(nn.Parameter(t)))
disguised("stride-0.pt", lambda t: t.flatten()[0].clone().expand(t.shape))

for name, change in {
    "weight-norm-hook.pt": lambda module, key: nn.utils.weight_norm(module, key),
    "weight-norm-whole.pt": lambda module, key: parametrizations.weight_norm(module, key, dim=None),
    "weight-norm-columns.pt": lambda module, key: parametrizations.weight_norm(module, key, dim=1),
    "pruned.pt": lambda module, key: prune.l1_unstructured(module, key, 0.5),
}.items():
    net = Net()
    change(net.rnn, "weight_hh_l0")
    change(net.fc, "weight")
    with torch.no_grad():
        for parameter in net.parameters():
            parameter += 0.1 * torch.randn_like(parameter)
    torch.save(net.state_dict(), name)
    expected[name] = net(X)

layer = nn.GRU(3, 3)
twice = nn.ModuleDict({"first": layer, "second": layer})
torch.save(twice, "twice.pt")
safetensors.torch.save_model(twice, "twice.safetensors")
expected["twice.pt"] = expected["twice.safetensors"] = layer(layer(X)[0])[0][-1]

parts = {"rnn": nn.GRU(3, 2), "dropout": nn.Dropout(), "activation": nn.ReLU(), "fc": nn.Linear(2, 2)}
torch.save(nn.ModuleDict(parts), "activation.pt")

net = Net()
torch.save(net.state_dict() | {"fc.bias": net.fc.bias.tolist()}, "list-bias.pt")
torch.save(net.state_dict() | {"fc.bias": net.fc.bias.to("meta")}, "meta-bias.pt")
torch.save(net.state_dict() | {"temperature": 0.5, "fc_gain": np.float32(2)}, "settings.pt")
torch.save(torch.ao.quantization.quantize_dynamic(net, {nn.GRU}).state_dict(), "packed.pt")
nn.utils.parametrize.register_parametrization(net.fc, "bias", nn.Tanh())
torch.save(net.state_dict(), "parametrised-bias.pt")


def exported(name, net):
    torch.onnx.export(net, (X,), name, dynamo=False, input_names=["x"], output_names=["y"], dynamic_axes={"x": [0, 1]})
    expected[name] = net(X)
    return onnx.load(name)


exported("by-width.onnx", Net(lambda net, h: net.fc(h[h.shape[0] - 1]) / h.shape[2]))
exported("head-twice.onnx", Net(lambda net, h: net.fc(net.fc(h[-1]))))
plain = exported("sparse.onnx", Net())


def rewritten(name, rewrite):
    model = copy.deepcopy(plain)
    weight = next(tensor for tensor in model.graph.initializer if tensor.name == "fc.weight")
    values = numpy_helper.to_array(weight)
    model.graph.initializer.remove(weight)
    rewrite(model.graph, values)
    onnx.save(model, name)
    expected[name] = onnxruntime.InferenceSession(name).run(None, {"x": X.numpy()})[0]


def sparse(graph, values):
    kept = np.array([0, 2, 3])
    parts = numpy_helper.from_array(values.flatten()[kept], "fc.weight"), numpy_helper.from_array(kept)
    graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, values.shape))


def quantised(graph, values):
    parts = {"q": (values * 100).astype("i1"), "scale": np.float32([0.01, 0.02]), "zero": np.int8([1, -3])}
    graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in parts.items())
    graph.node.insert(0, helper.make_node("DequantizeLinear", list(parts), ["fc.weight"], axis=0))


rewritten("sparse.onnx", sparse)
rewritten("quantised.onnx", quantised)

relu = nn.RNN(3, 2, nonlinearity="relu")
relu.bias_ih_l0.data += torch.tensor([2, -2])
torch.save(relu, "relu-module.pt")
expected["relu-module.pt"] = relu(X)[0][-1]

net = Net()
torch.save(torch.ao.quantization.quantize_dynamic(net, {nn.Linear}).state_dict(), "packed-head.pt")
torch.save(net.state_dict() | {"fc.lora_A": torch.ones(1, 2)}, "adapted-head.pt")
torch.save(net.state_dict() | {"fc.bias": net.fc.bias.detach().to(torch.float8_e4m3fn)}, "float8-bias.pt")
torch.onnx.export(Net(lambda net, h: net.fc(h[-1].half().float())), (X,), "half.onnx", dynamo=False)

with pathlib.Path("expected.csv").open("w") as file:
    rows = [(name, " ".join(f"{value:.8f}" for value in y.flatten().tolist())) for name, y in expected.items()]
    csv.writer(file, lineterminator="\n").writerows([("file", "y"), *rows])
