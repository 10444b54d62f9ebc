"""How many bytes a scan reads at a time. That decides where blocks end, and never what a reader gives."""

from collections.abc import Callable

from .._bytes import Array, common
from .window import BLOCK_SIZE

# Work on a block costs a fixed time for each feature, so large records get larger blocks.
_FEWEST_RECORDS = 512
_LARGEST_BLOCK = 4 * BLOCK_SIZE
_LARGEST_ALIGNED_BLOCK = 2 * _LARGEST_BLOCK
# Records of varying size are read with this share to spare, so that the last batch of a block is most likely whole.
_MARGIN = 1 / 16
# For records from this size, reading and checking take about as long as decoding, and so pay for a thread.
LARGE_RECORD = 1 << 12


class Pace:
    """Sizes blocks by the latest records, so that they end with a batch, which then need not be pieced together.

    A batch runs on from one file into the next, so the files of a pass share one pace.
    """

    def __init__(self, batch_size: int = 1) -> None:
        # The mean size of the latest frames, which is 0 at first.
        self.frame_size = 0
        self._batch_size = batch_size
        self._records = 0
        self._sizes_vary = False

    def expect(self, frame_size: int) -> None:
        """Go by one frame that is still to be read, if none has been, so that the first batch is in one block too."""
        if self._batch_size > 1 and not self.frame_size:
            self.frame_size = frame_size

    def count(self, frame_sizes: Array) -> None:
        """Take note of the frames of a block."""
        self._records += len(frame_sizes)
        self.frame_size = int(frame_sizes.sum()) // len(frame_sizes)
        self._sizes_vary = self._batch_size > 1 and not common(frame_sizes)

    def block_size(self) -> int:
        """How many bytes to read next, if the records stay as large as they were."""
        if not (frame_size := self.frame_size):
            return BLOCK_SIZE
        records = max(BLOCK_SIZE // frame_size, _FEWEST_RECORDS)
        records = max(1, min(records, _LARGEST_BLOCK // frame_size))
        to_end_of_batch = records + -(self._records + records) % self._batch_size
        if to_end_of_batch * frame_size <= _LARGEST_ALIGNED_BLOCK:
            records = to_end_of_batch
        if self._sizes_vary:
            records += int(records * _MARGIN)
        return min(records * frame_size, _LARGEST_ALIGNED_BLOCK)

    def surplus(self, records: int) -> int:
        """How many of the next records to put off so that their block ends with a batch. 0 unless those are few."""
        past_a_batch = (self._records + records) % self._batch_size
        return past_a_batch if past_a_batch <= records * 2 * _MARGIN else 0

    def is_worth_reading_ahead(self) -> bool:
        """In a plain local file."""
        return self.frame_size >= LARGE_RECORD


class CachePace(Pace):
    """Small blocks on one thread, which stay in the CPU's cache. For a short pass, or one that does not decode."""

    def block_size(self) -> int:
        return BLOCK_SIZE

    def is_worth_reading_ahead(self) -> bool:
        return False


NewPace = Callable[[], Pace]
