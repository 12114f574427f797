"""The survey design that the options and the table's columns describe."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from fairmiss_stats.auditing.design_options import design_roles
from fairmiss_stats.auditing.options import AuditOptions
from fairmiss_stats.base.errors import FairmissError, listed
from fairmiss_stats.data.clusters import read_clusters
from fairmiss_stats.data.design import Design
from fairmiss_stats.data.labels import finite_numbers
from fairmiss_stats.data.levels import as_levels
from fairmiss_stats.data.names import folded
from fairmiss_stats.data.survey.replicate_columns import Replication, read_replicates
from fairmiss_stats.data.survey.replicates import Replicates
from fairmiss_stats.data.survey.stages import Calibration, SamplingStage, nested, stages_of

_ROUNDING = 1e-6


def read_design(frame: pd.DataFrame, options: AuditOptions, whole: pd.DataFrame | None) -> Design:
    """`whole` holds the design columns before `frame` was sliced from it. Units that the slice lost still count in
    the variance, as in a subpopulation analysis."""
    for name in (options.weights, options.strata, options.cluster, *design_roles(options)):
        if name is not None and (holes := int(frame[name].isna().sum())):
            raise FairmissError(
                f"The design column {str(name)!r} is missing in {holes:,} rows. Every sampled row needs its "
                "place in the design: fill them, or leave the rows out with --where."
            )
    design, stratum_names = _labelled(frame, options)
    if options.r_design is not None:
        design = _from_r(design, options.r_design, frame.index.to_numpy(), options.lonely_psu or "fail")
    elif options.replicate_weights:
        how = options.replicate_type, options.fay_rho, options.replicate_scale, options.replicate_mse
        said = Replication(options.replicate_weights, *how, options.replicate_df)
        replicates, notes = read_replicates(frame, options.weights, said, whole)
        design = _with_replicates(replace(design, notes=(*design.notes, *notes)), replicates)
    elif options.strata is not None or options.cluster is not None or options.fpc:
        design = _with_stages(design, stratum_names, frame, options, whole)
    _check_lonely(design, stratum_names, options)
    return design


def _labelled(frame: pd.DataFrame, options: AuditOptions) -> tuple[Design, Sequence[str]]:
    """With the weights, strata and clusters, but nothing yet for a variance; and the names of the strata."""
    if options.weights is None:
        design = Design(np.broadcast_to(1.0, len(frame)))
    else:
        design = Design(_weights(frame[options.weights]), weighted=True)
    names: Sequence[str] = ()
    if options.strata is not None:
        levels = as_levels(frame[options.strata])
        if (levels.codes < 0).any():
            raise FairmissError(
                f"The design column {str(options.strata)!r} is blank in some rows. Give each its stratum."
            )
        design, names = replace(design, strata=levels.codes), levels.names
    if options.cluster is not None:
        codes, notes = _cluster_codes(frame[options.cluster])
        design = replace(design, clusters=nested(_strata_of(design), codes), notes=notes)
    return design, names


def _strata_of(design: Design) -> np.ndarray:
    return np.zeros(len(design.weights), np.intp) if design.strata is None else design.strata


def _cluster_codes(column: pd.Series) -> tuple[np.ndarray, tuple[str, ...]]:
    labelled = read_clusters(column)
    if holes := int(np.count_nonzero(labelled.codes < 0)):
        raise FairmissError(
            f"The design column {str(column.name)!r} is blank or says 'unknown' in {holes:,} rows. Give each its "
            "cluster, or leave the rows out with --where."
        )
    return labelled.codes, labelled.notes


def _weights(column: pd.Series) -> np.ndarray:
    weights = finite_numbers(column, "weight")
    if negative := np.count_nonzero(weights < 0):
        raise FairmissError(f"The weight {str(column.name)!r} is negative in {negative:,} rows. Mend those rows.")
    if not weights.any():
        raise FairmissError(f"The weight {str(column.name)!r} is zero in every row. Check --weights.")
    # Every result is a ratio, so the scale is free; this one keeps squares far from overflow.
    return weights / weights.mean()


def _with_replicates(design: Design, replicates: Replicates) -> Design:
    """Clusters that the weights hide are held out together, and modelled, as declared ones are."""
    hides_clusters = design.clusters is None and replicates.units.max() + 1 < len(design.weights)
    return replace(design, replicates=replicates, clusters=replicates.units if hides_clusters else design.clusters)


def _from_r(design: Design, parts: Mapping[str, Any], kept: np.ndarray, lonely_rule: str) -> Design:
    """The parts describe R's whole design. `rows` are those of it that were passed, of which a condition has `kept`
    some. r_bridge/R/design.R is the other end."""
    rows = parts["rows"]["row"].to_numpy(np.intp)[kept]
    if "replicates" in parts:
        factors, scales = parts["replicates"].to_numpy(float)[rows], np.array(parts["scales"], float)
        return _with_replicates(design, Replicates(factors, scales, parts["type"], parts["mse"], parts.get("df")))
    stages, calibration = list(stages_of(parts["stages"], lonely_rule)), None
    if "calibration" in parts:
        a, b = (parts["calibration"][name].to_numpy(float) for name in "ab")
        calibration = Calibration.of(a, b, stages).on(rows)
    return replace(design, stages=tuple(stage.on(rows) for stage in stages), calibration=calibration)


def _with_stages(
    design: Design, stratum_names: Sequence[str], frame: pd.DataFrame, options: AuditOptions, whole: pd.DataFrame | None
) -> Design:
    strata, rule = _strata_of(design), options.lonely_psu or "fail"
    n_sampled = _n_units(strata, design.units) if whole is None else _n_in_whole(whole, options, stratum_names)
    if not options.fpc:
        stage = SamplingStage.with_replacement(design.units, strata, n_sampled)
        return replace(design, stages=(replace(stage, lonely_rule=rule),))

    draws = [pd.DataFrame({"stratum": strata, "unit": design.units, "n_sampled": n_sampled[strata]})]
    outer = [name for name in (options.strata, options.cluster) if name is not None]
    later: list[Any] = [*(options.subcluster or ())]
    for name in later + [None] * (len(options.fpc) - 1 - len(later)):
        units = np.arange(len(frame)) if name is None else _cluster_codes(frame[name])[0]
        draws.append(pd.DataFrame({"stratum": 0, "unit": units, "n_sampled": _n_within(frame, whole, outer, name)}))
        outer.append(name)
    fractions = _fractions(frame, options.fpc, [draw["n_sampled"].to_numpy() for draw in draws])
    stages = tuple(stages_of([draw.assign(fraction=each) for draw, each in zip(draws, fractions, strict=True)], rule))
    for name, stage, given in zip(options.fpc, stages, fractions, strict=False):
        if not np.allclose(stage.fractions[stage.strata[stage.units]], given, rtol=_ROUNDING, atol=0):
            raise FairmissError(
                f"{str(name)!r} varies within a stratum, but --fpc is the stratum's population size or sampling "
                "fraction. Check it, and --strata."
            )
    design, chances = replace(design, stages=stages), np.prod(fractions, axis=0)
    if options.weights is not None or np.ptp(chances) <= _ROUNDING * chances.max():
        return design
    # As in survey, the fractions give the weights where none are named.
    if not chances.all():
        raise FairmissError(
            "Without a sampling fraction at every stage, --fpc cannot give the weights. Give --weights."
        )
    return replace(design, weights=1 / chances / np.mean(1 / chances), weighted=True)


def _n_units(strata: np.ndarray, units: np.ndarray) -> np.ndarray:
    """In each stratum. Units are numbered from 0 across strata, and a stratum of -1 is none."""
    of_units = np.zeros(units.max() + 1, np.intp)
    of_units[units] = strata
    return np.bincount(of_units + 1)[1:]


def _n_in_whole(whole: pd.DataFrame, options: AuditOptions, stratum_names: Sequence[str]) -> np.ndarray:
    """The first stage's units in each of these strata."""
    levels = None if options.strata is None else as_levels(whole[options.strata])
    strata = np.zeros(len(whole), np.intp) if levels is None else levels.codes
    codes = np.arange(len(whole)) if options.cluster is None else read_clusters(whole[options.cluster]).codes
    sizes = _n_units(strata, nested(strata, codes))
    if levels is None:
        return sizes
    return sizes[pd.Index(map(folded, levels.names)).get_indexer(list(map(folded, stratum_names)))]


def _n_within(frame: pd.DataFrame, whole: pd.DataFrame | None, outer: list[Any], unit: Any) -> np.ndarray:
    """For each row of the frame, the `unit`s (or rows) that the whole sample has at the row's `outer` labels."""
    columns = list(dict.fromkeys([*outer, *([] if unit is None else [unit])]))
    both = frame if whole is None else pd.concat([whole[columns], frame[columns]])
    keys = reduce(nested, (read_clusters(both[name]).codes for name in outer), np.zeros(len(both), np.intp))
    sampled = slice(None if whole is None else len(whole))
    units = np.arange(len(both)) if unit is None else nested(keys, read_clusters(both[unit]).codes)
    return _n_units(keys[sampled], units[sampled])[keys[-len(frame) :]]


def _fractions(frame: pd.DataFrame, names: Sequence[Any], n_sampled: Sequence[np.ndarray]) -> list[np.ndarray]:
    """By stage. As in survey, a number over 1 makes them all population sizes, and a stage with no column has none."""
    given = [finite_numbers(frame[name], "finite-population correction") for name in names]
    are_sizes = any((each > 1).any() for each in given)
    for name, each, sizes in zip(names, given, n_sampled, strict=False):
        if bad := np.count_nonzero(each < (sizes * (1 - _ROUNDING) if are_sizes else 0)):
            raise FairmissError(
                f"In {bad:,} rows {str(name)!r} is {'under the number of units sampled' if are_sizes else 'negative'}. "
                "Give --fpc as population sizes, counted in the stage's units, or as sampling fractions throughout."
            )
    fractions = [np.minimum(n / each, 1) if are_sizes else each for each, n in zip(given, n_sampled, strict=False)]
    return fractions + [np.zeros(len(frame))] * (len(n_sampled) - len(given))


def _check_lonely(design: Design, stratum_names: Sequence[str], options: AuditOptions) -> None:
    for at, stage in enumerate(design.stages):
        lonely = stage.lonely[stage.strata[stage.units]]
        if at == 0 and stage.lonely.all():
            raise FairmissError(
                "All rows are in one cluster, so no variance can be estimated. Check --cluster."
                if design.strata is None
                else "Every stratum has a single cluster or row, so no variance can be estimated. Check --strata."
            )
        if not lonely.any() or stage.lonely_rule != "fail":
            continue
        rules = "give --lonely-psu: adjust, average, certainty or remove."
        if at > 0 or design.strata is None:
            raise FairmissError(
                f"At stage {at + 1} of sampling, {len(np.unique(stage.units[lonely])):,} units were each drawn alone, "
                f"so their variance cannot be estimated. Check --fpc, or {rules}"
            )
        names = [stratum_names[each] for each in np.unique(design.strata[lonely])]
        unit = "row" if options.cluster is None else "cluster"
        raise FairmissError(
            f"Stratum {listed(names)} of {str(options.strata)!r} has a single {unit}, so its variance cannot be "
            f"estimated. Merge it with a similar stratum, or {rules}"
        )
