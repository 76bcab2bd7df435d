"""Comparing and fingerprinting nested containers."""

import numpy as np
import pytest
import torch

import samebits as sb


def message(*arguments, **limits):
    with pytest.raises(AssertionError) as failure:
        sb.assert_same(*arguments, **limits)
    return str(failure.value)


def test_every_differing_leaf_is_reported():
    ones = np.ones((2, 2), np.float32)
    actual = {"w": [ones, ones * [1, 2]], "b": ones[0], "step": 3, "name": "a", "new": None}
    expected = {"w": [ones, np.ones((2, 2))], "b": ones, "step": 4, "name": "b", "old": ones}
    assert message(actual, expected, "allclose", atol=0.5).splitlines() == [
        '6 of 7 leaves differ under rule "allclose", atol=0.5',
        "",
        "['w'][1]: float64 (2, 2): 2 of 4 elements differ; "
        "worst: 4503599627370496 ULP, 1.000e0 absolute, 1.000e0 relative",
        "  at [0, 1]: 2.0, expected 1.0",
        "  at [1, 1]: 2.0, expected 1.0",
        "['b']: shape (2,), expected (2, 2)",
        "['step']: 3, expected 4",
        "['name']: 'a', expected 'b'",
        "['old']: missing, expected float32 (2, 2)",
        "['new']: None, not expected",
    ]


def test_single_arrays_and_mismatched_containers():
    assert "f32 against f64" in message(np.float32([1]), np.float64([1]))
    assert message({"a": 1}, [1]).endswith("a dict of 1, expected a list of 1")
    assert message(np.float32([]), np.int8([])).endswith("float32 (0,), expected int8 (0,)")
    assert "leaves differ" in message([2**53 + 1, 0.5], [2**53, 0.5])
    sb.assert_same(torch.tensor([[1, 2]]), [[1, 2]])
    with pytest.raises(ValueError, match="unknown rule"):
        sb.assert_same({}, {}, "close")


def test_a_training_state_compares_and_fingerprints():
    def state(steps):
        torch.manual_seed(0)
        model = torch.nn.Linear(3, 2)
        optimiser = torch.optim.AdamW(model.parameters())
        for _ in range(steps):
            sb.cross_entropy(model(torch.ones(1, 3)), [1]).backward()
            optimiser.step()
        return {"model": model.state_dict(), "optimiser": optimiser.state_dict()}

    sb.assert_same(state(2), state(2))
    assert sb.fingerprint(state(2)) == sb.fingerprint(state(2)) != sb.fingerprint(state(1))
    assert "['model']['weight']: torch.float32 (2, 3): 6 of 6" in message(state(2), state(1))


def test_structure_enters_a_fingerprint():
    a, b = np.zeros(2), np.ones(2)
    values = [[a, b], [b, a], [[a], b], {0: a, 1: b}, {"0": a, "1": b}, np.stack([a, b])]
    values += [[], {}, None, "", b"", "None", 1, 1.0, True, 2**70, [2**64 - 1, -1], [2**64 - 2, -1]]
    assert len(set(map(sb.fingerprint, values))) == len(values)


def test_fingerprints_of_containers_do_not_move():
    state = {
        "weight": np.float32([[1, 2]]),
        "step": 3,
        "names": ["a", b"b", None],
        "betas": (0.9, 0.5),
    }
    assert sb.fingerprint(state) == "17c01bc440ba81dd70fab77cc7fb2456"


def test_what_cannot_be_fingerprinted_is_named():
    with pytest.raises(TypeError, match=r"x\['a'\]\[0\] is a set"):
        sb.fingerprint({"a": [set()]})
    cycle = []
    cycle.append(cycle)
    with pytest.raises(ValueError, match="hold themselves"):
        sb.fingerprint(cycle)


def test_leaves_that_cannot_be_compared_are_named():
    with pytest.raises(TypeError, match=r"\['m'\] is a Identity; .* state_dict"):
        sb.assert_same({"m": torch.nn.Identity()}, {"m": torch.nn.Identity()})
    sparse = {"s": torch.eye(2).to_sparse()}
    with pytest.raises(ValueError, match=r"at \['s'\]"):
        sb.assert_same(sparse, sparse)


def test_strings_are_shown_where_they_differ():
    assert message("a" * 99 + "b", "a" * 99 + "c").endswith("position 99: 'b', expected 'c'")
    assert message("a  b", "a b").endswith("'a  b', expected 'a b'")
    sb.assert_same(np.str_("x"), "x")
