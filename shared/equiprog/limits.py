"""How much input is accepted. Each limit lies well above real use, and is checked before the work that it bounds."""

from dataclasses import dataclass

from equiprog.errors import InputError


@dataclass(frozen=True)
class Limit:
    most: int
    unit: str
    remedy: str

    def require(self, count: int, subject: str) -> None:
        if count > self.most:
            raise InputError(f"{subject} has more than {self.most:,} {self.unit}, which is the limit. {self.remedy}")


FILE_BYTES = Limit(4 << 30, "bytes", "Export fewer columns or rows.")
LINE_BYTES = Limit(16 << 20, "bytes", "Check that the file holds a table.")
ROWS = Limit(20_000_000, "rows", "Use a sample of the patients.")
COLUMNS = Limit(20_000, "columns", "Export only those that the study needs.")
CELLS = Limit(1_000_000_000, "cells", "Export fewer columns or rows.")
SHEET_CELLS = Limit(100_000_000, "cells", "Delete the rows and columns beyond the table, or save it as CSV.")
LEVELS = Limit(50_000, "levels", "Merge its values, or list it in `exclude`.")
SITES = Limit(2_000, "sites", "Check that `protocol.column` names the sites, or name a column of regions.")
STUDY_BYTES = Limit(256 << 10, "bytes", "Check that it is the study, and not the data.")
STUDY_VALUES = Limit(100_000, "values, with its aliases written out", "List fewer.")
STUDY_DEPTH = Limit(20, "levels of nesting", "Look for brackets that are not closed.")
MODELS = Limit(500_000, "models", "Lower the folds, or list fewer `targets`, `units`, `methods` or models.")


def require_table_size(rows: int, columns: int) -> None:
    ROWS.require(rows, "The table")
    COLUMNS.require(columns, "The table")
    CELLS.require(rows * columns, "The table")
