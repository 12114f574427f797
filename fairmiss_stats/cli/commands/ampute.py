"""`fairmiss-stats ampute`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fairmiss_stats.base.errors import FairmissError
from fairmiss_stats.cli.options import COMMA_LIST, db_option, na_option, text_options, where_option

if TYPE_CHECKING:
    from fairmiss_stats.missingness.mask import Mask


@click.command("ampute")
@click.argument("data")
@click.option(
    "--mechanism", required=True, metavar="NAME", help="mcar, [ws-|ss-]mar, [ws-|ss-]mnar, logistic or mimic."
)
@click.option("--rate", type=float, help="From 0 to 1: of cells or, for logistic and mimic, of rows.")
@click.option("--group", metavar="COL", help="The sensitive attribute.")
@click.option("--level", multiple=True, help="The level whose rows lose values. May be repeated.")
@click.option("--outcome", metavar="COL", help="Needed to choose related and predictive columns that are not named.")
@click.option("--related", type=COMMA_LIST, help="Columns lost first.  [default: 3, by mutual information]")
@click.option("--predictive", type=COMMA_LIST, help="Columns lost after those.  [default: 2, by mutual information]")
@click.option("--edges", metavar="FILE", help="A Bayesian network (parent, child) to read both sets from.")
@click.option("--columns", type=COMMA_LIST, help="For mcar and logistic: the columns that lose values.")
@click.option(
    "--coefficient",
    "coefficients",
    multiple=True,
    metavar="COL[=LEVEL]=NUMBER",
    help="For logistic: a term in the log-odds of staying complete. May be repeated.",
)
@click.option("--intercept", type=float, help="For logistic, in place of --rate.")
@click.option("--covariates", type=COMMA_LIST, help="For mimic: what holes depend on.  [default: all full columns]")
@click.option("--folds", type=click.IntRange(min=1), default=5, show_default=True, help="Folds to store, for slicing.")
@click.option("--seed", type=int, default=0, show_default=True)
@click.option("--name", help="What to call the mask, besides mask:ID.")
@click.option("--out", type=click.Path(path_type=Path), help="Also write the masked table: .csv, .tsv or .parquet.")
@where_option
@na_option
@text_options
@db_option
def command(
    data: str,
    mechanism: str,
    rate: float | None,
    folds: int,
    seed: int,
    name: str | None,
    out: Path | None,
    where: str | None,
    na: tuple[str, ...],
    encoding: str | None,
    skip: str | None,
    names: list[str] | None,
    db: Path,
    **options: Any,
) -> None:
    """Make a mask that removes values from DATA, and store it. DATA itself is not changed."""
    from fairmiss_stats.api.masking import ampute_to_store, store_mask
    from fairmiss_stats.api.sources import open_data
    from fairmiss_stats.reading.writing import check_frame_output, write_frame
    from fairmiss_stats.store.connection import check_writable

    check_writable(db)
    options["level"] = list(options["level"]) or None
    options["coefficients"] = dict(map(_coefficient, options["coefficients"])) or None
    source = open_data(data, db=db, where=where, na=na, encoding=encoding, skip=skip, names=names)
    inputs = [source.path, db, options["edges"]]
    if out is not None:
        check_frame_output(out, inputs)
    mask = ampute_to_store(source, mechanism, rate, seed, options)
    mask_id = store_mask(mask, db, name, folds)
    if out is not None:
        write_frame(mask.apply(), out, inputs, missing="NA")
    click.echo(
        f"Stored mask {mask_id}. Give {name or f'mask:{mask_id}'} as DATA, or query the view masked.mask_{mask_id}."
    )
    click.echo(_summary(mask))


def _coefficient(text: str) -> tuple[str, float]:
    term, _, number = text.rpartition("=")
    try:
        return term.strip() or text, float(number if term.strip() else "")
    except ValueError:
        raise FairmissError(f"Cannot read the coefficient {text!r}. Write it as age=0.05 or sex=F=-1.") from None


def _summary(mask: Mask) -> str:
    rates = mask.rates
    labels = rates["column_name"].fillna(rates["unit"].map({"row": "(rows with a loss)", "cell": "(all these cells)"}))
    levels = rates["level"].fillna("(all)").unique()
    # Each level has the same lines, in the same order.
    table = type(rates)(rates["achieved"].to_numpy().reshape(len(levels), -1).T, columns=levels)
    table.index = labels[: len(table)].to_numpy()
    lines = [
        f"{kind.capitalize()}: {', '.join(map(str, mask.recipe[kind]))}"
        for kind in ("related", "predictive")
        if mask.recipe.get(kind)
    ]
    lines += [f"Withheld from imputers and learners: {name}" for name in mask.withheld]
    return "\n".join([*lines, "", "Share removed", table.to_string(float_format="{:.1%}".format, na_rep="-")])
