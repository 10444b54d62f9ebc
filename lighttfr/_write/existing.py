"""What a writer must know of the records that it continues."""

import numpy as np

from .._errors import DecodeError, locate
from .._records.scan import Block
from .._schema.companions import FLOAT64, STEPS
from .._wire import reference
from .._wire.decode import decode_block
from .._wire.lists import kind_of
from .plan import CommittedKind


def learn_kinds(block: Block, held: dict[str, CommittedKind]) -> None:
    """Note the kind of each feature in records that a writer is to continue."""
    decoded = decode_block(block.payloads)
    for name, lists in decoded.lists.items():
        held.setdefault(name, CommittedKind(kind_of(lists.values), name + FLOAT64 in decoded.lists, False))
    rows = np.arange(len(block)) if decoded.mixed else decoded.unusual
    for row, payload in zip(rows.tolist(), block.payloads.select(rows).views(), strict=True):
        try:
            features, feature_lists = reference.parse(payload)
        except DecodeError as error:
            raise locate(error, **block.place(row)) from None
        found = [(name, stored, False) for name, stored in features.items()]
        for name, steps in feature_lists.items():
            found += [(name + STEPS if name in features else name, step, True) for step in steps]
        for name, stored, sequence in found:
            if stored is not None and name not in held:
                held[name] = CommittedKind(kind_of(stored), name + FLOAT64 in features, sequence)
