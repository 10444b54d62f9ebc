"""What a source holds, gathered in one pass for `info` and `preview`."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .. import DecodeError, Field, RecordReader, count
from ._columns import Scan, numbers_in, present_rows, rows_in
from ._describe import abridge
from ._sources import Sources
from ._terminal import byte_size, counted, progress

_SAMPLE_WIDTH = 40


@dataclass
class Statistics:
    """Of the finite values of a feature."""

    finite: int = 0
    not_finite: int = 0
    low: Any = math.inf
    high: Any = -math.inf
    mean: float = 0.0

    def add(self, values: Any) -> None:
        finite = values[np.isfinite(values)] if values.dtype.kind == "f" else values
        self.not_finite += len(values) - len(finite)
        if not len(finite):
            return
        plain = float if finite.dtype.kind == "f" else int
        self.low, self.high = min(self.low, plain(finite.min())), max(self.high, plain(finite.max()))
        self.finite += len(finite)
        # The sum of large doubles can overflow where their mean does not.
        scale = max(-self.low, self.high) if max(-self.low, self.high) > 1e290 else 1
        mean = float(np.mean(finite if scale == 1 else finite / np.float64(scale), dtype=np.float64)) * scale
        share = len(finite) / self.finite
        self.mean = self.mean * (1 - share) + mean * share


@dataclass
class Feature:
    declared: Field = field(default_factory=Field)
    present: int = 0
    sample: str = ""
    statistics: Statistics = field(default_factory=Statistics)

    @property
    def dtype(self) -> str:
        return "mixed" if self.declared.dtype is None else str(self.declared.dtype)


class Summary:
    """`payloads` describes records that are not Examples, and is None for those that are."""

    def __init__(self, sources: Sources, statistics: bool, features: list[str] | None = None) -> None:
        self.selected = features
        reader = RecordReader(sources.rewound())
        self.files = list(zip(reader.paths, reader.compressions, strict=True))
        self.records = 0
        self.features: dict[str, Feature] = {}
        self.payloads: dict[str, Any] | None = None
        try:
            self._see_features(sources, statistics)
        except DecodeError as error:
            self._see_payloads(sources, str(error))
        sizes = zip(reader.paths, reader.sizes, strict=True)
        self.sizes = [sources.piped_size(path) if size is None else size for path, size in sizes]

    def facts(self) -> list[tuple[str, str]]:
        paths = [path for path, _ in self.files]
        facts = [
            ("files", paths[0] if len(paths) == 1 else f"{len(paths)}, from {paths[0]} to {paths[-1]}"),
            ("compression", ", ".join(sorted({compression or "none" for _, compression in self.files}))),
            ("records", str(self.records)),
            ("size", byte_size(sum(self.sizes))),
        ]
        if self.payloads:
            sizes = f"{byte_size(self.payloads['min_bytes'])} to {byte_size(self.payloads['max_bytes'])}"
            facts += [("payloads", f"not Examples; {sizes}"), ("cause", self.payloads["cause"])]
            facts += [("sample", self.payloads["sample"])]
        return facts

    def feature_rows(self, statistics: bool) -> list[list[str]]:
        """A table with its header."""
        rows = [["feature", "dtype", "shape", "encoding", "present", *["min", "max", "mean"] * statistics, "sample"]]
        for name, feature in self.features.items():
            declared = feature.declared
            shape = ("varies" if declared.shape is None else str(declared.shape)) + " steps" * declared.sequence
            row = [name, feature.dtype, shape, declared.stored_as or "-", _share(feature.present, self.records)]
            rows.append([*row, *(_figures(feature.statistics) if statistics else ()), feature.sample])
        return rows

    def _see_features(self, sources: Sources, statistics: bool) -> None:
        scan = Scan(sources, self.selected)
        features: dict[str, Feature] = defaultdict(Feature)
        is_counted = True
        for columns in scan:
            self.records += rows_in(columns)
            is_counted = is_counted and bool(columns)
            for name, column in columns.items():
                feature, present = features[name], present_rows(column)
                if not feature.present and present.any():
                    feature.sample = abridge(column[int(present.argmax())], _SAMPLE_WIDTH)
                feature.present += int(present.sum())
                for values in numbers_in(column) if statistics else ():
                    feature.statistics.add(values)
        if not is_counted:  # A batch without features has no length.
            self.records = count(sources.rewound())
        for name, declared in scan.reader.schema.items():
            features[name].declared = declared
        self.features = dict(sorted(features.items()))

    def _see_payloads(self, sources: Sources, cause: str) -> None:
        self.records, low, high, sample = 0, math.inf, 0, ""
        for payload in progress(RecordReader(sources.rewound())):
            self.records += 1
            low, high = min(low, len(payload)), max(high, len(payload))
            sample = sample or abridge(payload, 2 * _SAMPLE_WIDTH)
        self.payloads = {"min_bytes": low, "max_bytes": high, "cause": cause, "sample": sample}


def _share(part: int, whole: int) -> str:
    """Only all is 100%, and only none is 0%."""
    return f"{part // whole * 100}%" if part in (0, whole) else f"{min(max(100 * part / whole, 0.1), 99.9):.1f}%"


def _figures(statistics: Statistics) -> list[str]:
    others = f" (without {counted(statistics.not_finite, 'non-finite value')})" if statistics.not_finite else ""
    if not statistics.finite:
        return ["-", "-", "-" + others]
    return [figure(statistics.low), figure(statistics.high), figure(statistics.mean) + others]


def figure(value: float) -> str:
    return f"{value:.6g}" if isinstance(value, float) else str(value)
