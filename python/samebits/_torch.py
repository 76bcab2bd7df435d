"""Autograd for PyTorch tensors."""

import copy
from typing import Any

import torch
from torch.autograd import forward_ad

from ._ops import Call, Options


def run(call: Call, arrays: tuple[Any, ...], options: Options) -> Any:
    if torch.is_grad_enabled():
        for array in arrays:
            if getattr(array, "requires_grad", False):
                return _apply(call, options, *arrays)
    # Dual tensors do not require a gradient. Autograd refuses them; we would drop the tangent.
    if forward_ad._current_level >= 0:
        return _apply(call, options, *arrays)
    return call.run(*arrays, options)


class _Differentiable(torch.autograd.Function):
    #: Whether the last scalar loss had an upstream gradient of 1, as under `loss.backward()`. If so
    #: the next one's gradient is made in the forward pass, from the same read of the logits. The
    #: bits are the same either way.
    expects_one = True

    @staticmethod
    def forward(ctx: Any, call: Call, options: Options, *arrays: Any) -> Any:
        op, needs = call.op, ctx.needs_input_grad[2:]
        ctx.call, ctx.options, ctx.ready = call, options, None
        ctx.gradients = [call.gradient(index) if need else None for index, need in enumerate(needs)]
        ctx.set_materialize_grads(False)
        if op.fused and not call.is_fused and needs[0] and _is_worth_fusing(options):
            result, ctx.ready = op.fused(*arrays, options)
        else:
            result = call.run(*arrays, options)

        saved = {"arrays": arrays, "result": (result,), "shape": (tuple(arrays[0].shape),)}[
            op.saves
        ]
        ctx.save_for_backward(*(item if isinstance(item, torch.Tensor) else None for item in saved))
        # Autograd notices if a saved tensor is written. Anything else is copied.
        ctx.others = [
            None if isinstance(item, torch.Tensor) else copy.deepcopy(item) for item in saved
        ]
        return result

    @staticmethod
    def backward(ctx: Any, upstream: torch.Tensor | None, *for_gradient: Any) -> Any:
        if any(other is not None for other in for_gradient):
            raise ctx.call.second_derivative()
        tensors = ctx.saved_tensors
        ready, ctx.ready = ctx.ready, None
        if upstream is None:
            return (None,) * (2 + len(ctx.gradients))
        if ctx.call.op.fused and upstream.ndim == 0:
            _Differentiable.expects_one = is_one = upstream.item() == 1
            ready = ready if is_one else None

        saved = [
            other if own is None else own for own, other in zip(tensors, ctx.others, strict=True)
        ]
        results: list[Any] = [None, None]
        for index, gradient in enumerate(ctx.gradients):
            if gradient is None:
                results.append(None)
            elif torch.is_grad_enabled():
                results.append(_apply_last(ctx.call, gradient, ctx.options, upstream, *saved))
            elif index == 0 and ready is not None:
                results.append(ready)
            else:
                results.append(gradient(upstream, *saved, ctx.options))
        return tuple(results)


def _is_worth_fusing(options: Options) -> bool:
    *_, reduction = options
    return _Differentiable.expects_one and str(reduction).lower() != "none"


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
