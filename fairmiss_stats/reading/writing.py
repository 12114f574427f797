"""Tables into users' files."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import pandas as pd

from fairmiss_stats.base.chunks import chunk_slices
from fairmiss_stats.base.errors import FairmissError
from fairmiss_stats.base.files import check_output, replacing
from fairmiss_stats.reading.fields import text_field

_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_ROWS_AT_ONCE = 100_000


def check_frame_output(path: str | Path, inputs: Iterable[str | Path | None] = ()) -> None:
    if Path(path).suffix.lower() not in (*_SEPARATORS, ".parquet"):
        raise FairmissError(f"Cannot write {path}: its name must end in .csv, .tsv or .parquet.")
    check_output(path, inputs)


def write_frame(
    frame: pd.DataFrame, path: str | Path, inputs: Iterable[str | Path | None] = (), missing: str = ""
) -> None:
    """Atomically, without the index, and so that reading the file gives the frame again."""
    inputs = list(inputs)
    check_frame_output(path, inputs)
    separator = _SEPARATORS.get(Path(path).suffix.lower())
    with replacing(path, inputs) as draft:
        if separator is None:
            import pyarrow.parquet

            from fairmiss_stats.reading.frames import to_arrow

            pyarrow.parquet.write_table(to_arrow(frame), draft)
        else:
            with draft.open("w", encoding="utf-8", newline="") as file:
                file.writelines(csv_lines(frame, separator, missing))


def csv_lines(frame: pd.DataFrame, separator: str = ",", missing: str = "") -> Iterator[str]:
    yield separator.join(text_field(str(name)) for name in frame.columns) + "\n"
    for at in chunk_slices(len(frame), _ROWS_AT_ONCE):
        columns = [_fields(column, missing) for _, column in frame.iloc[at].items()]
        # A row of bare separators would pass for a spacer.
        for row in zip(*columns, strict=True):
            yield separator.join(row if any(row) else ["NA"] * len(row)) + "\n"


def _fields(column: pd.Series, missing: str) -> list[str]:
    codes, values = pd.factorize(column)
    texts = pd.Series(values).astype(str).tolist()
    if column.dtype.kind == "f":
        texts = [text.removesuffix(".0") for text in texts]
    elif column.dtype.kind == "O":
        texts = list(map(text_field, texts))
    texts.append(missing)
    return [texts[code] for code in codes.tolist()]
