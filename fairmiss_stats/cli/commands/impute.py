"""`fairmiss-stats impute`."""

import sys
from pathlib import Path
from typing import Any

import click

from fairmiss_stats.cli.options import COMMA_LIST, db_option, na_option, text_options, where_option


@click.command("impute")
@click.argument("data")
@click.option(
    "--imputer", default="mice", show_default=True, metavar="NAME", help="mean-mode, knn, mice, r-mice or missforest."
)
@click.option("-m", "--m", type=click.IntRange(min=1), default=1, show_default=True, help="How many completions.")
@click.option("--long", is_flag=True, help="Use the long form even for one completion.")
@click.option("--iterations", type=click.IntRange(min=1), help="Sweeps over the columns.  [default: 10; missforest 3]")
@click.option("--columns", type=COMMA_LIST, help="Read and write only these columns.")
@click.option("--exclude", type=COMMA_LIST, help="Columns to copy as they are, and not to predict from.")
@click.option("--seed", type=int, default=0, show_default=True)
@click.option(
    "--out", type=click.Path(path_type=Path), help=".csv, .tsv or .parquet.  [default: CSV to standard output]"
)
@where_option
@na_option
@text_options
@db_option
def command(
    data: str,
    imputer: str,
    m: int,
    long: bool,
    iterations: int | None,
    columns: list[str] | None,
    exclude: list[str] | None,
    seed: int,
    out: Path | None,
    where: str | None,
    na: tuple[str, ...],
    db: Path,
    **text: Any,
) -> None:
    """Fill the holes of DATA.

    Several completions are written in the long form that mice's as.mids reads: the table as it was (.imp = 0), then
    each completion, with rows numbered in .id.
    """
    from fairmiss_stats.api.imputing import impute_source
    from fairmiss_stats.api.sources import open_data
    from fairmiss_stats.imputers.multiple import checked_imputations
    from fairmiss_stats.reading.writing import check_frame_output, csv_lines, write_frame

    m = checked_imputations(m)
    source = open_data(data, db=db, where=where, columns=columns or None, na=na, **text)
    if out is not None:
        check_frame_output(out, [source.path, db])
    table = impute_source(source, imputer, m=m, long=long, iterations=iterations, exclude=exclude or (), seed=seed)
    # R would read an empty field of a text column as a level, not as a hole.
    if out is None:
        sys.stdout.writelines(csv_lines(table, missing="NA"))
    else:
        write_frame(table, out, [source.path, db], missing="NA")
        click.echo(f"Wrote {len(table):,} rows to {out}.", err=True)
