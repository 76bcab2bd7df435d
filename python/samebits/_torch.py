"""Autograd for PyTorch tensors."""

import copy
from typing import Any

import torch
from torch.autograd import forward_ad

from ._ops import CROSS_ENTROPY, Call, Options
from ._options import frozen

#: Some of what follows has no public test. Where a version lacks one, the safe answer stands in.
_dispatch_modes = getattr(torch._C, "_len_torch_dispatch_stack", lambda: 1)
_saving_hooks = getattr(torch._C._autograd, "_top_saved_tensors_default_hooks", lambda _: True)


def run(call: Call, arrays: tuple[Any, ...], options: Options) -> Any:
    if _dispatch_modes() and torch._C._get_dispatch_mode(torch._C._TorchDispatchModeKey.PROXY):
        raise NotImplementedError(f"{call.name}: make_fx cannot record an op of samebits")
    if call.op is CROSS_ENTROPY and arrays[0].itemsize == 2 and _is_autocast(arrays[0]):
        arrays = (arrays[0].float(), *arrays[1:])
    for array in arrays:
        if array is not None and getattr(array, "requires_grad", False) and torch.is_grad_enabled():
            return _apply(call, frozen(call, options), *arrays)
    # Dual tensors do not require a gradient. Autograd refuses them; we would drop the tangent.
    if forward_ad._current_level >= 0:
        return _apply(call, options, *arrays)
    return call.run(*arrays, options)


def _is_autocast(x: torch.Tensor) -> bool:
    return x.is_floating_point() and torch.is_autocast_enabled("cuda" if x.is_cuda else "cpu")


class _Differentiable(torch.autograd.Function):
    #: Whether the last scalar loss had an upstream gradient of 1, as under `loss.backward()`. If so
    #: the next one's gradient is made in the forward pass, from the same read of the logits. The
    #: bits are the same either way.
    expects_one = True

    @staticmethod
    def forward(ctx: Any, call: Call, options: Options, *arrays: Any) -> Any:
        # Each line here and in `backward` costs a small op a percent or two, and a comprehension
        # or an attribute of `ctx` several.
        op, needs = call.op, ctx.needs_input_grad
        gradients = {}
        for index in range(len(arrays)):
            if needs[2 + index]:
                gradients[index] = call.gradient(index)
        ctx.set_materialize_grads(False)
        ready = []
        if op.fused and needs[2] and not call.is_fused and _is_worth_fusing(arrays, options):
            result, *ready = op.fused(*arrays, options)
        else:
            result = call.run(*arrays, options)

        if op.saves == "shape":
            others = {0: arrays[0].shape}
        else:
            others = _save(ctx, arrays if op.saves == "arrays" else (result,))
        ctx.state = call, options, gradients, others, ready
        return result

    @staticmethod
    def backward(ctx: Any, upstream: torch.Tensor | None, *for_gradient: Any) -> Any:
        call, options, gradients, others, made = ctx.state
        if for_gradient and for_gradient[0] is not None:
            raise call.second_derivative()
        saved = list(ctx.saved_tensors) or [None]
        ready = made.pop() if made else None
        results: list[Any] = [None] * (2 + len(call.op.arrays))
        if upstream is None:
            return tuple(results)
        if upstream.layout is not torch.strided:
            upstream = upstream.to_dense()
        elif upstream._is_zerotensor():
            upstream = upstream.clone()
        if call.op.fused and upstream.ndim == 0 and (ready is not None or not upstream.is_cuda):
            is_one = upstream.item() == 1
            ready = ready if is_one else None
            # Setting an attribute of a class makes Python forget what it knew of that class.
            if _Differentiable.expects_one != is_one:
                _Differentiable.expects_one = is_one

        for index in others:
            saved[index] = others[index]
        for index, gradient in gradients.items():
            if torch.is_grad_enabled():
                results[2 + index] = _apply_last(call, gradient, options, upstream, *saved)
            elif index == 0 and ready is not None:
                results[2] = ready
            else:
                results[2 + index] = gradient(upstream, *saved, options)
        return tuple(results)


def _save(ctx: Any, arrays: tuple[Any, ...]) -> dict[int, Any]:
    """Has autograd keep the tensors, and notice if one is written. Returns copies of the rest."""
    tensors, others = list(arrays), {}
    for index, array in enumerate(arrays):
        if array is not None and not isinstance(array, torch.Tensor):
            tensors[index], others[index] = None, copy.deepcopy(array)
    ctx.save_for_backward(*tensors)
    return others


def _is_worth_fusing(arrays: tuple[Any, ...], options: Options) -> bool:
    # Reading the upstream gradient waits for a GPU, which only a loss with labels does anyway.
    if arrays[0].is_cuda and torch.is_tensor(arrays[1]) and arrays[1].is_floating_point():
        return False
    reduction = options[-1]
    # Checkpointing and offloading hook what is saved, and would miss a gradient made early.
    is_scalar = str(reduction).lower() != "none"
    return _Differentiable.expects_one and is_scalar and not _saving_hooks(False)


class _Last(torch.autograd.Function):
    """A gradient under `create_graph`, which raises if it is differentiated in turn.

    It takes all that the gradient depends on. `once_differentiable` looks only at the upstream
    gradient, and so lets a second derivative pass as zero.
    """

    @staticmethod
    def forward(ctx: Any, call: Call, gradient: Any, options: Options, *inputs: Any) -> Any:
        ctx.call = call
        return gradient(*inputs, options)

    @staticmethod
    def backward(ctx: Any, *_: Any) -> Any:
        raise ctx.call.second_derivative()


_apply: Any = _Differentiable.apply
_apply_last: Any = _Last.apply
