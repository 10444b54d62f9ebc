"""`tf.train`: the messages. An array of any rank may be given to a list, and is flattened in C order."""

from typing import TYPE_CHECKING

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

if TYPE_CHECKING:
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
else:
    BytesList = _messages.stand_in("BytesList")
    Example = _messages.stand_in("Example")
    Feature = _messages.stand_in("Feature")
    FeatureList = _messages.stand_in("FeatureList")
    FeatureLists = _messages.stand_in("FeatureLists")
    Features = _messages.stand_in("Features")
    FloatList = _messages.stand_in("FloatList")
    Int64List = _messages.stand_in("Int64List")
    SequenceExample = _messages.stand_in("SequenceExample")

_messages.amend_if_arrays_are_lost()
