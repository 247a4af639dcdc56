"""What every method may use: errors, threads, limits and progress. Knows nothing of DuckDB."""

from dbmine.runtime.arguments import Range
from dbmine.runtime.arrays import Array, Lists
from dbmine.runtime.errors import Cancelled, InputError
from dbmine.runtime.kept import Kept
from dbmine.runtime.work import Work

__all__ = ["Array", "Cancelled", "InputError", "Kept", "Lists", "Range", "Work"]
