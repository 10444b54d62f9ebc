"""One example as a payload. All that follows from its names, dtypes and shapes is worked out once, as a layout."""

from collections.abc import Callable, Mapping
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from .._arrays import store
from .._arrays.companions import STEPS
from .._arrays.forms import Chooser
from .._arrays.values import Value, as_value
from .._errors import SchemaError, TFRecordError, locate
from .._records.framing import check_size
from .._wire.entries import FIELD_1, FIELD_2, prefix
from .packers import OutOfTheOrdinaryError, Pack, Packer, Pieces, make_packer

# Types that say all there is to say about a value's dtype and shape.
_SCALARS = {type(None), bool, int, float, complex, bytes, str, *(np.dtype(code).type for code in "?bBhHiIlLqQefdFD")}
_MOST_LAYOUTS = 2048
_MOST_PACKERS = 1 << 14


class _Layout(NamedTuple):
    """The pieces are `constants` and then what each of `packs` gives. The getters pick them in wire order."""

    constants: list[bytes]
    packs: list[Pack]
    context: Callable[[list[bytes]], Pieces]
    lists: Callable[[list[bytes]], Pieces] | None


class RecordEncoder:
    def __init__(self, chooser: Chooser, limit: int) -> None:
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
        types = tuple([(v.dtype, v.shape) if type(v) is np.ndarray else type(v) for v in values])
        try:
            layout = self._layouts.get((names, types))
            return self._fill(layout, names, values) if layout else self._encode_new(names, values, False)
        except OutOfTheOrdinaryError:
            return self._encode_new(names, values, True)

    def _encode_new(self, names: tuple[str, ...], given: list[Any], convert_all: bool) -> bytes:
        values, types = [], []
        for name, value in zip(names, given, strict=True):
            if convert_all or not (type(value) in _SCALARS or _is_plain_array(value)):
                value = self._as_value(name, value)
            values.append(value)
            types.append(self._type_of(name, value))
        key = (names, tuple(types))
        if layout := self._layouts.get(key):
            return self._fill(layout, names, values)

        packers = dict(map(self._packer, names, values, types, self._list_names(names, values)))
        self._chooser.check_required(name for name, value in zip(names, values, strict=True) if value is not None)
        layout = _arrange(list(packers.values()))
        payload = self._fill(layout, names, values)
        # Only now is it certain that the example is not refused.
        self._chooser.hold(zip(names, (packer.form for packer in packers.values()), strict=True))
        if len(self._layouts) >= _MOST_LAYOUTS or len(self._packers) >= _MOST_PACKERS:
            self._layouts.clear()
            self._packers = self._packers if len(self._packers) < _MOST_PACKERS else {}
        self._layouts[key] = layout
        self._packers.update(packers)
        return payload

    def _as_value(self, name: str, given: Any) -> Any:
        try:
            value = as_value(given, self._chooser.is_sequence(name))
        except TFRecordError as error:
            raise locate(error, feature=name) from None
        return value.data if value and value.dtype and not value.sequence and _is_plain_array(value.data) else value

    def _type_of(self, name: str, value: Any) -> Any:
        """All about a value that its packer depends on."""
        if type(value) is Value:
            sequence = value.sequence or self._chooser.is_sequence(name)
            return value.dtype, value.data.shape, sequence, store.could_pass_for_tensor(value.data, sequence)
        return (value.dtype, value.shape) if type(value) is np.ndarray else type(value)

    def _list_names(self, names: tuple[str, ...], values: list[Any]) -> list[str]:
        """`x:steps` is the feature list `x`, if the context has an `x`."""
        if not any(isinstance(name, str) and name.endswith(STEPS) for name in names):
            return list(names)
        context = {
            name + STEPS: name
            for name, value in zip(names, values, strict=True)
            if isinstance(name, str) and value is not None and not getattr(value, "sequence", False)
            if not self._chooser.is_sequence(name)
        }
        return [context.get(name, name) for name in names]

    def _packer(self, name: str, value: Any, kind: Any, list_name: str) -> tuple[Any, Packer]:
        key = (name, kind, list_name)
        try:
            return key, self._packers.get(key) or make_packer(self._chooser, name, list_name, value, self._limit)
        except TFRecordError as error:
            raise locate(error, feature=name) from None

    def _fill(self, layout: _Layout, names: tuple[str, ...], values: list[Any]) -> bytes:
        constants, packs, context, lists = layout
        pieces = constants.copy()
        try:
            for position, pack in enumerate(packs):
                pieces += pack(values[position])
        except TFRecordError as error:
            raise locate(error, feature=names[position]) from None
        ordered = context(pieces)
        size = sum(map(len, ordered))
        head = prefix(FIELD_1, size)
        if lists:
            steps = lists(pieces)
            ordered += (prefix(FIELD_2, sum(map(len, steps))), *steps)
            size = sum(map(len, ordered))
        if size + len(head) > self._limit:
            check_size(size + len(head), self._limit)
        return b"".join((head, *ordered))


def _is_plain_array(value: Any) -> bool:
    return type(value) is np.ndarray and value.dtype.kind not in "OSUT"


def _as_mapping(example: Any) -> Mapping[str, Any]:
    if isinstance(example, np.void) and example.dtype.names:
        return {name: example[name] for name in example.dtype.names}
    if hasattr(example, "items"):
        return dict(example.items())
    advice = "RecordWriter takes serialized records" if isinstance(example, bytes) else "name it, as in {'x': value}"
    raise SchemaError(f"an example maps names to values, and is no {type(example).__name__}; {advice}")


def _arrange(packers: list[Packer]) -> _Layout:
    # Piece 0 is empty. Picking it twice makes a getter return a tuple, however few entries there are.
    constants = [b""]
    context: dict[bytes, tuple[int, ...]] = {}
    lists: dict[bytes, tuple[int, ...]] = {}
    for packer in packers:
        for key, entry in packer.constants.items():
            context[key] = (len(constants),)
            constants.append(entry)
    position = len(constants)
    for packer in packers:
        for key in packer.keys:
            context[key], position = (position, position + 1), position + 2
        if packer.list_key is not None:
            lists[packer.list_key], position = (position, position + 1), position + 2

    def getter(places: dict[bytes, tuple[int, ...]]) -> Any:
        picks = [place for key in sorted(places) for place in places[key]]
        return itemgetter(*(picks if len(picks) > 1 else [0, 0, *picks]))

    return _Layout(constants, [packer.pack for packer in packers], getter(context), getter(lists) if lists else None)
