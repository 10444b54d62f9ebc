"""Folders that TensorFlow Datasets has prepared, RLDS robot episodes among them, read without TensorFlow."""

import json
import os
from collections.abc import Iterator
from typing import Any

from . import Dataset, Field, SchemaError, TFRecordError
from ._errors import MissingFileError, list_names
from ._records.sources import name_file
from ._records.urls import StorageOptions, name_as_text, options_for

__all__ = ["load"]

_DEFAULT_TEMPLATE = "{DATASET}-{SPLIT}.{FILEFORMAT}-{SHARD_X_OF_Y}"
_ONE_VALUE = {"text": "str", "image": "bytes", "classlabel": "int64"}
_Shape = tuple[int | None, ...]


def load(directory: str | os.PathLike[str], split: str = "train", **options: Any) -> Dataset:
    """One split of the folder that holds `dataset_info.json`, with the dtypes and shapes of its `features.json`.

    Nested names are joined as "a/b", and a sequence adds a first axis. Images stay encoded. A feature that is not
    understood is inferred. The options are those of `lighttfr.Dataset`; a `schema` overrides the folder's.
    """
    folder = name_as_text(directory).rstrip("/")
    storage_options = options["storage_options"] = options_for(directory, options.get("storage_options"))
    info = _read_json(f"{folder}/dataset_info.json", storage_options)
    if info is None:
        advice = "name the version's folder, such as 'mnist/3.0.1', or read the files with lighttfr.Dataset"
        raise MissingFileError(f"there is no dataset_info.json here; {advice}", path=folder)
    try:
        names, records = _shards(info, split)
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        reason = error if isinstance(error, SchemaError) else f"this is not as TFDS writes it ({error!r})"
        raise TFRecordError(str(reason), path=f"{folder}/dataset_info.json") from None
    schema = dict(_fields(_read_json(f"{folder}/features.json", storage_options), "", ())) | dict(
        options.pop("schema", None) or {}
    )
    dataset = Dataset([f"{folder}/{name}" for name in names], schema=schema, **options)
    if len(dataset) != records:
        raise TFRecordError(f"split {split!r} has {len(dataset)} records, but should have {records}", path=folder)
    return dataset


def _read_json(path: str, storage_options: StorageOptions) -> Any:
    try:
        with name_file(path, storage_options).open() as stream:
            return json.loads(stream.read())
    except FileNotFoundError:
        return None
    except (ValueError, RecursionError) as error:
        raise TFRecordError(f"not valid JSON: {error}", path=path) from None


def _shards(info: Any, split: str) -> tuple[list[str], int]:
    """The file names of a split, and the number of records in them."""
    splits = {entry["name"]: entry for entry in info["splits"]}
    if split not in splits:
        raise SchemaError(f"there is no split {split!r}; the splits are {list_names(splits)}")
    if info.get("fileFormat", "tfrecord") != "tfrecord":
        raise SchemaError(f"the files are {info['fileFormat']!r}, not TFRecords")
    lengths = list(map(int, splits[split]["shardLengths"]))
    width = max(5, len(str(len(lengths))))
    names = []
    for number in range(len(lengths)):
        parts = {"DATASET": info["name"], "SPLIT": split, "FILEFORMAT": "tfrecord"}
        parts |= {"SHARD_INDEX": f"{number:0{width}}", "NUM_SHARDS": f"{len(lengths):0{width}}"}
        parts["SHARD_X_OF_Y"] = f"{parts['SHARD_INDEX']}-of-{parts['NUM_SHARDS']}"
        name = splits[split].get("filepathTemplate", _DEFAULT_TEMPLATE)
        for key, text in parts.items():
            name = name.replace(f"{{{key}}}", text)
        names.append(name)
    return names, sum(lengths)


def _fields(node: Any, name: str, outer: _Shape) -> list[tuple[str, Field]]:
    """The Fields under a node of `features.json`, inside sequences of the lengths `outer`."""
    try:
        return list(_understand(node, name, outer))
    except (KeyError, TypeError, AttributeError, ValueError):
        return []


def _understand(node: Any, name: str, outer: _Shape) -> Iterator[tuple[str, Field]]:
    kind, content = _kind_and_content(node)
    if kind == "translation" and not content.get("variableLanguagesPerExample"):
        kind, content = "featuresdict", {language: {"text": {}} for language in content["languages"]}
    if kind == "featuresdict":
        for key, child in content.items():
            yield from _fields(child, f"{name}/{key}" if name else key, outer)
    elif kind in ("sequence", "dataset") and not outer:
        yield from _fields(content["feature"], name, (_size(content.get("length")),))
    elif not name:
        return
    elif kind in _ONE_VALUE and not content.get("use_encoder"):
        yield name, Field(_ONE_VALUE[kind], outer)
    elif kind in ("tensor", "scalar", "boundingbox"):
        yield from _tensor_fields(content, name, outer)


def _kind_and_content(node: Any) -> tuple[str, Any]:
    if "type" in node:
        return node["type"].rpartition(".")[2].lower(), node["content"]
    (key,) = node.keys() - {"pythonClassName", "description", "valueRange"}
    return key.lower(), node[key]["features"] if key == "featuresDict" else node[key]


def _tensor_fields(content: Any, name: str, outer: _Shape) -> Iterator[tuple[str, Field]]:
    sizes = content.get("shape", ())
    own = tuple(map(_size, sizes.get("dimensions", ()) if isinstance(sizes, dict) else sizes))
    dtype = "bytes" if content["dtype"] in ("string", "object") else content["dtype"]
    encoding = {"none": "list", "bytes": "raw"}[content.get("encoding", "none").lower()]
    optional = bool(content.get("optional"))
    if (outer + own).count(None) <= 1:
        yield name, Field(dtype, outer + own, encoding=encoding, optional=optional)
    elif not outer:
        yield f"{name}/value", Field(dtype, f"{name}/shape", encoding=encoding, optional=optional)


def _size(size: Any) -> int | None:
    return None if size is None or int(size) < 0 else int(size)
