"""What `compare` and `simulate` share: where a study's files are, and the steps from its plan to its result."""

import sys
import warnings
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

from fairmiss_stats.api.results import Result
from fairmiss_stats.api.sources import located, open_data, split_part
from fairmiss_stats.base.errors import FairmissError, FairmissWarning
from fairmiss_stats.reading.source import Source
from fairmiss_stats.store import connection
from fairmiss_stats.store.cells import CellLedger
from fairmiss_stats.store.connection import StorePath
from fairmiss_stats.studies.runner import CellResult
from fairmiss_stats.studies.study_file import read_study

Study = str | PathLike[str] | Mapping[str, Any]


@dataclass(frozen=True)
class StudyInputs:
    """A study's keys, the folder that its data is relative to, and its store."""

    keys: Mapping[str, Any]
    name: str
    """What messages call the study."""
    folder: Path
    db: StorePath
    files: list[str] = field(default_factory=list)
    """Those read so far, which no report may replace."""

    @classmethod
    def of(cls, study: Study, db: StorePath, data_dir: str | Path | None) -> StudyInputs:
        keys, path = read_study(study)
        name, folder = ("the study", Path()) if path is None else (path.name, path.parent)
        inputs = cls(keys, name, folder if data_dir is None else Path(data_dir).expanduser(), db)
        inputs._record(path)
        if db is not None:
            connection.check_writable(db)
            inputs._record(connection.store_path(db))
        return inputs

    @property
    def ledger(self) -> CellLedger | None:
        return None if self.db is None else CellLedger(self.db)

    def open(self, data: Any, query: str | None, na: tuple[Any, ...]) -> Source:
        data = located(data, self.folder)
        try:
            source = open_data(data, db=self.db, query=query, na=[str(code) for code in na])
        except FairmissError as error:
            if isinstance(data, Path) and not split_part(str(data))[0].exists():
                raise FairmissError(f"{error} To look in another folder, use --data-dir.") from None
            raise
        self._record(source.path)
        return source

    def _record(self, path: Path | None) -> None:
        if path is not None:
            self.files.append(str(path.resolve()))


@dataclass(frozen=True)
class Plan[R: Result](ABC):
    """A study that has been checked, with its data read. Nothing is fitted or written yet."""

    inputs: StudyInputs

    @abstractmethod
    def describe(self) -> str:
        """How much work there is, and how much of it the store holds."""

    @abstractmethod
    def run(self, *, jobs: int = 1, scheduler: str | None = None) -> R:
        """Runs the cells that the store lacks."""

    def run_and_save(self, *, jobs: int, scheduler: str | None, quiet: bool) -> R:
        if not quiet:
            print(self.describe(), file=sys.stderr)
        result = self.run(jobs=jobs, scheduler=scheduler)
        if self.inputs.db is not None:
            result.save(self.inputs.db)
        return result


def given_keys(entry: Any) -> dict[str, Any]:
    """Those keys of a study's entry that have a value, as JSON values."""
    return {key: _as_lists(value) for key, value in asdict(entry).items() if value not in (None, "")}


def _as_lists(value: Any) -> Any:
    return list(map(_as_lists, value)) if isinstance(value, tuple) else value


def warn_of_failures(outcomes: Mapping[str, CellResult], unit: str, table: str) -> list[str]:
    """Returns the warning too, as a list of notes."""
    errors = [outcome.error for outcome in outcomes.values() if outcome.error]
    if not errors:
        return []
    note = (
        f"{len(errors):,} of {len(outcomes):,} {unit} failed, and have their errors in the table `{table}`. "
        f"The first error: {errors[0]}"
    )
    warnings.warn(note, FairmissWarning, stacklevel=5)
    return [note]
