import numpy as np


def assert_same(found, expected):
    """The same dtypes and shapes, and values within rounding."""
    for index, (ours, theirs) in enumerate(zip(found, expected, strict=True)):
        ours, theirs = np.asarray(ours), np.asarray(theirs)
        if theirs.dtype.kind in "fc":
            tolerance = {2: 1e-2, 4: 1e-4, 8: 1e-7}[theirs.real.itemsize]
            np.testing.assert_allclose(ours, theirs, tolerance, tolerance / 10, err_msg=f"output {index}", strict=True)
        else:
            np.testing.assert_array_equal(ours, theirs, f"output {index}", strict=True)


def by_name(feeds):
    return {tensor.name: value for tensor, value in feeds.items()}
