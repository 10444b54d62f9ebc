"""Choosing TFDS's class and encoding for each surveyed feature, and the `features.json` that says so.

The choice keeps every bit. TFDS's plain lists hold only float32 and int64, so other floats are stored as raw bytes.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

from .._errors import SchemaError, TFRecordError, locate
from .._schema import dtypes
from .._schema.companions import SUFFIXES
from .._schema.field import Field, Shape
from ._features import Feature
from ._images import ImageHeader
from ._marks import Marks
from ._survey import Profile, Survey

_CLASSES = "tensorflow_datasets.core.features."
# A list would round these or cannot hold them. It has the bits of a uint64, but TFDS's NumPy reader fails on them.
_ALWAYS_RAW = ("float16", "bfloat16", "float64", "complex64", "complex128", "uint64")
# TensorFlow's decode_raw cannot make these.
_NEVER_RAW = ("uint32", "bytes", "str")

Node = dict[str, Any]


class Layout(NamedTuple):
    """How one feature is written: where its values go, its leaf of `features.json`, and the Field that they all fit."""

    feature: Feature
    node: Node
    field: Field


def lay_out(survey: Survey) -> list[Layout]:
    """A layout for each feature. Whatever TFDS cannot describe is refused."""
    if not survey.profiles:
        raise SchemaError("there are no features to write")
    survey.marks.check_all_occur(survey.profiles)
    layouts = []
    for name, profile in survey.profiles.items():
        try:
            _check_name(name)
            # An episode with no steps shows none of their features.
            if profile.records < survey.records and not survey.marks.is_step(name):
                counts = f"{survey.records - profile.records} of {survey.records} records lack it"
                raise SchemaError(f"{counts}, and TFDS needs a value in each record of each split; fill it or drop it")
            layouts.append(_layout(name, profile, survey.marks))
        except TFRecordError as error:
            raise locate(error, feature=name) from None
    _check_distinct([layout.feature for layout in layouts])
    return layouts


def features_json(layouts: Iterable[Layout], marks: Marks) -> Node:
    """The tree of all features, nested by the slashes in their names."""
    groups: dict[tuple[str, ...], Node] = {(): {}}

    def members_of(path: tuple[str, ...]) -> Node:
        if path not in groups:
            groups[path] = {}
            node = _group(groups[path])
            is_steps = "/".join(path) == marks.steps
            members_of(path[:-1])[path[-1]] = _sequence(node, None, "dataset_feature.Dataset") if is_steps else node
        return groups[path]

    for feature, node, _ in layouts:
        own_lengths = feature.lengths[1:] if marks.is_step(feature.name) else feature.lengths
        for length in reversed(own_lengths):
            node = _sequence(node, length)
        members_of(feature.path[:-1])[feature.path[-1]] = node
    return _group(groups[()])


def _check_name(name: Any) -> None:
    if not isinstance(name, str) or not all(name.split("/")):
        raise SchemaError("a name is a str, in which a slash stands between the names of a group and its member")
    if name.endswith(SUFFIXES):
        raise SchemaError("this ending is reserved for companions; rename the feature")


def _check_distinct(features: list[Feature]) -> None:
    groups = {feature.path[:depth] for feature in features for depth in range(len(feature.path))}
    owners: dict[str, str] = {}
    for feature in features:
        if feature.path in groups:
            raise SchemaError("it is both a value and a group of others; rename one", feature=feature.name)
        if feature.has_classes and owners.setdefault(feature.labels_file, feature.name) != feature.name:
            reason = f"its class names would go into the same file as those of {owners[feature.labels_file]!r}"
            raise SchemaError(f"{reason}; rename one", feature=feature.name)


def _layout(name: str, profile: Profile, marks: Marks) -> Layout:
    is_step, is_label, is_image = marks.is_step(name), name in marks.class_counts, name in marks.images
    if is_label:
        dtype = "int64"
    elif is_image:
        dtype = "bytes"
    else:
        dtype = profile.dtype()
    if dtypes.is_time(dtype):
        raise SchemaError(f"TFDS has no dtype {dtype}; convert it to integers")
    # TensorFlow cannot work out one dimension from the size if another is 0.
    shape = tuple(size or None for size in profile.final_shape())
    if is_step:
        shape = (None, *shape[1:])
    field = Field(dtype, shape, sequence=profile.is_sequence and shape[:1] == (None,))
    whole = Feature(tuple(name.split("/")), dtype=dtype, shape=shape, has_classes=is_label)

    if is_label or is_image:
        if len(shape) > 1 + (is_step or profile.is_ragged):
            raise SchemaError(f"TFDS has single labels and images, and lists of them, but this has the shape {shape}")
        node = _class_label(marks.class_counts[name]) if is_label else _image(profile.image or ImageHeader())
        return Layout(_as_sequences(whole, len(shape)), node, field)

    feature = _as_sequences(whole, _count_sequences(whole, is_step, profile.is_ragged))
    if dtype == "str" and not feature.shape:
        return Layout(feature, _node("text_feature.Text", "text", {}), field)
    feature = replace(feature, encoding="bytes" if _is_raw(feature) else "none")
    return Layout(feature, _tensor(feature), field)


def _count_sequences(whole: Feature, is_step: bool, is_ragged: bool) -> int:
    """How many of a value's first axes become sequences. The others are those of a tensor."""
    varying = [axis for axis, size in enumerate(whole.shape) if size is None]
    if len(varying) > 1 and whole.dtype in _NEVER_RAW:
        # Only raw tensors can vary within a sequence, or in several dimensions. Nested sequences always can.
        return varying[-1] + 1
    if is_step:
        return 1
    if is_ragged:
        return 2 if len(varying) == 2 else 1
    # Text is a single string, so a list of them is a sequence.
    return int(whole.dtype == "str" and len(whole.shape) == 1)


def _as_sequences(whole: Feature, count: int) -> Feature:
    # TFDS cannot parse nested sequences that have a fixed length.
    lengths = whole.shape[:count] if count < 2 else (None,) * count
    return replace(whole, lengths=lengths, shape=whole.shape[count:])


def _is_raw(feature: Feature) -> bool:
    if feature.dtype in _NEVER_RAW:
        return False
    if feature.dtype in _ALWAYS_RAW or feature.stores_shapes:
        return True
    if feature.lengths:
        # Steps stay plain lists where they can, since some pipelines take them without TFDS's decoding.
        return None in feature.shape
    return dtypes.default_encoding(feature.dtype, feature.shape == ()) == "raw"


# The nodes of features.json. As in protobuf's JSON, 64-bit integers are strings.


def _node(class_name: str, kind: str, content: Node) -> Node:
    return {"pythonClassName": _CLASSES + class_name, kind: content}


def _group(members: Node) -> Node:
    return _node("features_dict.FeaturesDict", "featuresDict", {"features": members})


def _sequence(item: Node, length: int | None, class_name: str = "sequence_feature.Sequence") -> Node:
    return _node(class_name, "sequence", {"feature": item, "length": _size(length)})


def _tensor(feature: Feature) -> Node:
    dtype = "string" if feature.dtype in dtypes.TEXT else feature.dtype
    content = {"dtype": dtype, "encoding": feature.encoding, "shape": _shape(feature.shape)}
    return _node("tensor_feature.Tensor", "tensor", content)


def _class_label(classes: int) -> Node:
    return _node("class_label_feature.ClassLabel", "classLabel", {"numClasses": str(classes)})


def _image(header: ImageHeader) -> Node:
    content = {"dtype": header.dtype, "shape": _shape((header.height, header.width, header.channels))}
    return _node("image_feature.Image", "image", content | ({"encodingFormat": header.format} if header.format else {}))


def _shape(shape: Shape) -> Node:
    return {"dimensions": list(map(_size, shape))} if shape else {}


def _size(size: int | None) -> str:
    return "-1" if size is None else str(size)
