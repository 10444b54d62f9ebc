"""Runs the same code under TensorFlow and under `lighttfr.compat`, and compares the values or the refusals."""

import numpy as np
import pytest

from lighttfr import compat

tf = pytest.importorskip("tensorflow")


def described(value):
    """A result in a form that compares by type, dtype, shape and bits."""
    if isinstance(value, dict):
        return {key: described(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return isinstance(value, list), [described(item) for item in value]
    if hasattr(value, "dense_shape"):
        return "sparse", described([value.indices, value.values, value.dense_shape])
    if hasattr(value, "row_splits"):
        return "ragged", described([value.values, value.row_splits])
    if hasattr(value, "numpy"):
        return "tensor", value.dtype.name, value.shape.as_list(), described(value.numpy())
    if isinstance(value, np.ndarray | np.generic):
        return (
            type(value),
            value.dtype,
            value.shape,
            described(value.tolist()) if value.dtype == object else value.tobytes(),
        )
    return value


def outcome(run, module):
    try:
        return described(run(module))
    except (module.errors.OpError, TypeError, ValueError) as error:
        return "refused", type(error).__name__


def assert_alike(run):
    assert outcome(run, compat) == outcome(run, tf)


def evaluator(code, **names):
    """An expression as a function of the module that `tf` stands for."""
    return lambda module: eval(code, {"tf": module, "np": np, **names})
