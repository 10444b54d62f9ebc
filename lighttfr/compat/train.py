"""`tf.train`: the messages. An array of any rank may be given to a list, and is flattened in C order."""

from ..example_pb2 import (
    BytesList,
    Example,
    Feature,
    FeatureList,
    FeatureLists,
    Features,
    FloatList,
    Int64List,
    SequenceExample,
)
from . import _messages, _scope

__all__ = [
    "BytesList",
    "Example",
    "Feature",
    "FeatureList",
    "FeatureLists",
    "Features",
    "FloatList",
    "Int64List",
    "SequenceExample",
]
__getattr__ = _scope.refuser("tf.train")

_messages.amend_messages()
