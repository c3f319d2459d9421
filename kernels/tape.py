"""Joins compiled kernels to torch's autograd, many kernels to a node.

An *operation* takes `Variable`s and returns an array, together with a function that takes the
array's gradient, which it may overwrite, and adds to the gradients of those variables. `run` makes
an autograd node of one operation. A node costs as much time as a small kernel, so inside `one_node`
operations hand variables to each other, and a tape remembers their order.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor

from .jit import Array, as_array, cleared, new_seed

Backward = Callable[[Array], None]
Result = tuple[Array, Backward]


class Variable:
    """A tensor's values and gradient as arrays. Inside `one_node` it stands in for the tensor."""

    is_cpu, dtype = True, torch.float32

    def __init__(self, array: Array) -> None:
        self.array, self.shape = array, array.shape
        self.gradient: Array | None = None

    def __len__(self) -> int:
        return len(self.array)

    def add_gradient(self, gradient: Array) -> None:
        """The variable may keep `gradient`, and change it."""
        if self.gradient is None:
            self.gradient = gradient
        else:
            self.gradient += gradient

    def sums(self) -> Array:
        """The gradient so far, for a kernel to add to."""
        if self.gradient is None:
            self.gradient = cleared(*self.shape)
        return self.gradient


def add_by_thread(kernel: Callable[..., None], *arguments: Any, into: Sequence[Variable]) -> None:
    """Call a kernel whose last arguments are the gradients of `into`, as [threads, ...] sums."""
    if (threads := torch.get_num_threads()) == 1:
        kernel(*arguments, *[variable.sums()[None] for variable in into])
        return
    shares = [cleared(threads, *variable.shape) for variable in into]
    kernel(*arguments, *shares)
    for variable, sums in zip(into, shares, strict=True):
        variable.add_gradient(sums.sum(0))


class _Tape:
    def __init__(self) -> None:
        self.inputs: dict[int, tuple[Tensor, Variable]] = {}
        self.steps: list[tuple[Variable, Backward]] = []
        self.seeds: list[int] = []

    def variable(self, tensor: Tensor) -> Variable:
        if id(tensor) not in self.inputs:
            self.inputs[id(tensor)] = tensor, Variable(as_array(tensor))
        return self.inputs[id(tensor)][1]

    def record(self, operation: Callable[..., Result], arguments: Any, options: Any) -> Variable:
        variables = [self.variable(a) if isinstance(a, Tensor) else a for a in arguments]
        array, backward = operation(*variables, **options)
        result = Variable(array)
        if torch.is_grad_enabled():
            self.steps.append((result, backward))
        return result

    def tensor(self, result: Any, plain: Callable[..., Tensor] | None = None) -> Tensor:
        if isinstance(result, Tensor):
            return result
        if not self.steps:
            return torch.from_numpy(result.array)
        return _Node.apply(self, result, plain, *(tensor for tensor, _ in self.inputs.values()))


_open_tape = ContextVar[_Tape | None]("open tape", default=None)
_final_pass = ContextVar[int | None]("final pass", default=None)


def run(
    operation: Callable[..., Result],
    *arguments: Any,
    plain: Callable[..., Tensor] | None = None,
    **options: Any,
) -> Any:
    """`operation(*arguments, **options)`, with a `Variable` for each tensor among the arguments.

    `plain(*arguments)` is the same in plain torch, for arguments that are all tensors. It gives
    the second derivative; without it, asking for one is an error.
    """
    if tape := _open_tape.get():
        return tape.record(operation, arguments, options)
    if plain:  # It needs a place for each argument, even if two are the same tensor.
        repeats = len(set(map(id, arguments))) < len(arguments)
        arguments = tuple(a.view_as(a) for a in arguments) if repeats else arguments
    tape = _Tape()
    return tape.tensor(tape.record(operation, arguments, options), plain)


def next_seed() -> int:
    """From torch's global generator. Inside `one_node`, several are drawn at once."""
    if not (tape := _open_tape.get()):
        return new_seed()
    if not tape.seeds:
        tape.seeds = torch.randint(2**62, (16,), device="cpu").tolist()
    return tape.seeds.pop()


@contextmanager
def one_node(when: bool = True) -> Iterator[Callable[[Tensor], Tensor]]:
    """Make one autograd node of the kernels called inside.

    Their results can only be given to other kernels. The function that this yields turns the last
    result into a tensor.
    """
    tape = _Tape()
    token = _open_tape.set(tape if when else None)
    try:
        yield tape.tensor
    finally:
        _open_tape.reset(token)


def final_backward(loss: Tensor) -> None:
    """`loss.backward()`, in which kernels add straight into each parameter's existing `grad`.

    A step touches few rows of the item table, and a fresh gradient for each use of the table costs
    more than the use. Any other backward pass, even one nested in this, leaves `grad` to autograd.
    """

    def note_this_pass(_: Tensor) -> None:
        _final_pass.set(torch._C._current_graph_task_id())

    token = _final_pass.set(None)
    try:
        # For a GPU, autograd would hand the pass to a thread of its own.
        with loss.register_hook(note_this_pass), torch.autograd.set_multithreading_enabled(False):
            loss.backward()
    finally:
        _final_pass.reset(token)


def in_final_pass() -> bool:
    """Whether the backward pass now running is that of `final_backward`."""
    return _final_pass.get() == torch._C._current_graph_task_id()


def _own_gradient(tensor: Tensor) -> Array | None:
    """A parameter's `grad`, unless a hook waits to see what is added to it."""
    if not (tensor.is_leaf and tensor.requires_grad) or tensor._backward_hooks:
        return None
    grad = tensor.grad
    usable = grad is not None and not grad.is_sparse and not grad.requires_grad
    return grad.numpy() if usable and grad is not None and grad.is_contiguous() else None


class _Node(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, tape: _Tape, result: Variable, plain: Any, *tensors: Tensor) -> Tensor:
        ctx.steps, ctx.result, ctx.plain = tape.steps, result, plain
        ctx.variables = [variable for _, variable in tape.inputs.values()]
        ctx.save_for_backward(*tensors)
        return torch.from_numpy(result.array)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        tensors = ctx.saved_tensors  # Autograd raises here if one was changed in place.
        if torch.is_grad_enabled():
            return None, None, None, *differentiable_gradients(ctx.plain, tensors, grads[0])

        final = in_final_pass()
        in_place = [_own_gradient(tensor) if final else None for tensor in tensors]
        for variable, gradient in zip(ctx.variables, in_place, strict=True):
            variable.gradient = gradient
        ctx.result.gradient = grads[0].clone(memory_format=torch.contiguous_format).numpy()
        steps = ctx.steps if final else ctx.steps.copy()  # The final pass frees memory as it goes.
        while steps:
            result, backward = steps.pop()
            gradient, result.gradient = result.gradient, None
            if gradient is not None:
                backward(gradient)

        left_to_add: list[Tensor | None] = []
        for variable, own in zip(ctx.variables, in_place, strict=True):
            gradient, variable.gradient = variable.gradient, None
            left_to_add.append(None if gradient is own else torch.from_numpy(gradient))
        return None, None, None, *left_to_add


def differentiable_gradients(plain: Any, tensors: Any, grad: Tensor) -> list[Tensor | None]:
    """The gradients of `plain(*tensors)`, as tensors that have gradients themselves."""
    if plain is None:
        raise RuntimeError(
            "The backbone's compiled kernels have no second derivative. For create_graph=True, "
            "compute it inside `with nsbench.kernels.plain_torch():`, or set NSBENCH_KERNELS=off."
        )
    # Each view has only its own partial derivative, even if one tensor was computed from another.
    views = [tensor.view_as(tensor) for tensor in tensors]
    wanted = [view for view in views if view.requires_grad]
    found = torch.autograd.grad(plain(*views), wanted, grad, create_graph=True, allow_unused=True)
    remaining = iter(found)
    return [next(remaining) if view.requires_grad else None for view in views]
