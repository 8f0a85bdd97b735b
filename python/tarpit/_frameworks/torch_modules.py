"""Reads a PyTorch module: finds how to call it, records that, and compares the result."""

import copy
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from .._arrays import Doubles, doubles
from .._tarpit import Error
from .compare import PROBE_STEPS, difference, mismatch, probe
from .stages import Stage, width
from .torch_recorder import Recorder

# As a share of the output's peak. It leaves room for float32; a narrower module is run again in float64.
TOLERANCE = 1e-5

# Gives a module's output for a whole sequence.
Driver = Callable[[nn.Module, Tensor], Tensor]


class CallFailed(Exception):
    """The module itself raised, so it is not called in this way."""


@dataclass(frozen=True)
class Call:
    """A way to run a module on an input. Each run is on a copy, since `forward` may change its module."""

    module: nn.Module
    driver: Driver
    given: Doubles
    is_symbols: bool
    # Whether to run in float64, and not in the module's own type.
    is_wide: bool = False

    def run(self, *, record: bool = False) -> tuple[Tensor, Recorder]:
        module = copied(self.module).cpu().eval()
        default = torch.get_default_dtype()
        own = next((weight.dtype for weight in module.parameters() if weight.is_floating_point()), default)
        dtype = torch.float64 if self.is_wide else own
        if self.is_wide:
            module = module.double()
        given = torch.tensor(self.given, dtype=torch.int64 if self.is_symbols else dtype)
        recorder = Recorder(given, {id(weight): name.rpartition(".")[0] for name, weight in module.named_parameters()})
        try:
            torch.set_default_dtype(dtype if self.is_wide else default)
            # TorchScript would fuse operators after its first runs.
            with torch.inference_mode(), torch.jit.optimized_execution(False):
                if not record:
                    return self.driver(module, given), recorder
                with recorder:
                    return self.driver(module, given), recorder
        except Exception as cause:
            raise CallFailed(f"{type(cause).__name__}: {str(cause).strip().rpartition(chr(10))[2]}") from cause
        finally:
            torch.set_default_dtype(default)


def read(module: object, example: object) -> Sequence[Stage]:
    if isinstance(module, list | tuple) and module and all(isinstance(part, nn.Module) for part in module):
        module = nn.ModuleList(module)
    if not isinstance(module, nn.Module):
        raise Error(
            f"`from_torch` takes a module or a list of modules, not `{type(module).__name__}`; "
            "`tarpit import` reads a saved state dict"
        )
    failures: list[CallFailed] = []
    # A refusal is final: under another way to call it, a module can match and yet compute something else.
    for call in _calls(module, example):
        try:
            return _read_call(call, has_example=example is not None)
        except CallFailed as failure:
            failures.append(failure)
        except OneStep:
            continue
    said = f" ({failures[0]})" if failures else ""
    if example is None:
        raise Error(f"found no input that the module steps through{said}; give one as `example=`")
    raise Error(f"the module does not step through the example{said}; give one of two steps or more that it takes")


class OneStep(Exception):
    """The module took the input for a batch of single steps, which says nothing of how its state is carried."""


def _read_call(call: Call, *, has_example: bool) -> Sequence[Stage]:
    output, recorder = call.run(record=True)
    stages, steps = recorder.chain(output)
    width(stages)
    if steps == 1:
        raise OneStep
    if has_example:
        _compare(stages, call, steps, "the example")
    # Other input shows up any number that `forward` took from the first, and that passed for a constant.
    _compare(stages, replace(call, given=probe(stages, call.given.shape, seed=1)), steps, "random input")
    return stages


def _compare(stages: Sequence[Stage], call: Call, steps: int, where: str) -> None:
    share = difference(stages, call.given, doubles(call.run()[0]), steps)
    if share <= TOLERANCE:
        return
    try:
        wide = difference(stages, call.given, doubles(replace(call, is_wide=True).run()[0]), steps)
    except CallFailed:
        wide = share
    if wide > TOLERANCE:
        raise mismatch(stages, wide, where)


def _calls(module: nn.Module, example: object) -> Iterator[Call]:
    """The ways to try, the likeliest first."""
    rest: Sequence[object] = [None] * _more_arguments(module)
    if isinstance(example, tuple) and example:
        example, *rest = example
    in_steps = partial(_step_by_step, rest=rest)
    drivers: list[Driver] = [partial(_whole, rest=rest), in_steps, partial(in_steps, adds_batch=True)]
    if _kind(module) == "ModuleList" or _is_plain_sequence(module):
        if any(argument is not None for argument in rest):
            raise Error("a list of modules takes no start state; give one module, whose `forward` passes it on")
        drivers = [_one_after_another]
    has_embedding = any(isinstance(part, nn.Embedding) or _kind(part) == "Embedding" for part in module.modules())
    if example is None:
        inputs = list(_guesses(module, has_embedding))
    else:
        is_whole = not (example.is_floating_point() if isinstance(example, Tensor) else _is_floats(example))
        inputs = [(doubles(example), is_whole and has_embedding)]
    for given, is_symbols in inputs:
        for driver in drivers:
            yield Call(module, driver, given, is_symbols)


def _is_floats(example: object) -> bool:
    return np.asarray(example).dtype.kind not in "iub"


def _guesses(module: nn.Module, has_embedding: bool) -> Iterator[tuple[Doubles, bool]]:
    """Inputs that the module may take, and whether they are symbols."""
    if has_embedding:
        for shape in ([1, PROBE_STEPS], [PROBE_STEPS, 1], [PROBE_STEPS]):
            yield np.zeros(shape), True
    for size in dict.fromkeys(weight.shape[1] for weight in module.parameters() if weight.ndim > 1):
        for shape in ([1, PROBE_STEPS, size], [PROBE_STEPS, 1, size], [PROBE_STEPS, size], [1, size, PROBE_STEPS]):
            yield np.ones(shape), False


def _more_arguments(module: nn.Module) -> int:
    """How many arguments `forward` needs after its input. They are taken for states, which `None` starts at zero."""
    try:
        parameters = list(inspect.signature(module.forward).parameters.values())
    except (ValueError, AttributeError):
        return 0
    return sum(each.default is each.empty and each.kind is each.POSITIONAL_OR_KEYWORD for each in parameters[1:])


def _whole(module: nn.Module, given: Tensor, rest: Sequence[object]) -> Tensor:
    return _first(module(given, *(_like(argument, module) for argument in rest)))


def _like(argument: Any, module: nn.Module) -> Any:
    """A further argument of `forward`, in the type of the module's weights."""
    if isinstance(argument, tuple | list):
        return tuple(_like(item, module) for item in argument)
    if isinstance(argument, Tensor) and argument.is_floating_point():
        return argument.to("cpu", next(module.parameters()).dtype, copy=True)
    return argument


def _step_by_step(module: nn.Module, given: Tensor, *, rest: Sequence[object] = (), adds_batch: bool = False) -> Tensor:
    """Runs a cell, or a module that maps an input and a state to an output and a state."""
    outputs = []
    state: Sequence[object] = [_like(argument, module) for argument in rest]
    for step in given:
        result = module(step[None] if adds_batch else step, *state)
        outputs.append(_first(result))
        state = [result] if _is_cell(module) else result[1:]
    return torch.stack(outputs)


def _one_after_another(module: nn.Module, given: Tensor) -> Tensor:
    """Runs modules that cannot feed each other as they are, since a recurrent one returns its state too."""
    kind = _kind(module)
    if kind in ("ModuleList", "Sequential"):
        # `children` would leave out the second use of a module.
        for part in module._modules.values():
            assert part is not None
            given = _one_after_another(part, given)
        return given
    if _is_cell(module):
        return _step_by_step(module, given)
    if kind == "Conv1d" and getattr(module, "kernel_size", (1,)) == (1,):
        return _first(module(given.transpose(-1, -2))).transpose(-1, -2)
    return _first(module(given))


def _is_plain_sequence(module: nn.Module) -> bool:
    """Whether this is a `Sequential` with a recurrent module before its end, which PyTorch itself cannot run."""
    parts = list(module.children())[:-1] if _kind(module) == "Sequential" else []
    return any(_kind(part) in ("LSTM", "GRU", "RNN") or _is_cell(part) for part in parts)


def _is_cell(module: nn.Module) -> bool:
    return isinstance(module, nn.RNNCellBase) or _kind(module) in ("LSTMCell", "GRUCell", "RNNCell")


def _kind(module: nn.Module) -> str:
    """The name of the class, which TorchScript keeps apart."""
    return str(getattr(module, "original_name", type(module).__name__))


def _first(result: object) -> Tensor:
    """The output, which comes before any states."""
    while not isinstance(result, Tensor):
        if not (isinstance(result, tuple | list | Mapping) and result):
            raise TypeError(f"`forward` returned `{type(result).__name__}`, not a tensor")
        result = next(iter(result.values() if isinstance(result, Mapping) else result))
    return result


def copied(module: nn.Module) -> nn.Module:
    # Pruning, weight norm and a kept state leave tensors with a history, which `deepcopy` refuses.
    values = [value for part in module.modules() for value in vars(part).values()]
    values += [item for value in values if isinstance(value, tuple | list) for item in value]
    detached = {id(value): value.detach().clone() for value in values if isinstance(value, Tensor) and value.grad_fn}
    with torch.no_grad():
        return copy.deepcopy(module, detached)
