"""Columns as Arrow record batches and back, so that Parquet, pandas, Polars and DuckDB can hold them."""

from ._from_arrow import from_arrow
from ._to_arrow import to_arrow

__all__ = ["from_arrow", "to_arrow"]
