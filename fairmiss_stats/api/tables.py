"""The tables of each kind of result, declared so that editors and type checkers see them."""

from fairmiss_stats.api.results import Result, Table


class AuditResult(Result):
    """An audit has those of these tables that apply to it."""

    rates = Table()
    """Each group's rates, by target, metric and estimator."""
    gaps = Table()
    """Each group's rate less the reference's, with its interval and verdict."""
    parity = Table()
    """Each criterion's largest gap between any two groups, and its verdict."""
    bounds = Table()
    """Each gap's worst case, and its other bounds."""
    sensitivity = Table()
    """The bounds on each gap as missingness departs from random, by a gamma of 1 to 10."""
    tipping = Table()
    """The gamma at which each conclusion about a gap changes."""
    ratios = Table()
    """As `gaps`, for a rate over the reference's."""
    ratio_bounds = Table()
    """As `bounds`, for `ratios`."""
    ratio_sensitivity = Table()
    """As `sensitivity`, for `ratios`."""
    ratio_tipping = Table()
    """As `tipping`, for `ratios`."""
    impact = Table()
    """Each level's selection rate over the highest."""
    impact_shown = Table()
    """`impact` without the people of groups under `min_cell`, if there are any."""
    one_sided = Table()
    """With `unseen_rate`: each gap's narrower bounds, and their confidence limits."""
    proxy_calibration = Table()
    """With `group_probabilities` and some known groups: a test of each level's probabilities."""
    calibration = Table()
    """With a score: each group's predicted and observed risk, by bin."""
    thresholds = Table()
    """With a score: `rates` at several thresholds."""
    threshold_gaps = Table()
    """With a score: `gaps` at several thresholds."""
    changes = Table()
    """With a `baseline`: each gap less the baseline's."""
    rate_changes = Table()
    """With a `baseline`: each rate less the baseline's."""
    slices = Table()
    """With `by`: the gaps within each slice."""
    slice_tests = Table()
    """With `by`: whether each gap differs between the slices."""
    slice_counts = Table()
    """With `by`: the rows of each group in each slice."""
    gamma_scale = Table()
    """The gamma that each observed covariate would amount to, were it hidden."""
    ledger = Table()
    """Every row, counted by its group and by why it is or is not usable."""
    missingness = Table()
    """The holes in each column, by group."""
    patterns = Table()
    """The columns that are missing together, by group."""
    suspects = Table()
    """Values that look like missing codes, and were read as they stand."""
    diagnostics = Table()
    """Counts, denominators and effective sample sizes, by group."""
    overlap = Table()
    """The distribution of the chance of being usable, by group."""
    balance = Table()
    """How far the weighted usable rows are from all rows, by covariate."""
    pooling = Table()
    """With the estimator "mi": the terms of Rubin's rules."""
    traces = Table()
    """With the estimator "mi": the imputed values' means and spreads, by chain and iteration."""
    errors = Table()
    """With a stored mask: each estimator's error against the data before masking."""
    rehearsal = Table()
    """With `rehearse`: each estimator's bias and coverage on holes like the real ones."""


class Comparison(Result):
    """What `compare` returns. It has the methods of every `Result`."""

    scores = Table()
    """F1, accuracy and the parity criteria, for each setting and fold."""
    group_scores = Table()
    """Each level's rates and imputation errors, for each setting and fold."""
    standings = Table()
    """Each method's mean, and its paired difference from the plainest method."""
    curves = Table()
    """The points of the report's line charts."""
    failures = Table()
    """The settings whose cell raised an error, with the message."""


class Simulation(Result):
    """What `simulate` returns. It has the methods of every `Result`."""

    replicates = Table()
    """Every estimate, with its interval, bounds and truth."""
    performance = Table()
    """Bias, error and coverage, for each setting and gap."""
    slopes = Table()
    """The slope of log mean absolute error on log size."""


class StoredRun(AuditResult, Comparison, Simulation):
    """A run of any kind, from a store. It has the tables of its own kind."""
