"""What people write out of habit from NumPy, micrograd and PyTorch either works or says what to write."""

import numpy as np
import pytest

import autograd_lite as al
from autograd_lite import Tensor, Value


def predators(p, join):
    def slope(state):
        x, y = state
        return join([p[0] * x - p[1] * x * y, p[2] * x * y - np.sin(y)])

    states = [np.array([1.0, 0.5])]
    for _ in range(5):
        states.append(states[-1] + 0.1 * slope(states[-1] + 0.05 * slope(states[-1])))
    return join(states)


def test_an_array_of_whole_tensors_says_to_stack_them_and_that_works():
    p = np.array([1.0, 0.5, 0.3])
    with pytest.raises(TypeError, match=r"np.stack\(\[u, v\]\)"):
        al.jacobian(lambda p: np.array([p, p]))(p)
    assert al.gradcheck(lambda p: predators(p, np.array), p)
    assert al.gradcheck(lambda p: predators(p, np.stack), p)


def test_storing_into_an_ndarray_says_what_to_store_into():
    with pytest.raises((TypeError, ValueError)) as caught:
        np.zeros(3)[0] = Value(1)
    assert "zeros_like(tensor, shape=...)" in str(caught.value.__cause__ or caught.value)


def test_pytorch_names_say_how_they_are_written_here():
    t = Tensor([1.0, 2.0])
    with pytest.raises(AttributeError, match="reshape"):
        t.view(-1)
    with pytest.raises(AttributeError, match="expand_dims"):
        t.unsqueeze(0)
    with pytest.raises(TypeError, match="axis="):
        t.sum(dim=0)
    with pytest.raises(TypeError, match="axis="):
        al.softmax(t, dim=0)
    with pytest.raises(ValueError, match="swapaxes"):
        t.reshape(1, 1, 2).transpose(1, 2)
    assert not hasattr(t, "view") and "view" not in dir(t)


def test_a_column_of_text_is_named():
    pd = pytest.importorskip("pandas")
    with pytest.raises(TypeError, match="'town' holds 'Ely'.*get_dummies"):
        Tensor(pd.DataFrame({"age": [1.0], "town": ["Ely"]}))


def test_labels_that_are_text_say_how_to_number_them():
    with pytest.raises(TypeError, match="np.unique"):
        al.nn.cross_entropy(np.eye(2), ["cat", "dog"])


@pytest.mark.parametrize("wrap", [lambda f: f, al.jit])
@pytest.mark.parametrize("make", [Tensor, np.array])
def test_a_model_that_calls_size_is_told_to_use_shape(wrap, make):
    model = al.nn.Sequential(al.nn.Sequential(lambda x: x.reshape(x.size(0), -1)))
    with pytest.raises(TypeError, match=r"shape\[i\]") as caught:
        wrap(model)(make([1.0, 2.0]))
    assert len(caught.value.__notes__) == 1
