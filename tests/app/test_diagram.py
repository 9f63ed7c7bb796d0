import io

import numpy as np
import pytest

import flowscope as fs


@pytest.mark.parametrize(
    "arguments",
    [
        {"expand": None},
        {"expand": [5]},
        {"without": None},
        {"aside": [None]},
        {"options": None},
        {"previous": "a.json"},
        {"seed": 0.5},
    ],
    ids=str,
)
def test_an_argument_of_the_wrong_type_is_our_error(arguments, cifar):
    with pytest.raises(fs.FlowscopeError):
        fs.draw(cifar, **arguments)


def test_so_is_a_source_or_an_output_that_is_no_path(cifar):
    for attempt in (lambda: fs.draw(3), lambda: fs.draw("a\0b"), lambda: fs.draw(cifar).save(io.BytesIO())):
        with pytest.raises(fs.FlowscopeError, match="path"):
            attempt()


def test_numpy_integers_and_lone_strings_are_taken_as_meant(cifar):
    loose = fs.draw(cifar, depth=np.int64(2), seed=np.int64(3), expand="save", without="templates")
    assert loose.scene == fs.draw(cifar, depth=2, seed=3, expand=["save"], without=["templates"]).scene
