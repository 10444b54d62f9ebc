"""Which features an import reads.

A feature that is left out is never converted, so leaving it out is the way past a type that cannot be stored.
"""

from collections.abc import Collection

from .. import SchemaError
from .._errors import list_names
from .editing import Edits


class Selection:
    """Applies `features` and `drop` to a source of another format, and reads what `where` tests as well.

    A *column* is a Parquet column, a NumPy array or a field of one. If it has members, it becomes the features
    "column/member", and its own name stands for them all.

    only_tested: the features that were read for `where` alone, and are still to be dropped.
    """

    def __init__(self, edits: Edits) -> None:
        self.features = edits.features
        self.only_tested: set[str] = set()
        self._drop = edits.drop
        self._tested = edits.tested_features
        self._seen: set[str] = set()

    def columns_to_read(self, columns: list[str], noun: str) -> list[str]:
        """Those of one file's columns that may hold a feature to read. `noun` is the format's word for a column."""
        for name in self.features or ():
            if not _columns_holding([name], columns):
                raise SchemaError(f"there is no such {noun} among {columns}", feature=name)
        kept = columns if self.features is None else _columns_holding(self.features, columns)
        tested = columns if self._tested is None else _columns_holding(self._tested, columns)
        chosen = [column for column in columns if column in tested or (column in kept and column not in self._drop)]
        if columns and not chosen:
            # With no array, nothing would tell the number of records.
            raise SchemaError(f"every {noun} is left out")
        # The members of a column that is not read cannot be checked.
        unread = [column for column in columns if column not in chosen]
        self._seen.update(unread, (name for name in self._drop if _columns_holding([name], unread)))
        return chosen

    def reads(self, name: str, column: str | None = None) -> bool:
        """Whether to read this feature, which the source has."""
        self._seen.update((name, column or name))
        if self.keeps(name, column):
            return True
        is_tested = self._tested is None or name in self._tested
        if is_tested:
            self.only_tested.add(name)
        return is_tested

    def keeps(self, name: str, column: str | None = None) -> bool:
        is_chosen = self.features is None or name in self.features or column in self.features
        return is_chosen and name not in self._drop and column not in self._drop

    def check_names(self, path: str) -> None:
        """After the import, raise for a name that the source did not have. An empty source may have any."""
        if self._seen and (unknown := {*(self.features or ()), *self._drop} - self._seen):
            cause = f"no record has it; check the name. The source has: {list_names(self._seen)}"
            raise SchemaError(cause, path=path, feature=min(unknown))


def _columns_holding(names: Collection[str], columns: list[str]) -> set[str]:
    """The columns that have these names. A name that none has may be that of a member."""
    members = [name for name in names if name not in columns]
    return {column for column in columns if column in names or any(name.startswith(f"{column}/") for name in members)}
