"""What `features.json` says: a tree of TFDS's feature classes, flattened into one `Feature` for each leaf.

TFDS has written the tree in two forms. In the newer, a node has a `pythonClassName` and one key for its content, such
as `tensor`. In the older, it has a `type` and a `content`. Both are read, and the newer is written.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from .._schema import dtypes
from .._schema.field import Shape
from .._wire.tensor import MOST_DIMENSIONS, numpy_dtype

_NOT_CONTENT = {"pythonClassName", "description", "valueRange"}
# The key that the newer form has for each class of the older.
_KIND_OF_CLASS = {
    "Audio": "audio",
    "BBoxFeature": "boundingBox",
    "ClassLabel": "classLabel",
    "Dataset": "sequence",
    "FeaturesDict": "featuresDict",
    "Image": "image",
    "LabeledImage": "image",
    "Scalar": "tensor",
    "Sequence": "sequence",
    "Tensor": "tensor",
    "Text": "text",
    "Translation": "translation",
    "TranslationVariableLanguages": "translation",
    "Video": "video",
}
_TEXT: dict[str, Any] = {"text": {}}


@dataclass(frozen=True)
class Feature:
    """One leaf of the tree. An *item* is its value at one place of the sequences around it.

    path: the keys that lead to it.
    lengths: those of the sequences around it, from the outermost. None is a length that varies.
    dtype, shape: of one item. An encoded image or audio file is one "bytes" value.
    encoding: "none" for a list of values, "bytes" for one string of raw values an item, "zlib" for that compressed.
    has_classes: whether a file beside the shards may name its classes.
    """

    path: tuple[str, ...]
    lengths: Shape = ()
    dtype: str = "bytes"
    shape: Shape = ()
    encoding: str = "none"
    optional: bool = False
    has_classes: bool = False

    @property
    def name(self) -> str:
        return "/".join(self.path)

    @property
    def stores_shapes(self) -> bool:
        """Whether the shape of each item is stored, because its size cannot tell it."""
        return self.shape.count(None) > 1

    @property
    def is_nested(self) -> bool:
        """Whether it is in a sequence of sequences, whose lengths are stored."""
        return len(self.lengths) > 1

    @property
    def values_key(self) -> str:
        return self._flat_key(self._values_stem)

    @property
    def shapes_key(self) -> str:
        return self._flat_key(f"{self.name}/shape")

    @property
    def lengths_keys(self) -> list[str]:
        """Where the lengths of each level of sequences are stored, but for the outermost."""
        return self._lengths_keys(self._values_stem)

    @property
    def keys(self) -> list[str]:
        """All that a record has for this feature. TFDS stores the lengths once more beside the shapes."""
        keys = [self.values_key, *self.lengths_keys]
        if self.stores_shapes:
            keys += [self.shapes_key, *self._lengths_keys(f"{self.name}/shape")]
        return keys

    @property
    def labels_file(self) -> str:
        return "-".join(key.replace("/", ".") for key in self.path) + ".labels.txt"

    @property
    def _values_stem(self) -> str:
        return f"{self.name}/value" if self.stores_shapes else self.name

    def _flat_key(self, stem: str) -> str:
        return f"{stem}/ragged_flat_values" if self.is_nested else stem

    def _lengths_keys(self, stem: str) -> list[str]:
        return [f"{stem}/ragged_row_lengths_{level}" for level in range(len(self.lengths) - 1)]


@dataclass
class Description:
    """The features of a tree, and by name the reason for each node that is not understood, or not for certain."""

    features: list[Feature] = field(default_factory=list)
    doubts: dict[str, str] = field(default_factory=dict)


class _NotUnderstoodError(Exception):
    """A node is well formed, and yet does not tell how to read its feature."""


def describe(tree: Any) -> Description:
    """The leaves of a parsed `features.json`."""
    description = Description()
    waiting = [(tree, Feature(()))]
    while waiting:
        node, place = waiting.pop()
        try:
            class_name, kind, content = _open_node(node)
            if children := list(_children(kind, content, place)):
                waiting += children
            elif kind != "featuresDict":
                description.features.append(_leaf(kind, content, place))
            if "." in class_name and not class_name.startswith("tensorflow_datasets."):
                description.doubts[place.name] = f"the class {class_name!r} may decode it further"
        except (_NotUnderstoodError, ImportError) as error:
            description.doubts[place.name] = str(error)
        except (KeyError, TypeError, AttributeError, ValueError, OverflowError, RecursionError) as error:
            description.doubts[place.name] = f"it is not described as TFDS does it ({error!r})"
    return description


def _open_node(node: Any) -> tuple[str, str, Any]:
    """A node's class, and its kind and content as the newer form has them."""
    if "type" not in node:
        (kind,) = node.keys() - _NOT_CONTENT
        class_name = node.get("pythonClassName", "")
        if kind != "jsonFeature":
            return class_name, kind, node[kind]
        node = {"type": class_name, "content": json.loads(node[kind].get("json", "{}"))}

    class_name, content = node["type"], node["content"]
    short_name = class_name.rpartition(".")[2]
    if short_name not in _KIND_OF_CLASS:
        raise _NotUnderstoodError(f"only the class {class_name!r} knows how it is stored")
    if node.get("proto_cls"):
        content = json.loads(content) if isinstance(content, str) else content
    elif short_name == "FeaturesDict":
        content = {"features": content}
    elif short_name == "TranslationVariableLanguages":
        content = {"variableLanguagesPerExample": True}
    if content.get("use_encoder"):
        raise _NotUnderstoodError("it holds the token ids of a text encoder")
    return class_name, _KIND_OF_CLASS[short_name], content


def _children(kind: str, content: Any, place: Feature) -> Iterator[tuple[Any, Feature]]:
    """The nodes inside one that holds others, each with its path and the lengths around it."""
    if kind == "featuresDict":
        for key, child in content.get("features", {}).items():
            yield child, replace(place, path=(*place.path, key))
    elif kind == "sequence":
        yield content["feature"], _inside_sequence(place, content.get("length"))
    elif kind == "video":
        frames = _shape(content)[:1] or (None,)
        yield {"image": {}}, _inside_sequence(place, frames[0])
    elif kind == "translation" and content.get("variableLanguagesPerExample"):
        yield {"featuresDict": {"features": {"language": _TEXT, "translation": _TEXT}}}, _inside_sequence(place, None)
    elif kind == "translation":
        yield {"featuresDict": {"features": dict.fromkeys(content["languages"], _TEXT)}}, place


def _inside_sequence(place: Feature, length: Any) -> Feature:
    if len(place.lengths) == MOST_DIMENSIONS:
        raise _NotUnderstoodError(f"it is inside more than {MOST_DIMENSIONS} sequences")
    return replace(place, lengths=(*place.lengths, _size(length)))


def _leaf(kind: str, content: Any, place: Feature) -> Feature:
    if not place.path:
        raise _NotUnderstoodError("the feature has no name")
    if kind == "text":
        # The tree does not say whether a Text is optional, so any may be.
        return replace(place, dtype="str", optional=True)
    if kind == "classLabel":
        return replace(place, dtype="int64", has_classes=True)
    if kind == "image":
        return replace(place, has_classes="label" in content or "labels" in content)
    if kind == "boundingBox":
        return replace(place, dtype="float32", shape=(4,))
    if kind == "audio" and (content.get("lazyDecode") or content.get("lazy_decode")):
        return place
    if kind in ("tensor", "audio"):
        return _tensor(content, place)
    raise _NotUnderstoodError(f"the kind of feature {kind!r} is unknown")


def _tensor(content: Any, place: Feature) -> Feature:
    dtype = "bytes" if content["dtype"] in ("string", "object") else content["dtype"]
    shape, encoding = _shape(content), (content.get("encoding") or "none").lower()
    if not dtypes.is_known(dtype):
        raise _NotUnderstoodError(f"the dtype {dtype!r} is unknown")
    numpy_dtype(dtype)  # Raises if the dtype needs a package that is not installed.
    if encoding not in ("none", "bytes", "zlib") or (encoding != "none" and dtype in dtypes.TEXT):
        raise _NotUnderstoodError(f"the encoding {encoding!r} is unknown for {dtype}")
    # The stored lengths of nested sequences give the number of items. Otherwise that must follow from the size too.
    open_sizes = shape if place.is_nested else place.lengths + shape
    if encoding == "none" and open_sizes.count(None) > 1:
        raise _NotUnderstoodError(f"several dimensions of its shape {place.lengths + shape} vary, and none is stored")
    return replace(place, dtype=dtype, shape=shape, encoding=encoding, optional=bool(content.get("optional")))


def _shape(content: Any) -> Shape:
    sizes = content.get("shape") or ()
    return tuple(map(_size, sizes.get("dimensions", ()) if isinstance(sizes, dict) else sizes))


def _size(size: Any) -> int | None:
    return None if size is None or int(size) < 0 else int(size)
