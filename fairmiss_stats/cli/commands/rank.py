from pathlib import Path
from typing import Any

import click

from fairmiss_stats.base.errors import FairmissError
from fairmiss_stats.base.files import check_output, write_bytes
from fairmiss_stats.cli.options import COMMA_LIST, db_option, text_options, where_option


@click.command("rank")
@click.argument("file")
@click.option("--block", type=COMMA_LIST, help="The column (or columns) naming the block.  [default: dataset]")
@click.option("--method", type=COMMA_LIST, help="The column (or columns) naming the method.  [default: method]")
@click.option("--score", metavar="COL", help="The column of scores.  [default: the only other numeric one]")
@click.option("--fold", metavar="COL", help="The column of folds, for corrected paired intervals.  [default: fold]")
@click.option("--higher-is-better/--lower-is-better", default=True, show_default=True, help="Which score ranks first.")
@click.option("--alpha", type=float, default=0.05, show_default=True, help="The significance level.")
@click.option("--drop-incomplete", is_flag=True, help="Leave out, and list, the blocks in which a score is missing.")
@where_option
@text_options
@db_option
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    multiple=True,
    help="Write the critical difference diagram (.pdf, .svg or .png) or the result (.json). May be repeated.",
)
def command(file: str, out: tuple[Path, ...], **options: Any) -> None:
    """Rank methods over data sets, with Friedman's and Nemenyi's tests.

    FILE is a file or a stored data set of scores: long, with a column that names the method, or wide, with a column
    for each method.
    """
    from fairmiss_stats.api.ranking import rank
    from fairmiss_stats.report.ranking import diagram

    for path in out:
        if path.suffix.lower() not in (".pdf", ".svg", ".png", ".json"):
            raise FairmissError(f"Cannot tell what to write to {path}. End its name in .pdf, .svg, .png or .json.")
        check_output(path, [options["db"]])
    ranking = rank(file, **options)
    click.echo(repr(ranking))
    for path in out:
        match path.suffix.lower()[1:]:
            case "pdf" | "png" as picture:
                write_bytes(path, diagram(ranking.to_dict()).file(picture), [ranking.input_file])
            case "svg":
                ranking.to_svg(path)
            case _:
                ranking.to_json(path)
