"""Refusing a call in which a framework would not learn of an argument that it is tracking."""

import sys
from collections.abc import Iterable
from typing import Any

from ._ops import Call


def refuse_tracked(call: Call, arrays: Iterable[Any]) -> None:
    """Raises if PyTorch or TensorFlow is differentiating any of `arrays`."""
    torch, tf = sys.modules.get("torch"), sys.modules.get("tensorflow")
    for array in arrays:
        if torch and isinstance(array, torch.Tensor):
            has_tangent = torch.autograd.forward_ad.unpack_dual(array).tangent is not None
            if has_tangent or (array.requires_grad and torch.is_grad_enabled()):
                raise TypeError(
                    f"{call.name}: {call.op.arrays[0]} is not a PyTorch tensor, so the gradient of "
                    "another argument would be lost; expected a tensor"
                )
        elif tf and isinstance(array, tf.Tensor | tf.Variable) and array.dtype.is_floating:
            tapes = sys.modules.get("tensorflow.python.eager.record")
            if tapes and tapes.should_record_backprop([tf.convert_to_tensor(array)]):
                raise NotImplementedError(
                    f"{call.name}: a GradientTape is watching an argument, and samebits has no "
                    "gradients in TensorFlow; expected tf.stop_gradient on it"
                )
