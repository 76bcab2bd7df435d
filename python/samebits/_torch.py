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
    if call.op is CROSS_ENTROPY and torch.is_autocast_enabled("cpu") and arrays[0].itemsize == 2:
        arrays = (arrays[0].float() if arrays[0].is_floating_point() else arrays[0], *arrays[1:])
    if torch.is_grad_enabled():
        for array in arrays:
            if getattr(array, "requires_grad", False):
                return _apply(call, frozen(call, options), *arrays)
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

        choices = {"arrays": arrays, "result": (result,), "shape": (arrays[0].shape,)}
        saved = choices[op.saves]
        ctx.save_for_backward(*(item if isinstance(item, torch.Tensor) else None for item in saved))
        ctx.others = [_kept(item) for item in saved]
        return result

    @staticmethod
    def backward(ctx: Any, upstream: torch.Tensor | None, *for_gradient: Any) -> Any:
        if any(other is not None for other in for_gradient):
            raise ctx.call.second_derivative()
        tensors = ctx.saved_tensors
        ready, ctx.ready = ctx.ready, None
        if upstream is None:
            return (None,) * (2 + len(ctx.gradients))
        if upstream.layout != torch.strided:
            upstream = upstream.to_dense()
        elif upstream._is_zerotensor():
            upstream = upstream.clone()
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


def _kept(item: Any) -> Any:
    """What autograd does not keep. It notices if a tensor is written; other arrays are copied."""
    if item is None or isinstance(item, torch.Tensor):
        return None
    return item if isinstance(item, torch.Size) else copy.deepcopy(item)


def _is_worth_fusing(options: Options) -> bool:
    *_, reduction = options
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
