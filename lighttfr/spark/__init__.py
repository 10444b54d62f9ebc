"""Spark's `format("tfrecord")` as a Python data source, with no JAR and no TensorFlow.

    _options, _paths     what users pass to `option`, `load` and `save`
    _types               which Spark types have a stored form
    _inference           a schema for files that come without one
    _reading             the read tasks; `_to_spark` makes their Arrow batches
    _writing             the write tasks and their commit; `_from_spark` makes their columns

Spark makes the data source in a Python worker of the driver, and pickles its reader or writer for the tasks.
"""

from typing import TYPE_CHECKING, Any

from .._errors import require

if not TYPE_CHECKING:
    require("pyspark.sql.datasource")
    require("pyarrow")

from pyspark.sql.datasource import DataSource
from pyspark.sql.types import StructType

from ._options import Options
from ._reading import SparkReader, schema_of
from ._writing import SparkWriter

__all__ = ["register"]


def register(spark: Any) -> None:
    """Add `format("tfrecord")` to a `SparkSession`, for reading and writing. Every node needs lighttfr."""
    spark.dataSource.register(_TFRecordDataSource)


class _TFRecordDataSource(DataSource):
    """One `load` or `save`. Spark asks for `schema` only if the user gave none."""

    _is_inferred = False

    @classmethod
    def name(cls) -> str:
        return "tfrecord"

    def schema(self) -> StructType:
        self._is_inferred = True
        return schema_of(Options(self.options))

    def reader(self, schema: StructType) -> SparkReader:
        return SparkReader(Options(self.options), schema, self._is_inferred)

    def writer(self, schema: StructType, overwrite: bool) -> SparkWriter:
        return SparkWriter(Options(self.options), schema, overwrite)
