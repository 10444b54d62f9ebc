"""Streaming and collating for PyTorch. For random access, give a `lighttfr.Dataset` to a DataLoader as it is.

`StreamingDataset` is a `Loader` that knows its rank and its DataLoader worker, and hands out tensors.
"""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from . import Loader, Ragged
from ._bytes import Array
from ._errors import require, warn
from ._loading.padding import Padding
from ._loading.plan import WHOLE, Share
from ._loading.position import START
from ._loading.stacking import stack

if TYPE_CHECKING:
    import torch
else:
    torch = require("torch")

__all__ = ["StreamingDataset", "collate"]

_NEVER_SET = -1
# Up to this many bytes, copying a column costs less than sending it from a worker on its own.
_LARGEST_PACKED = 1 << 18
# Which process knows the position in the epoch. `_LOADED` is one that is no worker, and has yet to resume from it.
_ANY, _WORKERS, _LOADED = range(3)


class _PaddingLoader(Loader):
    """Tensors cannot be ragged or masked, so every such column gets a fill value."""

    _default_fill = 0


class StreamingDataset(torch.utils.data.IterableDataset[Any]):
    """Streams batches or examples, each record to exactly one worker of one rank in an epoch. It needs no index.

    batch_size: gives batches of tensors, for `DataLoader(batch_size=None)`. Without it, examples as a Reader's.
    shuffle: about this many records are mixed in each worker; 0 keeps file order.
    seed: with the epoch (see `set_epoch`), decides the order. All ranks must have the same.
    rank, world_size: by default those of `torch.distributed`, if that is initialised when this is created.
    even: give every rank the same number of records, by leaving out fewer than `world_size` of them each epoch. The
        source is counted first, and `len` then works.
    pad, pad_to: as for `lighttfr.Loader`. Tensors cannot be ragged, so what has no fill value is padded with 0.
    transform: is called in the worker with each batch, while that is still NumPy arrays, or with each example.
    The other options are those of `lighttfr.Loader`.
    """

    def __init__(
        self,
        source: Any,
        *,
        batch_size: int | None = None,
        shuffle: int = 0,
        seed: int = 0,
        rank: int | None = None,
        world_size: int | None = None,
        even: bool = False,
        pad: Any = None,
        pad_to: Mapping[str, int] | None = None,
        transform: Callable[[dict[str, Any]], Any] | None = None,
        **options: Any,
    ) -> None:
        if batch_size is None and (pad is not None or pad_to or options.get("drop_last")):
            raise ValueError("pad, pad_to and drop_last need a batch_size; lighttfr.torch.collate pads examples")
        if "part" in options:
            raise ValueError("a StreamingDataset takes its part from rank and world_size")
        self._is_batched = batch_size is not None
        self._is_taken_to_be_alone = world_size is None and not _is_distributed()
        self._loader = _PaddingLoader(
            source,
            1 if batch_size is None else batch_size,
            shuffle=_int_if_float(shuffle),
            seed=seed,
            part=_rank_among_all(rank, world_size),
            even=even,
            pad=pad,
            pad_to=pad_to,
            transform=transform,
            **options,
        )
        # In shared memory, so that persistent workers see the epoch change, and no process goes by a stale position.
        self._epoch = torch.tensor(_NEVER_SET).share_memory_()  # type: ignore[no-untyped-call]
        self._position_holder = torch.tensor(_ANY).share_memory_()  # type: ignore[no-untyped-call]

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A spawned worker gets the shared memory itself. Any other copy needs its own, for its own workers."""
        self.__dict__.update(state)
        self._epoch.share_memory_()
        self._position_holder.share_memory_()

    def set_epoch(self, epoch: int) -> None:
        """Call this before each epoch, on every rank, to get another order."""
        self._loader.set_epoch(_int_if_float(epoch))
        self._epoch.fill_(self._loader._progress.epoch)
        self._note_position_holder()

    def state_dict(self) -> dict[str, Any]:
        """The state of this process's iteration. torchdata's `StatefulDataLoader` collects one from each worker."""
        if torch.utils.data.get_worker_info() is None and self._position_holder == _WORKERS:
            raise RuntimeError(
                "only the DataLoader's workers know how far they have read; "
                "use torchdata's StatefulDataLoader, and save its state_dict()"
            )
        return self._loader.state_dict()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Make the next iteration give what was still to come, in the state's epoch."""
        self._loader.load_state_dict(state)
        self._note_position_holder()
        # A StatefulDataLoader calls this only as it starts, so after the `set_epoch` that is meant for what follows.
        if self._epoch == _NEVER_SET:
            self._epoch.fill_(state["epoch"])

    def __len__(self) -> int:
        if not self._loader._plan.even:
            raise TypeError("a StreamingDataset knows its length only with even=True")
        return len(self._loader)

    def __iter__(self) -> Iterator[Any]:
        try:
            return self._start()
        except Exception as error:
            if torch.utils.data.get_worker_info() is None:
                raise
            # A persistent worker dies of an error here, but passes on one that comes in place of a batch.
            return _raising(error)

    def _start(self) -> Iterator[Any]:
        info = torch.utils.data.get_worker_info()
        if info and self._position_holder == _LOADED:
            # Persistent workers would never see that state, and others would get a new copy of it in each iteration.
            raise ValueError(
                "a state that was loaded into the dataset cannot be resumed by workers; keep num_workers at 0, "
                "or use torchdata's StatefulDataLoader, and save and load its state"
            )
        if self._is_taken_to_be_alone and _is_distributed() and torch.distributed.get_world_size() > 1:
            warn(
                "this StreamingDataset was created before torch.distributed was initialised, so every rank reads all "
                "records; create it afterwards, or pass rank and world_size"
            )
        self._position_holder.fill_(_WORKERS if info else _ANY)
        worker = Share(info.id, info.num_workers) if info else WHOLE
        if not self._loader._progress.is_to_be_resumed:
            self._loader.set_epoch(max(0, int(self._epoch)))
        self._loader._refresh()
        if self._is_batched:
            return map(partial(_to_tensors, is_to_be_sent=info is not None), self._loader._batches(worker))
        return self._loader._examples(worker)

    def _note_position_holder(self) -> None:
        if torch.utils.data.get_worker_info():
            self._position_holder.fill_(_WORKERS)
        else:
            self._position_holder.fill_(_ANY if self._loader._progress.position == START else _LOADED)


def collate(examples: Sequence[Mapping[str, Any]], *, pad: Any = 0) -> dict[str, Any]:
    """A `collate_fn` that keeps every feature that any example has.

    Features that vary in length, or that some examples lack, are padded as by `lighttfr.Loader`, and get a
    "<name>:mask". Text becomes lists, and times become int64 counts of their unit.
    """
    if isinstance(examples, Mapping):
        raise TypeError("collate takes a list of examples; with batch_size=None, give the DataLoader no collate_fn")
    if not all(isinstance(example, Mapping) for example in examples):
        raise TypeError("collate takes examples that are dicts; make a pair such as (x, y) from the batch instead")
    columns = Padding(pad, None, _PaddingLoader._default_fill).apply(*stack(examples))
    batch: dict[str, Any] = _to_tensors(columns, is_to_be_sent=torch.utils.data.get_worker_info() is not None)
    return batch


def _raising(error: Exception) -> Iterator[Any]:
    yield from ()
    raise error


def _int_if_float(number: Any) -> Any:
    """Programs write a buffer's size as 1e4 or as infinity, and trainers count epochs in floats."""
    return int(min(number, sys.maxsize)) if isinstance(number, float | np.floating) else number


def _is_distributed() -> bool:
    return torch.distributed.is_available() and torch.distributed.is_initialized()


def _rank_among_all(rank: int | None, world_size: int | None) -> tuple[int, int]:
    distributed = _is_distributed()
    if isinstance(rank, str) or isinstance(world_size, str):
        raise TypeError(f"rank and world_size are integers; got {rank!r} and {world_size!r}")
    if rank is None and not distributed and (world_size or 1) > 1:
        warn(f"torch.distributed is not initialised, so every process reads part 0 of {world_size}; pass rank too")
    if rank is None:
        rank = torch.distributed.get_rank() if distributed else 0
    if world_size is None:
        world_size = torch.distributed.get_world_size() if distributed else 1
    if not 0 <= rank < world_size:
        raise ValueError(f"rank must be from 0 to world_size - 1; got {rank} of {world_size}")
    return rank, world_size


def _to_tensors(value: Any, is_to_be_sent: bool = False) -> Any:
    """A batch, or whatever a transform made of it, with tensors for its arrays of numbers and lists for the others."""
    if isinstance(value, np.ndarray):
        if value.dtype.kind not in "OSU":
            return _tensor(value)
        items = value.tolist()
        are_arrays = value.ndim == 1 and not all(isinstance(item, str | bytes) for item in items)
        return list(map(_to_tensors, items)) if are_arrays else items
    if isinstance(value, Ragged):
        return list(map(_to_tensors, value))
    if type(value) is dict:
        packed = _packed(value) if is_to_be_sent else {}
        return {name: packed[name] if name in packed else _to_tensors(item) for name, item in value.items()}
    if type(value) in (tuple, list):
        return type(value)(_to_tensors(item, is_to_be_sent) for item in value)
    return value


def _packed(columns: dict[str, Any]) -> dict[str, "torch.Tensor"]:
    """The small columns as views of one tensor for each dtype. A worker sends each storage as a file of its own."""
    by_dtype: dict[np.dtype[Any], dict[str, Array]] = defaultdict(dict)
    for name, column in columns.items():
        if type(column) is np.ndarray and column.dtype.kind in "biuf" and column.nbytes <= _LARGEST_PACKED:
            by_dtype[column.dtype][name] = column
    tensors: dict[str, torch.Tensor] = {}
    for arrays in by_dtype.values():
        joined = _tensor(np.concatenate(list(arrays.values()), axis=None))
        pieces = torch.split(joined, [array.size for array in arrays.values()])
        tensors |= {name: piece.view(arrays[name].shape) for name, piece in zip(arrays, pieces, strict=True)}
    return tensors


def _tensor(array: Array) -> "torch.Tensor":
    # PyTorch takes neither negative strides nor read-only memory.
    array = np.require(array, requirements=["C", "W"])
    if array.dtype.kind in "mM":
        return torch.from_numpy(array.view(np.int64))
    if array.dtype.kind == "V" and array.dtype.name == "bfloat16":
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)
