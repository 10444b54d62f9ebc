"""Who reads what in one epoch. Every part and worker works the plan out alone, and all arrive at the same.

A *lane* is a list of stretches that are read one after another. Without shuffling there is one, the whole source. With
it there are 16 or more, each a different region of the source. Every part gets a share of every lane, and every worker
a share of that, so each of them sees all regions however the source is sorted.
"""

import math
from bisect import bisect_right
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from .._records.background import map_concurrently
from .._records.files import are_concurrent
from .._records.parts import place_cuts
from .catalog import Catalog, Stretch

Lane = list[Stretch]

PLACES = 16


class Share(NamedTuple):
    """The share with this `number`, out of `total`."""

    number: int
    total: int


WHOLE = Share(0, 1)


@dataclass(frozen=True)
class Plan:
    """The options that decide the order. With `even`, the catalog must be a counted one."""

    catalog: Catalog
    batch_size: int
    shuffle: int
    seed: int
    part: Share
    even: bool

    @property
    def records_in_a_part(self) -> int:
        """With `even`."""
        return sum(self.catalog.lengths) // self.part.total

    def random(self, *keys: int) -> "np.random.Generator":
        """Random numbers that depend on the seed and these keys alone."""
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=keys))

    def lanes(self, epoch: int, worker: Share) -> list[Lane]:
        """What one worker of this part reads."""
        whole = [Stretch(entry, 0, length) for entry, length in enumerate(self.catalog.lengths) if length]
        if not whole:
            return []
        if not self.shuffle:
            # With `even`, each epoch starts with the records that the one before left out.
            origin = epoch * self.records_in_a_part * self.part.total % _length(whole) if self.even else 0
            return self._own_share([_rotate(whole, origin)], worker, None)

        random = self.random(epoch)
        lanes = [[lane[number] for number in random.permutation(len(lane))] for lane in self._regions(whole)]
        lanes = self._own_share(lanes, worker, random)
        starts = list(zip(lanes, random.random(len(lanes)).tolist(), strict=True))
        return map_concurrently(lambda start: self._start_at(*start), starts, are_concurrent(self.catalog.files))

    def _regions(self, whole: Lane) -> list[Lane]:
        """Groups of neighbouring files, with the large groups cut further."""
        count = min(PLACES, len(whole))
        groups = [whole[start:stop] for start, stop in pairwise(len(whole) * n // count for n in range(count + 1))]
        total = _length(whole)
        regions = []
        for group in groups:
            fair_places = PLACES * _length(group) / total
            places = max(1, round(fair_places)) if count == PLACES else math.ceil(fair_places)
            cuts = [self._nearest_cut(group, _length(group) * n // places) for n in range(1, places)]
            regions += [_between(group, begin, end) for begin, end in pairwise([0, *cuts, _length(group)])]
        return list(filter(None, regions))

    def _start_at(self, lane: Lane, fraction: float) -> Lane:
        """The lane, starting this far into it and wrapping around, so that other records meet in each epoch."""
        return _rotate(lane, self._nearest_cut(lane, int(fraction * _length(lane))))

    def _nearest_cut(self, lane: Lane, position: int) -> int:
        """This position, or the nearer end of its stretch if both sides of a cut would have to read all of that."""
        edges = _edges(lane)
        number = bisect_right(edges, position) - 1
        if position == edges[number] or self.catalog.can_cut(lane[number].entry):
            return position
        return min(edges[number : number + 2], key=lambda edge: abs(edge - position))

    def _own_share(self, lanes: list[Lane], worker: Share, random: "np.random.Generator | None") -> list[Lane]:
        if not self.even:
            return _deal_similar(_deal_similar(lanes, self.part, random), worker, random)
        records = self.records_in_a_part
        left_out = sum(self.catalog.lengths) % self.part.total
        lanes = _deal_exactly(lanes, [records] * self.part.total + [left_out], self.part.number, random)
        return _deal_exactly(lanes, _in_whole_batches(records, self.batch_size, worker.total), worker.number, random)


def _in_whole_batches(records: int, batch_size: int, workers: int) -> list[int]:
    """How many records each worker gets. Only the one with the last batch gets a short one."""
    batches, workers_with_one_more = divmod(math.ceil(records / batch_size), workers)
    counts = [(batches + (worker < workers_with_one_more)) * batch_size for worker in range(workers)]
    counts[workers_with_one_more - 1] -= -records % batch_size
    return counts


def _deal_similar(lanes: list[Lane], share: Share, random: "np.random.Generator | None") -> list[Lane]:
    """One of several shares of each lane, which are of similar length."""
    dealt = []
    for lane in lanes:
        edges = _edges(lane)
        cuts = [*map(int, place_cuts(np.array(edges, np.float64), share.total)[:-1]), edges[-1]]
        turn = _turns(share.total, random).index(share.number)
        dealt.append(_between(lane, cuts[turn], cuts[turn + 1]))
    return list(filter(None, dealt))


def _deal_exactly(lanes: list[Lane], counts: list[int], own: int, random: "np.random.Generator | None") -> list[Lane]:
    """A share of each lane, which together have `counts[own]` records. All `counts` add up to all the lanes."""
    missing, dealt = list(counts), []
    for lane in lanes:
        # Each gets in proportion to what it still lacks, so the last lane settles all that rounding has left.
        takers, length, all_missing = _turns(len(counts), random), _length(lane), sum(missing)
        cuts = [0, *(sum_so_far * length // all_missing for sum_so_far in accumulate(missing[n] for n in takers))]
        for taker, (begin, end) in zip(takers, pairwise(cuts), strict=True):
            missing[taker] -= end - begin
            if taker == own:
                dealt.append(_between(lane, begin, end))
    return list(filter(None, dealt))


def _turns(count: int, random: "np.random.Generator | None") -> list[int]:
    """The order in which a lane is dealt out."""
    order: list[int] = random.permutation(count).tolist() if random else list(range(count))
    return order


def _length(lane: Lane) -> int:
    return sum(stretch.length for stretch in lane)


def _edges(lane: Lane) -> list[int]:
    return [0, *accumulate(stretch.length for stretch in lane)]


def _between(lane: Lane, begin: int, end: int) -> Lane:
    """What lies between two positions of a lane."""
    stretches = []
    for stretch, edge in zip(lane, _edges(lane), strict=False):
        first, stop = max(begin - edge, 0), min(end - edge, stretch.length)
        if first < stop:
            stretches.append(Stretch(stretch.entry, stretch.begin + first, stretch.begin + stop))
    return stretches


def _rotate(lane: Lane, origin: int) -> Lane:
    return _between(lane, origin, _length(lane)) + _between(lane, 0, origin)
