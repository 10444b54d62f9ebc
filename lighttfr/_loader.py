"""Shuffled, padded, resumable batches for training.

`Loader` checks the options, keeps the epoch and the position, and joins the steps of `_loading`.

A `Dataset` as the source is seen through `catalog_of`. A subclass that covers just some records of its files registers
its own.
"""

import copy
import math
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial, singledispatch
from typing import Any, NamedTuple

from ._dataset import Dataset
from ._errors import Loss
from ._loading.advice import check_options, warn_of_tfds_folder
from ._loading.catalog import Catalog, CountedCatalog, SizedCatalog
from ._loading.epoch import Batch, Epoch
from ._loading.mixing import Mixer
from ._loading.padding import Padding
from ._loading.plan import WHOLE, Plan, Share
from ._loading.position import START, Position, whole_number
from ._read.schema import SAMPLE_RECORDS, SchemaTracker
from ._reader import Reader
from ._records.background import check_workers, map_ahead
from ._records.forks import only_in_this_process
from ._records.scan import Block, ignore
from ._records.sources import Source

# Raise this whenever a change gives the same options another order, so that older states are refused.
_STATE_VERSION = 1
# Those of a `Reader` or a `Dataset`.
_SOURCE_OPTIONS = ("schema", "features", "on_error", "index", "max_record_size", "storage_options")


@singledispatch
def catalog_of(dataset: Dataset) -> Catalog:
    """Which records of which files a `Loader` streams of a dataset."""
    return CountedCatalog(dataset._records)


class Loader:
    """Iterates over a source as dicts of columns for training: each record once an epoch, shuffled, padded, resumable.

    source: as for `Reader`, or a `Dataset`. Give a TFDS folder as `lighttfr.tfds.load(folder, split)`.
    batch_size: the records in a batch. The last may have fewer, unless `drop_last` leaves it out.
    shuffle: about this many records are mixed in memory, drawn from 16 or more places at a time. 0 keeps file order.
    seed: with the epoch (see `set_epoch`), decides the order. All parts must have the same.
    part: `(i, n)` reads the i-th of n parts, which together hold each record exactly once.
    even: give all parts the same number of records and batches, by leaving out fewer than n records each epoch. The
        source is counted first, and `len` then works.
    pad: a fill value, or a dict with one for each name. `Ragged` and masked columns become plain arrays, each with a
        bool array "<name>:mask" that is true where it holds a value.
    pad_to: a length for each name, to which its rows are padded or cut.
    transform: is called with each padded batch, and the loader gives what it returns.
    workers: threads for `transform`, and for reading as in a `Reader`. They do not change the order.
    The other options are those of `Reader`, or with `even` those of `Dataset`.
    """

    # For the columns that `pad` has no fill value for. None leaves them as they are.
    _default_fill: Any = None

    def __init__(
        self,
        source: Source | Dataset,
        batch_size: int,
        *,
        shuffle: int = 0,
        seed: int = 0,
        part: tuple[int, int] | None = None,
        even: bool = False,
        drop_last: bool = False,
        pad: Any = None,
        pad_to: Mapping[str, int] | None = None,
        transform: Callable[[dict[str, Any]], Any] | None = None,
        workers: int = 0,
        **options: Any,
    ) -> None:
        if isinstance(shuffle, bool):
            raise ValueError(f"shuffle is the size of the buffer, such as 10_000, or 0 for none; got {shuffle}")
        if transform is not None and not callable(transform):
            raise TypeError(f"transform is a function that takes a batch; got {transform!r}")
        batch_size = whole_number("batch_size", batch_size, least=1)
        shuffle, seed, share = whole_number("shuffle", shuffle), whole_number("seed", seed), _share_of(part)
        self._drop_last = bool(drop_last)
        self._padding = Padding(pad, pad_to, self._default_fill)
        self._transform = transform
        self._threads = check_workers(workers)

        check_options(options, _SOURCE_OPTIONS)
        self._source = _open(source, bool(even), options)
        warn_of_tfds_folder(source, self._source.catalog.files, options.get("storage_options"))
        self._padding.check_names(self._source.tracker.schema.names())
        self._plan = Plan(self._source.catalog, batch_size, shuffle, seed, share, bool(even))
        self._identity = self._identify()
        self._progress = _Progress(0)

    @property
    def losses(self) -> list[Loss]:
        """The gaps that `on_error="skip"` has stepped over in the latest iteration."""
        return self._source.reader.losses if self._source.reader else []

    def set_epoch(self, epoch: int) -> None:
        """Choose the order of the next iterations. After `load_state_dict`, the state's epoch keeps its position."""
        epoch = whole_number("epoch", epoch)
        if epoch != self._progress.epoch:
            self._progress = _Progress(epoch)
        elif not self._progress.is_to_be_resumed:
            self._progress.begin(WHOLE, START)

    def state_dict(self) -> dict[str, Any]:
        """The epoch, and the position after the latest batch, as a small dict that JSON can hold."""
        progress = self._progress
        where = {"epoch": progress.epoch, "worker": list(progress.worker), "position": progress.position.to_json()}
        return copy.deepcopy(self._identity) | where

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Make the next iteration give the batches that were still to come. The files and options must be the same."""
        if isinstance(state, Mapping) and state.get("files") != self._identity["files"]:
            # Workers may have saved it from files that are newer than those which this process has seen.
            self._refresh()
        try:
            differing = [name for name, own in self._identity.items() if state[name] != own]
            progress = _Progress(whole_number("epoch", state["epoch"]), Share(*state["worker"]), is_to_be_resumed=True)
            if not differing:
                progress.position = Position.from_json(state["position"])
        except (KeyError, TypeError, ValueError) as error:
            raise ValueError(f"this is not what a loader's state_dict() returns ({error!r})") from None
        if differing:
            reasons = "; ".join(_difference(name, state[name], self._identity[name]) for name in differing)
            raise ValueError(f"this state is from another loader: {reasons}")
        self._progress = progress

    def __len__(self) -> int:
        if not self._plan.even:
            # A DataLoader asks this first of whatever is no IterableDataset.
            advice = "a PyTorch DataLoader takes a lighttfr.torch.StreamingDataset in its place"
            raise TypeError(f"a Loader knows its length only with even=True; {advice}")
        batches = self._plan.records_in_a_part / self._plan.batch_size
        return math.floor(batches) if self._drop_last else math.ceil(batches)

    def __bool__(self) -> bool:
        # Python would otherwise ask `len`, which fails without `even`.
        return True

    def __iter__(self) -> Iterator[Any]:
        # As in a Reader, parts keep to the version that they were cut from.
        if self._plan.part == WHOLE:
            self._refresh()
        return self._batches(WHOLE)

    def _refresh(self) -> None:
        """Take up files that have grown or been replaced, unless a loaded state holds them as they were."""
        reader = self._source.reader
        if reader and not self._progress.is_to_be_resumed and self._plan.catalog.is_out_of_date():
            # The schema is sampled anew too, so that a loader which is made later takes this one's states.
            self._source = _open_sized(reader)
            self._plan = replace(self._plan, catalog=self._source.catalog)
            self._identity = self._identify()
            # An iteration that is still under way counts its position in the files as they were.
            self._progress = _Progress(self._progress.epoch)

    def _batches(self, worker: Share) -> Iterator[Any]:
        """The batches of one of several processes that share this loader's part."""
        batches = self._begin(worker).batches(self._drop_last)
        # Padding alone takes less time than handing a batch to a thread.
        results = map_ahead(self._complete, batches, self._threads if self._transform else 1)
        return only_in_this_process(self._progress.follow(results, batches))

    def _examples(self, worker: Share) -> Iterator[Any]:
        """The same as single examples, which are not padded."""
        examples = results = self._begin(worker).examples()
        if self._transform:
            results = ((self._transformed(example), position) for example, position in examples)
        return only_in_this_process(self._progress.follow(results, examples))

    def _begin(self, worker: Share) -> Epoch:
        """Start an iteration: where a loaded state says, and otherwise at the beginning of the epoch."""
        before = self._progress
        start = before.position if before.is_to_be_resumed else START
        if start != START and before.worker != worker:
            raise ValueError(
                f"this state is of worker {before.worker.number} of {before.worker.total}, and cannot be resumed by "
                f"worker {worker.number} of {worker.total}; keep the DataLoader's num_workers as it was"
            )
        before.begin(worker, start)
        reader = self._source.reader
        on_loss = reader._start_pass()[1] if reader else None
        mixer = Mixer(self._plan, before.epoch, worker, self._source.limit, on_loss, self._threads)
        return Epoch(mixer, self._source.tracker, start)

    def _complete(self, batch: Batch) -> tuple[Any, Position]:
        columns = batch.columns
        if self._padding:
            columns = self._padding.apply(columns, batch.str_names)
        return self._transformed(columns), batch.position

    def _transformed(self, values: dict[str, Any]) -> Any:
        try:
            return self._transform(values) if self._transform else values
        except StopIteration as error:
            # That would pass for the end of the epoch.
            raise RuntimeError("transform raised StopIteration") from error

    def _identify(self) -> dict[str, Any]:
        """All that a state has to agree in."""
        plan, source = self._plan, self._source
        return {
            "version": _STATE_VERSION,
            "files": _digest(plan.catalog.identity()),
            "batch_size": plan.batch_size,
            "shuffle": plan.shuffle,
            "seed": plan.seed,
            "part": list(plan.part),
            "even": plan.even,
            "drop_last": self._drop_last,
            "on_error": "skip" if source.reader and source.reader._skipping else "raise",
            "max_record_size": int(source.limit),
            "schema": _digest(source.tracker.schema.fields()),
            "padding": _digest(str(self._padding)),
        }


@dataclass
class _Progress:
    """How far an epoch has come. One that `is_to_be_resumed` was loaded, and no iteration has taken it up yet.

    All iterations of the epoch share it, so a look at a first batch does not freeze the position of the training loop.
    """

    epoch: int
    worker: Share = WHOLE
    position: Position = START
    is_to_be_resumed: bool = False

    def begin(self, worker: Share, position: Position) -> None:
        self.worker, self.position, self.is_to_be_resumed = worker, position, False

    def follow(
        self, results: Generator[tuple[Any, Position], None, None], source: Generator[Any, None, None]
    ) -> Iterator[Any]:
        """The results, which count only once they are handed out, however far threads have run ahead in `source`."""
        with closing(source), closing(results):
            for result, position in results:
                self.position = position
                yield result


class _OpenedSource(NamedTuple):
    """A source with its schema sampled. `reader` keeps the losses, where there can be any."""

    catalog: Catalog
    tracker: SchemaTracker
    limit: int
    reader: Reader | None = None


def _open(source: Source | Dataset, even: bool, options: dict[str, Any]) -> _OpenedSource:
    if isinstance(source, Dataset):
        if options:
            raise TypeError(f"a Dataset brings its own options, so give {', '.join(options)} to it, not to the loader")
        return _open_counted(source)
    if isinstance(source, Reader):
        raise TypeError("give the loader the Reader's source and options, not the Reader")
    if not even:
        if "index" in options:
            raise TypeError("index is used only with even=True; without that, a loader needs none")
        return _open_sized(Reader(source, **options))
    if options.pop("on_error", "raise") != "raise":
        raise ValueError("even=True counts on every record, so on_error must be 'raise'; `lighttfr repair` mends files")
    return _open_counted(Dataset(source, **options))


def _open_counted(dataset: Dataset) -> _OpenedSource:
    records = dataset._records
    # Sampled anew, because the dataset's own schema has been widened by whatever was read from it.
    tracker = copy.deepcopy(dataset._tracker)
    tracker.sample_around_damage(partial(records.scan_first, SAMPLE_RECORDS))
    return _OpenedSource(catalog_of(dataset), tracker, records._limit)


def _open_sized(reader: Reader) -> _OpenedSource:
    largest_sizes = [0]

    def measured(block: Block) -> Block:
        largest_sizes.append(int(block.payloads.sizes.max()))
        return block

    with reader._preview() as blocks:
        reader._tracker.sample(map(measured, blocks), ignore if reader._skipping else None)
    return _OpenedSource(SizedCatalog(reader._files, max(largest_sizes)), reader._tracker, reader._limit, reader)


def _share_of(part: tuple[int, int] | None) -> Share:
    if part is None:
        return WHOLE
    if isinstance(part, tuple | list) and len(part) == 2:
        # Numbers from the environment are text, which cannot be compared with 0.
        is_text = any(isinstance(number, str) for number in part)
        if not is_text and 0 <= part[0] < part[1]:
            return Share(*(whole_number("each number of part", number) for number in part))
    raise ValueError(f"part must be (i, n) with 0 <= i < n, as integers; got {part!r}")


def _digest(value: Any) -> str:
    import hashlib

    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]


def _difference(name: str, saved: Any, own: Any) -> str:
    explanations = {
        "version": "it was saved by a version of lighttfr that shuffles differently",
        "files": "the files differ in their names, sizes or content",
        "schema": "the features or their types differ",
        "padding": "pad or pad_to differs",
    }
    return explanations.get(name, f"{name} was {saved!r}, and is {own!r}")
