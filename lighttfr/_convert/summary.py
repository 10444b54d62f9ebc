"""`describe`: what a source holds, and the statistics of its numbers.

Every figure is gathered a batch at a time, so it covers all records of a source of any size. The description takes one
pass. Histograms take a second, because their bins depend on the ranges that the first one finds.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .. import DecodeError, Field
from .._read.types import FeatureType
from .._records.urls import StorageOptions
from .._secrets import hide_in_path
from .columns import Scan, expecting_widening, numbers_in, present_rows, rows_in
from .errors import without_python_advice
from .file_types import TypeReader
from .progress import SILENT, Progress
from .sources import AnyLocation, Sources, as_locations, as_names, listed, shared_options
from .text import abridge

Description = dict[str, Any]

# The keys of a feature's description that make up its type.
TYPE_KEYS = ("dtype", "shape", "encoding", "sequence")

_SAMPLE_WIDTH = 40
_BINS = 32
# A batch of doubles beyond this could overflow when it is summed.
_HUGE = 1e290


def describe(
    source: AnyLocation | Sequence[AnyLocation],
    *,
    stats: bool = False,
    features: str | Iterable[str] | None = None,
    split_name: str | None = None,
    storage_options: StorageOptions | None = None,
    _progress: Progress = SILENT,
) -> Description:
    """Read every record of a TFRecord source, and describe it in values that JSON can hold.

    The result has "records", "bytes", "files", "features" and "payloads". The last is None if the records are
    Examples; if not, it gives their sizes, and there are no features.

    Each feature has its "dtype", "shape", "encoding" and "sequence", the number of records in which it is "present",
    and a "sample". If the files disagree on its type, "types" lists each type with its "files", the commonest first.

    source: as for `Reader`.
    stats: add to each feature the "min", "max" and "mean" of its finite values, and the number that are "not_finite".
    features: describe only these.
    split_name: of a TFDS folder, only this split. For such a folder the result also has the records of all "splits".
    storage_options: for the fsspec file system of a URL, such as its credentials.
    """
    chosen = None if features is None else as_names(features)
    items = listed(source)
    locations, options = as_locations(items), shared_options(items, storage_options)
    with expecting_widening(), Sources(locations, options, split_name) as sources:
        return describe_sources(sources, stats, chosen, _progress)


def describe_sources(sources: Sources, stats: bool, features: list[str] | None, progress: Progress) -> Description:
    """`describe`, for a caller that goes on to read the same sources again."""
    reader = sources.payloads()
    compressions = reader.compressions
    payloads = None
    try:
        records, described = _describe_features(sources, stats, features, progress)
    except DecodeError as error:
        described = {}
        records, payloads = _describe_payloads(sources, without_python_advice(error), progress)
    files: list[dict[str, Any]] = []
    for path, compression, size in zip(reader.paths, compressions, reader.sizes, strict=True):
        if size is None:
            size = sources.piped_size(path)
        files.append({"path": hide_in_path(path), "compression": compression, "bytes": size})
    total_bytes = sum(file["bytes"] for file in files)
    result = {"records": records, "bytes": total_bytes, "files": files, "features": described, "payloads": payloads}
    return result | {"splits": sources.tfds.splits} if sources.tfds else result


def _describe_features(
    sources: Sources, stats: bool, features: list[str] | None, progress: Progress
) -> tuple[int, dict[str, Any]]:
    """The number of records, and the description of each feature."""
    scan = Scan(sources, features, progress, TypeReader)
    assert isinstance(scan.reader, TypeReader)
    tallies: dict[str, _FeatureTally] = defaultdict(_FeatureTally)
    records = 0
    has_uncounted_batch = False
    for columns in scan:
        records += rows_in(columns)
        if not columns:  # A batch without features has no length.
            has_uncounted_batch = True
        for name, column in columns.items():
            tallies[name].add(column, stats)
    if has_uncounted_batch:
        records = sources.count()
    for name, inferred in scan.reader.schema.items():
        tallies[name].inferred = inferred
    described = {name: tallies[name].description(stats) for name in sorted(tallies)}
    for name, feature in described.items():
        if files_by_type := scan.reader.files_by_type(name):
            feature["types"] = [_describe_file_type(*item) for item in files_by_type.items()]
    return records, described


def _describe_file_type(found: FeatureType, paths: list[str]) -> dict[str, Any]:
    as_field = Field(found.dtype, found.shape, encoding=found.encoding, sequence=found.sequence)
    return {**_describe_type(as_field), "files": list(map(hide_in_path, paths))}


def _describe_type(inferred: Field) -> dict[str, Any]:
    return {
        "dtype": "mixed" if inferred.dtype is None else str(inferred.dtype),
        "shape": list(inferred.shape) if isinstance(inferred.shape, tuple) else inferred.shape,
        "encoding": inferred.stored_as,
        "sequence": inferred.sequence,
    }


def _describe_payloads(sources: Sources, cause: str, progress: Progress) -> tuple[int, dict[str, Any]]:
    """The number of records, and their sizes. `cause` says why they are not Examples."""
    records = 0
    smallest, largest = math.inf, 0
    sample = ""
    for payload in progress.track(sources.payloads()):
        records += 1
        smallest = min(smallest, len(payload))
        largest = max(largest, len(payload))
        sample = sample or abridge(payload, 2 * _SAMPLE_WIDTH)
    return records, {"min_bytes": smallest, "max_bytes": largest, "cause": cause, "sample": sample}


@dataclass
class _Statistics:
    """The running range and mean of a feature's finite values. The range of integers is exact."""

    finite: int = 0
    not_finite: int = 0
    low: Any = math.inf
    high: Any = -math.inf
    mean: float = 0.0

    def add(self, values: Any) -> None:
        is_float = values.dtype.kind == "f"
        finite = values[np.isfinite(values)] if is_float else values
        self.not_finite += len(values) - len(finite)
        if not len(finite):
            return
        to_python = float if is_float else int
        self.low = min(self.low, to_python(finite.min()))
        self.high = max(self.high, to_python(finite.max()))
        self.finite += len(finite)
        share = len(finite) / self.finite
        self.mean = self.mean * (1 - share) + self._mean_of(finite) * share

    def _mean_of(self, values: Any) -> float:
        magnitude: float = max(-self.low, self.high)
        if magnitude > _HUGE:
            return float(np.mean(values / np.float64(magnitude), dtype=np.float64)) * magnitude
        return float(np.mean(values, dtype=np.float64))


@dataclass
class _FeatureTally:
    """What a pass has seen of one feature so far. `sample` is its first value, abridged."""

    inferred: Field = field(default_factory=Field)
    present: int = 0
    sample: str = ""
    statistics: _Statistics = field(default_factory=_Statistics)

    def add(self, column: Any, stats: bool) -> None:
        present = present_rows(column)
        if not self.present and present.any():
            first_row = int(present.argmax())
            self.sample = abridge(column[first_row], _SAMPLE_WIDTH)
        self.present += int(present.sum())
        if stats:
            for values in numbers_in(column):
                self.statistics.add(values)

    def description(self, stats: bool) -> dict[str, Any]:
        numbers = self.statistics
        result = {**_describe_type(self.inferred), "present": self.present, "sample": self.sample}
        if stats:
            figures = {"min": numbers.low, "max": numbers.high, "mean": numbers.mean}
            result |= figures if numbers.finite else dict.fromkeys(figures)
            result["not_finite"] = numbers.not_finite
        return result


class Histogram:
    """The `counts` of a feature's finite values in bins of one `width`, from `low` to `high`."""

    def __init__(self, low: Any, high: Any) -> None:
        self.low = low
        self.high = high
        self._is_integer = isinstance(low, int) and isinstance(high, int)
        if self._is_integer:
            # Each bin covers equally many integers, or some bins would stand out for no reason.
            self.width = (high - low) // _BINS + 1
            bins = (high - low) // self.width + 1
        else:
            self.width = high / _BINS - low / _BINS
            bins = _BINS if high > low else 1
        self.counts = np.zeros(bins, np.int64)

    def add(self, values: Any) -> None:
        if self._is_integer:
            # Unsigned subtraction wraps around, which gives the right distance for every integer dtype.
            distances = values.astype(np.uint64) - np.uint64(self.low % 2**64)
            places = distances // np.uint64(self.width)
        else:
            # The distance between two doubles can overflow, but that between their halves cannot.
            halves = values[np.isfinite(values)].astype(np.float64) / 2
            half_span = self.high / 2 - self.low / 2
            places = (halves - self.low / 2) / (half_span or 1) * _BINS
        bins = len(self.counts)
        self.counts += np.bincount(places.clip(0, bins - 1).astype(np.intp), minlength=bins)


def histograms(
    sources: Sources, description: Description, features: list[str] | None, progress: Progress
) -> dict[str, Histogram]:
    """A histogram of each feature that has finite numbers. The description must have been made with `stats`."""
    found = {}
    for name, feature in description["features"].items():
        if feature["min"] is not None:
            found[name] = Histogram(feature["min"], feature["max"])
    if not found:
        return found
    for columns in Scan(sources, features, progress):
        for name in columns.keys() & found.keys():
            for values in numbers_in(columns[name]):
                found[name].add(values)
    return found
