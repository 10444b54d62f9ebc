"""Writing a folder, all or nothing.

The data is gone over twice: once to survey it, and once to write it. Columns in memory are simply used again, and a
stream waits in a scratch file. All files are then written aside, and take their names only when all are whole.
"""

import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, suppress
from typing import Any

import numpy as np

from .._chunks import Chunk, chunks_of, columns_in_memory
from .._errors import SchemaError, TFRecordError, locate
from .._reader import Reader
from .._records.buffer import WriteBuffer
from .._records.framing import OVERHEAD
from .._records.opening import open_sink
from .._records.outputs import Output
from .._records.sink import Records
from .._records.spool import scratch_file
from .._records.targets import open_output
from .._save import even_ranges
from .._write.inputs import as_columns
from .._writer import Writer
from ._encoder import Encodable, FeatureEncoder
from ._folder import DEFAULT_TEMPLATE, FEATURES_FILE, INFO_FILE, Folder, shard_names
from ._layout import Layout, features_json, lay_out
from ._marks import Marks
from ._survey import Survey

_NAME = re.compile(r"[a-zA-Z]\w*")
_VERSION = re.compile(r"(0|[1-9][0-9]*)(\.(0|[1-9][0-9]*)){2}")
_SPLIT_NAME = re.compile(r"[\w-]*[^\W_][\w-]*")
_SHARD_SIZE = 1 << 28
_BATCH_RECORDS, _BATCH_BYTES = 1 << 14, 1 << 23


def save_folder(folder: Folder, splits: Mapping[str, Any], name: str, version: str, shards: Any, marks: Marks) -> None:
    _check_names(splits, name, version)
    shard_counts = _shard_counts(shards, splits)
    with folder.made(), ExitStack() as cleanup:
        survey = Survey(marks)
        surveyed = [_SurveyedSplit(split, data, survey, folder, cleanup) for split, data in splits.items()]
        layouts = lay_out(survey)
        drafts = _Drafts(folder, cleanup)
        entries = [split.write(name, shard_counts[split.name], layouts, drafts) for split in surveyed]
        for layout in layouts:
            if names := marks.class_names.get(layout.feature.name):
                drafts.write_text(layout.feature.labels_file, "\n".join(names))
        drafts.write_text(FEATURES_FILE, json.dumps(features_json(layouts, marks), indent=4, sort_keys=True))
        info = {"fileFormat": "tfrecord", "name": name, "splits": entries, "version": version}
        drafts.write_text(INFO_FILE, json.dumps(info, indent=2))
        drafts.publish()


def _check_names(splits: Any, name: Any, version: Any) -> None:
    if not isinstance(splits, Mapping) or not splits:
        raise TypeError("splits has the data of each split by its name, as in {'train': data}")
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise SchemaError(f"TFDS names a dataset with a letter and then letters, digits and '_'; got {name!r}")
    if not isinstance(version, str) or not _VERSION.fullmatch(version):
        raise SchemaError(f"a version is three numbers, such as '1.0.0'; got {version!r}")
    for split, data in splits.items():
        if not isinstance(split, str) or not _SPLIT_NAME.fullmatch(split) or split == "all":
            raise SchemaError(f"TFDS names a split with letters, digits, '_' and '-', and not 'all'; got {split!r}")
        if isinstance(data, np.ndarray) and not data.dtype.names:
            raise SchemaError(f"the split {split!r} is one array; put columns into a split, as in {{'train': columns}}")


def _shard_counts(shards: Any, splits: Mapping[str, Any]) -> dict[str, int | None]:
    """The number of shards of each split, or None where its size is to decide."""
    counts = dict.fromkeys(splits) | dict(shards) if isinstance(shards, Mapping) else dict.fromkeys(splits, shards)
    are_counts = all(count is None or (isinstance(count, int | np.integer) and count > 0) for count in counts.values())
    if not are_counts or len(counts) > len(splits):
        raise ValueError(f"shards is a count of 1 or more, or a dict with one for some of the splits; got {shards!r}")
    return counts


class _SurveyedSplit:
    """A split whose data has been shown to the survey, and is kept for writing."""

    def __init__(self, name: str, data: Any, survey: Survey, folder: Folder, cleanup: ExitStack) -> None:
        self.name = name
        self._marks = survey.marks
        self._columns: dict[str, Any] | None = None
        records_before = survey.records
        try:
            columns = columns_in_memory(data)
            if columns is None:
                self._scratch = cleanup.enter_context(scratch_file(folder.path_of(INFO_FILE)))
                self._size = self._keep_stream(chunks_of(data), survey)
            else:
                self._columns = self._marks.apply(Chunk(columns)).values
                self._size = self._survey_columns(self._columns, survey)
        except SchemaError as error:
            raise locate(error, path=f"split {name!r}") from error.__cause__
        self._records = survey.records - records_before

    def write(self, dataset: str, shards: int | None, layouts: list[Layout], drafts: "_Drafts") -> dict[str, Any]:
        """Write the shards, and return the split's entry of `dataset_info.json`."""
        shards = shards or max(1, min(math.ceil(self._size / _SHARD_SIZE), self._records))
        lengths = [stop - start for start, stop in even_ranges(self._records, shards)]
        queue = _RecordQueue(self._batches(layouts), FeatureEncoder(layouts, self._marks))
        try:
            for name, length in zip(shard_names(dataset, self.name, shards), lengths, strict=True):
                drafts.write_records(name, queue.take(length))
        except SchemaError as error:
            raise locate(error, path=f"split {self.name!r}") from None
        return {
            "filepathTemplate": DEFAULT_TEMPLATE,
            "name": self.name,
            "numBytes": str(queue.payload_bytes),
            "shardLengths": list(map(str, lengths)),
        }

    def _survey_columns(self, columns: dict[str, Any], survey: Survey) -> int:
        """Returns about how many bytes they take."""
        records, converted = as_columns(columns, self._marks.is_sequence)
        survey.add_columns(records, converted)
        sizes = [column.estimate_bytes() for column in converted.values()]
        return sum(size * records if isinstance(size, int) else int(size.sum()) for size in sizes)

    def _keep_stream(self, chunks: Iterable[Chunk], survey: Survey) -> int:
        """Survey each chunk, and write it to the scratch file in lighttfr's own form. Returns the bytes."""
        first = survey.records
        # Raw numbers are all of one kind of list, so the writer leaves it to the survey to judge a change of dtype.
        with Writer(self._scratch, schema=self._marks.schema, encoding="raw", compression=None) as writer:
            for chunk in chunks:
                done = survey.records - first
                try:
                    values = self._marks.apply(chunk).values
                    if chunk.is_example:
                        survey.add_example(values)
                        writer.write(values)
                    else:
                        self._survey_columns(values, survey)
                        writer.write_batch(values)
                except SchemaError as error:
                    error.path, error.index = None, done if chunk.is_example else None
                    raise
        return self._scratch.tell()

    def _batches(self, layouts: list[Layout]) -> Iterator[dict[str, Any]]:
        if self._columns is not None:
            yield self._columns
            return
        self._scratch.seek(0)
        with Reader(self._scratch, schema={layout.feature.name: layout.field for layout in layouts}) as reader:
            yield from reader.batches(_BATCH_RECORDS, max_bytes=_BATCH_BYTES)


class _RecordQueue:
    """The records of some batches, encoded as they are taken. `payload_bytes` counts what has been taken."""

    def __init__(self, batches: Iterator[dict[str, Any]], encoder: FeatureEncoder) -> None:
        self.payload_bytes = 0
        self._runs = map(encoder.prepare, batches)
        self._run = Encodable(0, lambda start, stop: iter(()))
        self._position = self._records_before = 0

    def take(self, count: int) -> Iterator[Records]:
        while count:
            if self._position == self._run.size:
                self._records_before += self._run.size
                self._run, self._position = next(self._runs), 0
            start = self._position
            self._position = min(start + count, self._run.size)
            count -= self._position - start
            try:
                for records in self._run.encode(start, self._position):
                    self.payload_bytes += _payload_bytes(records)
                    yield records
            except SchemaError as error:
                if error.index is not None:
                    error.index += self._records_before
                raise


def _payload_bytes(records: Records) -> int:
    if isinstance(records, bytes):
        return len(records)
    return int(records.bounds[-1] - records.bounds[0]) - OVERHEAD * (len(records.bounds) - 1)


class _Drafts:
    """The files of a folder, written aside. `cleanup` discards those that have not been published."""

    def __init__(self, folder: Folder, cleanup: ExitStack) -> None:
        self._folder = folder
        self._cleanup = cleanup
        self._outputs: dict[str, Output] = {}

    def write_records(self, name: str, records: Iterable[Records]) -> None:
        path, options = self._folder.path_of(name), self._folder.storage_options
        sink = open_sink(path, "w", None, None, atomic=True, storage_options=options)
        buffer = WriteBuffer(sink, protected=False)
        self._cleanup.callback(buffer.discard)
        buffer.write_all(records)
        buffer.finish(then=sink.output.set_aside)
        self._outputs[name] = sink.output

    def write_text(self, name: str, text: str) -> None:
        output = open_output(self._folder.path_of(name), "w", True, self._folder.storage_options)
        self._cleanup.callback(output.discard)
        output.write(f"{text}\n".encode())
        output.finish()
        output.set_aside()
        self._outputs[name] = output

    def publish(self) -> None:
        """Put the files in their places, in the order of writing, and remove what is left of an earlier dataset."""
        earlier = set()
        with suppress(TFRecordError):
            earlier = self._folder.list_dataset()
        # It comes back last. So if the process is killed in between, no mix of two datasets can be opened.
        self._folder.remove(INFO_FILE)
        for output in self._outputs.values():
            output.publish()
        for name in earlier - self._outputs.keys():
            self._folder.remove(name)
