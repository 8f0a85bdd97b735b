"""Follows an input through the operators that a module runs.

In inference mode PyTorch shows whole operators, such as `lstm` and `linear`, with the weights that they really get. So
subclasses, hooks, pruning, parametrizations and TorchScript need no cases of their own.

Views and copies are passed over without asking which elements they pick. `compare` notices if that matters.
"""

import hashlib
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from .._arrays import doubles
from .._tarpit import Error
from . import torch_operators
from .stages import Recurrent, Stage
from .torch_operators import RECURRENT, Arguments, Unreadable

COPIES = {"clone", "contiguous", "reshape", "reshape_as", "flatten", "stack", "cat", "concat", "concatenate"}
CASTS = {"to", "_to_copy", "type_as"}
DROPOUTS = {"dropout", "feature_dropout", "alpha_dropout", "feature_alpha_dropout"}
# These take only the shape or the type of their argument.
BLANKS = {"zeros_like", "ones_like", "empty_like", "full_like", "new_zeros", "new_ones", "new_empty", "new_full"}
# These hand a value to Python, which may branch on it.
ESCAPES = {"item", "_local_scalar_dense", "is_nonzero", "equal", "allclose"}


@dataclass(frozen=True)
class Origin:
    """The stages that made a value from the input."""

    stages: tuple[Stage, ...] = ()
    # Whether it is the `c` of the last stage, an LSTM, and not its output.
    is_cell_state: bool = False
    # What it went through that has no stage.
    obstacle: str | None = None


# A tensor has several if it was joined from several, and none if it is a constant.
Origins = frozenset[Origin]


class Recorder(TorchDispatchMode):
    def __init__(self, given: torch.Tensor, names: Mapping[int, str]) -> None:
        """`names` has the module of each parameter, by the parameter's `id`."""
        super().__init__()
        self.names = names
        # A cast to a float of fewer bytes than this rounds more than the module's own arithmetic does.
        self.least_bytes = min(given.element_size(), 4) if given.is_floating_point() else 0
        self.escape: str | None = None
        # By storage, which views share. The tensor is kept so that no other takes its address.
        self.origins: dict[int, tuple[torch.Tensor, Origins]] = {}
        # A loop meets the same operator on the same weights again, and must get the same stages.
        self.known: dict[Hashable, Sequence[Stage]] = {}
        self.digests: dict[int, tuple[torch.Tensor, bytes]] = {}
        self.steps: Counter[Stage] = Counter()
        self._mark(given, frozenset([Origin()]))

    def chain(self, output: torch.Tensor) -> tuple[tuple[Stage, ...], int]:
        """The stages that led to `output`, and how many steps they ran."""
        try:
            if self.escape:
                raise Unreadable(f"code that looks at the signal's values, with `{self.escape}`")
            if not self._origins(output):
                raise Error("the module's first output does not follow from its input by PyTorch's operators")
            stages = self._only(self._origins(output))
        except Unreadable as obstacle:
            raise Error(
                f"the output goes through {obstacle}. A module is read whole with `example=`, and a part of it "
                "as a list of layers"
            ) from None
        counts = {self.steps[stage] for stage in stages if isinstance(stage, Recurrent)}
        if len(counts) > 1:
            raise Error("the recurrent layers run for different numbers of steps; give one of them alone")
        return stages, max(counts, default=0)

    def __torch_dispatch__(
        self, function: Any, types: Any, args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        result = function(*args, **(kwargs or {}))
        schema = function._schema
        arguments = {parameter.name: parameter.default_value for parameter in schema.arguments}
        arguments.update(zip(list(arguments), args, strict=False))
        arguments.update(kwargs or {})
        sources = {key: origins for key, value in arguments.items() if (origins := self._origins(value))}
        operator = schema.name.removeprefix("aten::").removesuffix("_")
        if not sources or operator in BLANKS:
            return result
        if operator in ESCAPES:
            self.escape = operator
        outputs = list(_tensors(result))
        is_view = all(self._origins(output) for output in outputs) and not schema.is_mutable
        if is_view:
            return result
        try:
            found = self._follow(operator, arguments, sources, outputs)
        except Unreadable as obstacle:
            found = [frozenset([Origin(obstacle=str(obstacle))])] * len(outputs)
        # An operator that works in place may return nothing.
        written = [each.name for each in schema.arguments if each.alias_info and each.alias_info.is_write]
        for tensor in _tensors([arguments[key] for key in written]):
            self._mark(tensor, frozenset([Origin(obstacle=f"`{operator}`")]))
        for output, origins in zip(outputs, found, strict=True):
            self._mark(output, origins)
        return result

    def _follow(
        self, operator: str, arguments: Arguments, sources: Mapping[str, Origins], outputs: Sequence[torch.Tensor]
    ) -> list[Origins]:
        """The origins of each output."""
        joined: Origins = frozenset().union(*sources.values())
        if operator in COPIES or operator == "copy":
            return [joined] * len(outputs)
        if operator in CASTS and "self" in sources:
            keeps_value = outputs[0].is_floating_point() and outputs[0].element_size() >= self.least_bytes
            if arguments["self"].is_floating_point() and not keeps_value:
                raise Unreadable(f"a cast to `{outputs[0].dtype}`")
            return [sources["self"]]
        if operator in DROPOUTS:
            if arguments["train"] and arguments["p"]:
                raise Unreadable("a dropout that is on even in eval mode")
            return [joined]
        if operator.removesuffix("_cell") in RECURRENT and "input" in sources and set(sources) <= {"input", "hx"}:
            return self._recur(operator, arguments, sources, len(outputs))
        befores = [self._only(origins) for origins in sources.values()]
        if len(sources) > 1:
            raise Unreadable(f"`{operator}` of two values that both follow from the input")
        [source], [before] = sources, befores
        if any(output.nbytes < output.untyped_storage().nbytes() for output in outputs):
            raise Unreadable(f"`{operator}`, in place on a part of a tensor")
        key = self._key(before, operator, arguments, {source})
        if key not in self.known:
            self.known[key] = [torch_operators.stage(operator, arguments, source, self._name(operator, arguments))]
        return [frozenset([Origin((*before, *self.known[key]))])] * len(outputs)

    def _recur(self, operator: str, arguments: Arguments, sources: Mapping[str, Origins], count: int) -> list[Origins]:
        before = self._only(sources["input"])
        name = self._name(operator, arguments)
        key = self._key(before, operator, arguments, {"input", "hx"})
        is_cell = operator.endswith("_cell")
        if key not in self.known:
            if "hx" in sources:
                raise Unreadable(f"`{name}`, whose start state is computed from the input")
            starts = [doubles(state[None] if is_cell else state) for state in _tensors(arguments["hx"])]
            self.known[key] = torch_operators.layers(operator, arguments, name, starts)
        stages = (*before, *self.known[key])
        for origin in sources.get("hx", ()):
            if not (origin.stages and isinstance(origin.stages[-1], Recurrent)):
                raise Unreadable(f"`{name}`, whose state is changed between steps")
        for layer in self.known[key]:
            self.steps[layer] += 1 if is_cell else arguments["input"].shape[int(arguments["batch_first"])]
        found = [frozenset([Origin(stages)])] * count
        if operator.startswith("lstm"):
            found[-1] = frozenset([Origin(stages, is_cell_state=True)])
        return found

    def _only(self, origins: Origins) -> tuple[Stage, ...]:
        """The one chain that made a value."""
        obstacles = sorted(origin.obstacle for origin in origins if origin.obstacle)
        if obstacles:
            raise Unreadable(obstacles[0])
        if len(origins) > 1:
            raise Unreadable("a tensor that joins values from different layers")
        [origin] = origins
        if origin.is_cell_state:
            raise Unreadable(f"the cell state of `{origin.stages[-1].name}`")
        return origin.stages

    def _origins(self, value: object) -> Origins:
        marks = (self.origins.get(_address(tensor)) for tensor in _tensors(value))
        return frozenset().union(*(mark[1] for mark in marks if mark))

    def _mark(self, tensor: torch.Tensor, origins: Origins) -> None:
        if _address(tensor):
            self.origins[_address(tensor)] = (tensor, origins)

    def _key(self, before: tuple[Stage, ...], operator: str, arguments: Arguments, skipped: set[str]) -> Hashable:
        constants = tuple((key, self._digest(value)) for key, value in arguments.items() if key not in skipped)
        return (before, operator, constants)

    def _digest(self, value: object) -> Hashable:
        if isinstance(value, list | tuple):
            return tuple(map(self._digest, value))
        if not isinstance(value, torch.Tensor):
            return repr(value)
        if id(value) not in self.digests:
            self.digests[id(value)] = (value, hashlib.sha256(doubles(value).tobytes()).digest())
        return self.digests[id(value)][1]

    def _name(self, operator: str, arguments: Arguments) -> str:
        owners = (self.names.get(id(tensor)) for tensor in _tensors(list(arguments.values())))
        return next(filter(None, owners), operator)


def _address(tensor: torch.Tensor) -> int:
    return tensor.untyped_storage().data_ptr() if tensor.layout == torch.strided else 0


def _tensors(value: object) -> Iterator[torch.Tensor]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _tensors(item)
