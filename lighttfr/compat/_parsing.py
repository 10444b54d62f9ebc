"""The parse functions. They see the stored lists as TensorFlow does, so a companion is a feature like any other."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from google.protobuf.message import DecodeError
from numpy.typing import NDArray

from .._wire.reference import message_of_bits
from ._elements import row_of, stack_leaves, stack_padded
from ._ragged_feature import RaggedFeature, parse_ragged
from ._specs import parse_features, parse_steps
from ._tensors import Tensor, array_of, constant
from .errors import InvalidArgumentError, UnimplementedError


def parse_example(
    serialized: Any, features: Mapping[str, Any], example_names: Any = None, name: str | None = None
) -> dict[str, Any]:
    """A batch of serialized Examples as a dict of tensors, whose first axis is the batch."""
    if not features:
        raise ValueError("`features` is empty; name at least one feature")
    payloads = _one_or_many(serialized)
    batch = _parse_batch([_message("Example", payload).features.feature for payload in payloads.flat], features)
    return batch if payloads.ndim else dict(row_of(batch, 0))


def parse_single_example(
    serialized: Any, features: Mapping[str, Any], example_names: Any = None, name: str | None = None
) -> dict[str, Any]:
    """One serialized Example as a dict of tensors."""
    return parse_example(_one_string(serialized), features)


def parse_single_sequence_example(
    serialized: Any,
    context_features: Mapping[str, Any] | None = None,
    sequence_features: Mapping[str, Any] | None = None,
    example_name: Any = None,
    name: str | None = None,
) -> tuple[dict[str, Any], dict[str, Any]]:
    """One serialized SequenceExample as two dicts of tensors: its context, and its feature lists."""
    context, lists, _ = parse_sequence_example(_one_string(serialized), context_features, sequence_features)
    return context, lists


def parse_sequence_example(
    serialized: Any,
    context_features: Mapping[str, Any] | None = None,
    sequence_features: Mapping[str, Any] | None = None,
    example_names: Any = None,
    name: str | None = None,
) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
    """A batch of serialized SequenceExamples as three dicts: contexts, feature lists, and numbers of steps.

    The last is for the dense feature lists, which are padded to the longest.
    """
    if not (context_features or sequence_features):
        raise ValueError("`context_features` and `sequence_features` are both empty; name at least one feature")
    payloads = _one_or_many(serialized)
    messages = [_message("SequenceExample", payload) for payload in payloads.flat]
    if not messages:
        raise UnimplementedError("a batch of SequenceExamples needs at least one record here")
    context = _parse_batch([message.context.feature for message in messages], context_features or {}, in_context=True)
    lists: dict[str, Any] = {}
    lengths: dict[str, Any] = {}
    for key, spec in sorted((sequence_features or {}).items()):
        with _naming(key):
            rows = [_parse_feature_list(message.feature_lists.feature_list, key, spec) for message in messages]
        if not payloads.ndim:
            lists[key] = rows[0]
        else:
            lists[key] = stack_padded(None, None, *rows) if isinstance(rows[0], Tensor) else stack_leaves(*rows)
        if isinstance(rows[0], Tensor):
            lengths[key] = constant([len(row) for row in rows], "int64", payloads.shape)
    return context if payloads.ndim else row_of(context, 0), lists, lengths


def _parse_feature_list(stored_lists: Any, key: str, spec: Any) -> Any:
    def steps_of(key: str) -> list[Any]:
        return list(stored_lists[key].feature) if key in stored_lists else []

    if isinstance(spec, RaggedFeature):
        return parse_ragged(spec, key, steps_of)
    return parse_steps(spec, steps_of(key) if key in stored_lists else None)


def _one_or_many(serialized: Any) -> NDArray[Any]:
    payloads = array_of(serialized, "string")
    if payloads.ndim > 1:
        raise InvalidArgumentError(f"expected one string or a vector of them; got the shape {payloads.shape}")
    return payloads


def _one_string(serialized: Any) -> Tensor:
    payload = array_of(serialized, "string")
    if payload.ndim:
        raise ValueError(f"expected one string, not a batch of shape {payload.shape}; parse_example takes a batch")
    return Tensor(payload)


def _message(kind: str, payload: bytes) -> Any:
    try:
        return message_of_bits(kind).FromString(payload)
    except DecodeError as error:
        raise InvalidArgumentError(f"could not parse the record as {kind}: {error}") from None


def _parse_batch(examples: list[Any], specs: Mapping[str, Any], in_context: bool = False) -> dict[str, Any]:
    def features_named(key: str) -> list[Any]:
        return [example.get(key) for example in examples]

    batch: dict[str, Any] = {}
    for key, spec in sorted(specs.items()):
        with _naming(key):
            if isinstance(spec, RaggedFeature):
                batch[key] = parse_ragged(spec, key, features_named)
            else:
                batch[key] = parse_features(spec, features_named(key), in_context)
    return batch


@contextmanager
def _naming(feature: str) -> Iterator[None]:
    try:
        yield
    except InvalidArgumentError as error:
        error.feature = feature
        raise
    except ValueError as error:
        raise ValueError(f"feature {feature!r}: {error}") from None
