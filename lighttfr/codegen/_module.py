"""The text of a generated module: its specs, `parse`, and the helpers that `parse` calls."""

from collections.abc import Iterator, Mapping

from .. import Field, SchemaError
from .._errors import list_names, warn
from ._feature import Feature, FeatureList, Request
from ._helpers import HELPERS
from ._source import is_time, literal, wrap

_ENTRY_WIDTH = 112
_HEAD = '''"""Use as tf.data.TFRecordDataset(paths).map(parse); name the compression_type if there is one."""

import tensorflow as tf'''


def tf_parser(schema: Mapping[str, Field]) -> str:
    """The source of a module that imports only TensorFlow and defines `parse(serialized)` for one record.

    schema: as `Reader(source).schema` gives it. `parse` returns a dict with each feature in its dtype and shape.
    """
    if not isinstance(schema, Mapping) or not all(isinstance(field, Field) for field in schema.values()):
        raise SchemaError("a schema maps names to Fields, as Reader(source).schema does")
    request = Request(schema)
    # A split of a TFDS folder names these. No record has them as their Fields say, so they would parse as empty.
    assembled = schema.keys() & getattr(schema, "_assembled", ())
    if assembled:
        advice = "`lighttfr schema FOLDER --tf` parses the stored lists"
        warn(f"the parser leaves out {list_names(assembled)}, which TFDS stores in parts or compressed; {advice}")
    fields = {name: field for name, field in schema.items() if name not in assembled}
    entries = [f"        {line}" for name, field in fields.items() for line in _entries(name, field, request)]
    parse = "\n".join(["def parse(serialized):", *_parse_call(request), "    return {", *entries, "    }"])
    specs = {"FEATURES": request.features, "FEATURE_LISTS": request.feature_lists}
    head = "\n\n".join([_HEAD, *(_table(title, table) for title, table in specs.items() if table)])
    helpers = [source.strip() for name, source in HELPERS.items() if f"{name}(" in parse]
    return "\n\n\n".join([head, parse, *helpers]) + "\n"


def _entries(name: str, field: Field, request: Request) -> Iterator[str]:
    if field.dtype is None:
        yield f"# {literal(name)} is left out: it has no one dtype in all records."
        return
    value, is_present = (FeatureList if field.sequence else Feature)(name, field, request).restore()
    if is_time(field):
        yield f"# The ticks of a {field.dtype}."
    yield from wrap(f"{literal(name)}: ", value, ",", _ENTRY_WIDTH)
    if is_present:
        flag = name + ":present"
        while flag in request.schema:
            flag += "_"
        yield f"{literal(flag)}: {is_present},"


def _parse_call(request: Request) -> list[str]:
    if request.feature_lists:
        context = "FEATURES" if request.features else "None"
        return [f"    stored, lists = tf.io.parse_single_sequence_example(serialized, {context}, FEATURE_LISTS)"]
    return ["    stored = tf.io.parse_single_example(serialized, FEATURES)"] if request.features else []


def _table(title: str, specs: Mapping[str, str]) -> str:
    return "\n".join([f"{title} = {{", *(f"    {literal(key)}: {spec}," for key, spec in specs.items()), "}"])
