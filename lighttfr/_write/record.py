"""One example as a payload. All that follows from its names, dtypes and shapes is worked out once, as a layout."""

from bisect import bisect_left
from collections.abc import Callable, Mapping
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from .._errors import SchemaError, TFRecordError, locate
from .._records.framing import check_size
from .._schema.companions import STEPS
from .._schema.values import Value, as_value
from .._wire.entries import FIELD_1, FIELD_2, prefix
from . import lists as store
from .packers import IN_LISTS, Entries, OutOfTheOrdinaryError, Pack, Packer, make_packer
from .plan import WritePlanner

# Types that say all there is to say about a value's dtype and shape.
_SCALARS = {type(None), bool, int, float, complex, bytes, str, *(np.dtype(code).type for code in "?bBhHiIlLqQefdFD")}
_ARRAY = np.ndarray
_MOST_LAYOUTS = 2048
_MOST_PACKERS = 1 << 14


class _Layout(NamedTuple):
    """The entries are `constants` and then what each of `packs` gives. The getters pick them in wire order."""

    constants: list[bytes]
    packs: list[Pack]
    context: Callable[[list[bytes]], Entries]
    lists: Callable[[list[bytes]], Entries] | None


class RecordEncoder:
    """Only what has been written is cached, so a cached packer needs none of the chooser's checks again."""

    def __init__(self, chooser: WritePlanner, limit: int) -> None:
        self._chooser = chooser
        self._limit = limit
        self._layouts: dict[Any, _Layout] = {}
        self._packers: dict[Any, Packer] = {}

    def forget(self) -> None:
        """To be called when the chooser lets go of kinds, since packers rest on them."""
        self._layouts.clear()
        self._packers.clear()

    def encode(self, example: Mapping[str, Any]) -> bytes:
        if type(example) is not dict or self._chooser.has_named_dimensions:
            example = self._chooser.add_dimensions(_as_mapping(example))
        names, values = tuple(example), list(example.values())
        types = tuple([(v.dtype, v.shape) if type(v) is _ARRAY else type(v) for v in values])
        try:
            layout = self._layouts.get((names, types)) or self._combine_known(names, types, values)
            return self._fill(layout, names, values) if layout else self._encode_new(names, values, False)
        except OutOfTheOrdinaryError:
            return self._encode_new(names, values, True)

    def _combine_known(self, names: tuple[str, ...], types: tuple[Any, ...], values: list[Any]) -> _Layout | None:
        """A layout for features that have each been seen before, though not in this combination."""
        packers: list[Any] = list(map(self._packers.get, zip(names, types, strict=True)))
        return self._remember(names, types, self._checked_layout(names, values, packers)) if all(packers) else None

    def _checked_layout(self, names: tuple[str, ...], values: list[Any], packers: list[Packer]) -> _Layout:
        self._chooser.check_required(name for name, value in zip(names, values, strict=True) if value is not None)
        return _arrange(packers)

    def _remember(self, names: tuple[str, ...], types: tuple[Any, ...], layout: _Layout) -> _Layout:
        if len(self._layouts) >= _MOST_LAYOUTS:
            self._layouts.clear()
        self._layouts[names, types] = layout
        return layout

    def _encode_new(self, names: tuple[str, ...], given: list[Any], convert_all: bool) -> bytes:
        values = [
            value
            if not convert_all and (type(value) in _SCALARS or _is_plain_array(value))
            else self._as_value(name, value)
            for name, value in zip(names, given, strict=True)
        ]
        types = tuple(map(self._type_of, names, values))
        if layout := self._layouts.get((names, types)):
            return self._fill(layout, names, values)
        example = dict(zip(names, values, strict=True))
        packers = [
            self._packers.get(key) or self._new_packer(key[0], example) for key in zip(names, types, strict=True)
        ]
        layout = self._checked_layout(names, values, packers)
        payload = self._fill(layout, names, values)
        # Kinds are held before anything is cached, since an interrupt may come between the two.
        self._chooser.hold(zip(names, (packer.form for packer in packers), strict=True))
        self._remember(names, types, layout)
        if len(self._packers) >= _MOST_PACKERS:
            self._packers.clear()
        # Where `x:steps` goes depends on the rest of the example.
        self._packers.update(
            {(n, t): p for n, t, p in zip(names, types, packers, strict=True) if not str(n).endswith(STEPS)}
        )
        return payload

    def _as_value(self, name: str, given: Any) -> Any:
        try:
            value = as_value(given, self._chooser.is_sequence(name))
            value = value and self._chooser.shape_empty(name, value)
        except TFRecordError as error:
            raise locate(error, feature=name) from None
        return value.data if value and value.dtype and not value.sequence and _is_plain_array(value.data) else value

    def _type_of(self, name: str, value: Any) -> Any:
        """All about a value that its packer depends on."""
        if type(value) is Value:
            sequence = value.sequence or self._chooser.is_sequence(name)
            return value.dtype, value.data.shape, sequence, store.could_pass_for_tensor(value.data, sequence)
        return (value.dtype, value.shape) if type(value) is np.ndarray else type(value)

    def _new_packer(self, name: str, example: dict[str, Any]) -> Packer:
        # `x:steps` is the feature list `x`, if the context has an `x`.
        base = str(name).removesuffix(STEPS)
        other = example.get(base)
        in_context = other is not None and not getattr(other, "sequence", False) and not self._chooser.is_sequence(base)
        try:
            return make_packer(self._chooser, name, base if in_context else name, example[name], self._limit)
        except TFRecordError as error:
            raise locate(error, feature=name) from None

    def _fill(self, layout: _Layout, names: tuple[str, ...], values: list[Any]) -> bytes:
        constants, packs, context, lists = layout
        entries = constants.copy()
        try:
            for position, pack in enumerate(packs):
                entries += pack(values[position])
        except TFRecordError as error:
            raise locate(error, feature=names[position]) from None
        ordered = context(entries)
        payload = b"".join((prefix(FIELD_1, sum(map(len, ordered))), *ordered))
        if lists:
            body = b"".join(lists(entries))
            payload += prefix(FIELD_2, len(body)) + body
        if len(payload) > self._limit:
            check_size(len(payload), self._limit)
        return payload


def _is_plain_array(value: Any) -> bool:
    return type(value) is np.ndarray and value.dtype.kind not in "OSUT"


def _as_mapping(example: Any) -> Mapping[str, Any]:
    if isinstance(example, np.void) and example.dtype.names:
        return {name: example[name] for name in example.dtype.names}
    if hasattr(example, "items"):
        return dict(example.items())
    advice = "RecordWriter takes serialized records" if isinstance(example, bytes) else "name it, as in {'x': value}"
    raise SchemaError(f"an example is a mapping of names to values, not {type(example).__name__}; {advice}")


def _arrange(packers: list[Packer]) -> _Layout:
    # Entry 0 is empty. Picking it twice makes a getter return a tuple, however few entries there are.
    constants = [b"", *[entry for packer in packers for entry in packer.constants]]
    keys = [b"", *[key for packer in packers for key in packer.constant_keys]]
    keys += [key for packer in packers for key in packer.keys]
    order = sorted(range(len(keys)), key=keys.__getitem__)
    split = bisect_left(order, IN_LISTS, key=keys.__getitem__)
    lists = itemgetter(0, *order[split:]) if order[split:] else None
    return _Layout(constants, [packer.pack for packer in packers], itemgetter(0, *order[:split]), lists)
