"""When two Fields are the same."""

import numpy as np
import pytest

from lighttfr import Field


@pytest.mark.parametrize(
    ("a", "b"),
    [
        (float("nan"), np.float32("nan")),
        (np.array([[1.0, np.nan]]), [[1.0, float("nan")]]),
        (np.int8(3), 3),
        (np.array([b"a"], object), [b"a"]),
        ([np.arange(2)], [[0, 1]]),
    ],
)
def test_fields_with_the_same_default_are_equal(a, b):
    assert Field(default=a) == Field(default=b)
    assert hash(Field(default=a)) == hash(Field(default=b))


def test_fields_that_differ_in_anything_are_unequal():
    # NumPy prints these two alike.
    long, other = np.zeros(2000), np.r_[np.zeros(1000), 1, np.zeros(999)]
    defaults = [None, 0, 0.0, -0.0, False, [0], [[0]], "0", b"0", [long], [other]]
    fields = [Field(default=default) for default in defaults]
    fields += [Field("float64"), Field("bytes"), Field(shape=()), Field(encoding="raw")]
    fields += [Field(optional=True), Field(sequence=True)]
    assert [fields.count(field) for field in fields] == [1] * len(fields)
    assert Field() != "Field(None)"
