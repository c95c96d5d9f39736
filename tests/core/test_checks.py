import pickle
from functools import partial

import pytest

from mprank._core.checks import check_count, check_positive, check_seed
from mprank._core.diagnostics import InputError, for_shell
from mprank._core.labels import encode_labels


@pytest.mark.parametrize(
    ("call", "in_python", "in_shell"),
    [
        (partial(check_count, 1, "folds", minimum=2), "folds must be", "--folds must be"),
        (partial(check_count, 0, "Each row"), "Each row must be", "Each row must be"),
        (partial(check_positive, 0, "alpha"), "alpha must be", "--alpha must be"),
        (partial(check_seed, 2**32), "seed must be below", "--seed must be below"),
        (partial(encode_labels, ["a"]), "Pass classes=[...] with", "as in --classes low,mid,high"),
        (partial(encode_labels, ["c"], ["a", "b"]), "classes=['a', 'b']", "--classes a,b"),
        (partial(encode_labels, ["a"], "ab"), "classes must be", "--classes must be"),
        (partial(encode_labels, ["a"], ["a", "a"]), "classes names 'a'", "--classes names 'a'"),
    ],
)
def test_errors_carry_the_option_that_they_name(call, in_python, in_shell):
    with pytest.raises(InputError) as caught:
        call()
    error = pickle.loads(pickle.dumps(caught.value))  # as when it comes from a worker
    assert in_python in str(error)
    assert in_shell in for_shell(error)
