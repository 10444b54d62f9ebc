"""What the real TensorFlow Datasets reads from a folder, in a form that lighttfr's results can be compared with."""

import os

import numpy as np
import pytest

os.environ["NO_GCE_CHECK"] = "true"
tf = pytest.importorskip("tensorflow")
tfds = pytest.importorskip("tensorflow_datasets")
# Otherwise preparing a folder asks Google's bucket about it.
tfds.core.utils.gcs_utils._is_gcs_disabled = True


def examples_of(folder, split="train"):
    """The examples in order, with names joined as "a/b" and images left encoded."""
    builder = tfds.builder_from_directory(str(folder))
    config = tfds.ReadConfig(interleave_cycle_length=1, try_autocache=False)
    dataset = builder.as_dataset(split, read_config=config, decoders=_skip_images(builder.info.features))
    return [dict(flatten(example)) for example in dataset]


def _skip_images(feature):
    while isinstance(feature, tfds.features.Sequence):
        feature = feature.feature
    if isinstance(feature, tfds.features.FeaturesDict):
        decoders = {key: _skip_images(child) for key, child in feature.items()}
        return {key: decoder for key, decoder in decoders.items() if decoder} or None
    return tfds.decode.SkipDecoding() if isinstance(feature, tfds.features.Image) else None


def flatten(value, name=""):
    """Names and values. A value is an array, or a list of values where TFDS has a dataset or a ragged tensor."""
    if isinstance(value, dict):
        for key, child in value.items():
            yield from flatten(child, f"{name}/{key}" if name else key)
    elif isinstance(value, tf.data.Dataset):
        steps = [dict(flatten(step, name)) for step in value]
        for key, _ in flatten(value.element_spec, name):
            yield key, [step[key] for step in steps]
    elif isinstance(value, tf.RaggedTensor):
        yield name, [next(flatten(value[row]))[1] for row in range(value.nrows())]
    elif isinstance(value, tf.TypeSpec):
        yield name, None
    else:
        yield name, np.asarray(value.numpy(), object if value.dtype == tf.string else None)


def assert_same_value(actual, expected, name):
    """The same dtype, shape and bits. Text is compared as bytes, which is all that TFDS has."""
    if isinstance(expected, list) or (np.ndim(expected) and not isinstance(actual, np.ndarray)):
        assert len(actual) == len(expected), name
        for pair in zip(actual, expected, strict=True):
            assert_same_value(*pair, name)
        return
    actual = np.asarray(actual, object if isinstance(actual, str | bytes) else None)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), name
    if expected.dtype == object:
        assert [item.encode() if isinstance(item, str) else item for item in actual.flat] == list(expected.flat), name
    else:
        assert actual.tobytes() == expected.tobytes(), name


def assert_as_in_tfds(dataset, expected):
    """Every way of reading a dataset gives these examples."""
    columns = dataset[:]
    rows = [{name: column[row] for name, column in columns.items()} for row in range(len(dataset))]
    for examples in (list(dataset), [dataset[row] for row in range(len(dataset))], rows):
        for actual, wanted in zip(examples, expected, strict=True):
            # A tensor with several open dimensions also comes under the names of its two stored parts.
            assert {name for name in actual if name.rpartition("/")[0] not in wanted} == set(wanted)
            for name in wanted:
                assert_same_value(actual[name], wanted[name], name)
