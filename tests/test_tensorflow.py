"""TensorFlow stands for every other DLPack producer."""

import numpy as np
import pytest
import tensorflow as tf

import samebits as sb

X = np.random.default_rng(0).normal(size=(2, 4, 6, 3)).astype(np.float32)


@pytest.mark.parametrize("dtype", [tf.bfloat16, tf.float16, tf.float32, tf.float64])
def test_tensors_go_in_and_come_back(dtype):
    x = tf.cast(X, dtype)
    for result, expected in [
        (sb.softmax(x), sb.softmax(x.numpy())),
        (sb.sum(tf.Variable(x)), sb.sum(x.numpy())),
        (sb.softmax(x[:0]), x[:0].numpy()),
    ]:
        assert isinstance(result, tf.Tensor)
        sb.assert_same(result, expected)


def test_dcr_is_tensorflows_order():
    deep = sb.space_to_depth(tf.constant(X), 2, layout="NHWC", order="DCR")
    sb.assert_same(deep, tf.nn.space_to_depth(X, 2))


def test_results_work_in_tensorflows_own_ops():
    for axis in [None, 0, (0, 1, 2)]:
        sb.assert_same(sb.sum(tf.constant(X), axis) * 2, sb.sum(X, axis) * 2)


def test_strings_and_watched_tensors_are_refused():
    with pytest.raises(TypeError, match="sum: x has dtype"):
        sb.sum(tf.constant(["a"]))
    variable = tf.Variable(X)
    with tf.GradientTape():
        with pytest.raises(NotImplementedError, match="GradientTape"):
            sb.softmax(variable)
        sb.assert_same(sb.softmax(tf.stop_gradient(variable)), sb.softmax(X))
