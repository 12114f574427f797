-- Ratios, and impact ratios.
CREATE TABLE result.ratios (
    run_id INTEGER NOT NULL, position INTEGER NOT NULL,
    target VARCHAR, metric VARCHAR, level VARCHAR, reference VARCHAR, estimator VARCHAR, estimate DOUBLE,
    std_error DOUBLE, conf_low DOUBLE, conf_high DOUBLE, verdict VARCHAR, note VARCHAR, status VARCHAR
);
CREATE VIEW main.ratios AS SELECT * EXCLUDE (position) FROM result.ratios ORDER BY run_id, position;
COMMENT ON VIEW main.ratios IS 'Each group''s rate over the reference group''s, with pointwise intervals.';
COMMENT ON COLUMN main.ratios.run_id IS 'The run.';
COMMENT ON COLUMN main.ratios.target IS 'complete_data (had nothing been missing) or deployed (the model as it runs).';
COMMENT ON COLUMN main.ratios.metric IS 'What is measured in each group.';
COMMENT ON COLUMN main.ratios.level IS 'The group.';
COMMENT ON COLUMN main.ratios.reference IS 'The group whose rate is the divisor.';
COMMENT ON COLUMN main.ratios.estimator IS 'As in gaps.';
COMMENT ON COLUMN main.ratios.estimate IS 'The estimate; NULL where it is undefined.';
COMMENT ON COLUMN main.ratios.std_error IS 'Its standard error, by the delta method.';
COMMENT ON COLUMN main.ratios.conf_low IS 'Lower confidence limit.';
COMMENT ON COLUMN main.ratios.conf_high IS 'Upper confidence limit.';
COMMENT ON COLUMN main.ratios.verdict IS 'The interval against min_ratio and its inverse: within, outside or undetermined.';
COMMENT ON COLUMN main.ratios.note IS 'Why a value is NULL, or what to know about it.';
COMMENT ON COLUMN main.ratios.status IS 'As in gaps.';

CREATE TABLE result.ratio_bounds (
    run_id INTEGER NOT NULL, position INTEGER NOT NULL,
    target VARCHAR, metric VARCHAR, level VARCHAR, reference VARCHAR, method VARCHAR, low DOUBLE, high DOUBLE,
    informative BOOLEAN, assumes VARCHAR, note VARCHAR
);
CREATE VIEW main.ratio_bounds AS SELECT * EXCLUDE (position) FROM result.ratio_bounds ORDER BY run_id, position;
COMMENT ON VIEW main.ratio_bounds IS 'Identification bounds on each ratio.';
COMMENT ON COLUMN main.ratio_bounds.run_id IS 'The run.';
COMMENT ON COLUMN main.ratio_bounds.target IS 'complete_data (had nothing been missing) or deployed (the model as it runs).';
COMMENT ON COLUMN main.ratio_bounds.metric IS 'What is measured in each group.';
COMMENT ON COLUMN main.ratio_bounds.level IS 'The group.';
COMMENT ON COLUMN main.ratio_bounds.reference IS 'The group whose rate is the divisor.';
COMMENT ON COLUMN main.ratio_bounds.method IS 'As in bounds.';
COMMENT ON COLUMN main.ratio_bounds.low IS 'Lower bound on the ratio.';
COMMENT ON COLUMN main.ratio_bounds.high IS 'Upper bound on the ratio; infinite where the reference''s rate could be 0.';
COMMENT ON COLUMN main.ratio_bounds.informative IS 'False where the bound is NULL or allows every ratio.';
COMMENT ON COLUMN main.ratio_bounds.assumes IS 'What the bound rests on.';
COMMENT ON COLUMN main.ratio_bounds.note IS 'Why a value is NULL, or what to know about it.';

CREATE TABLE result.ratio_sensitivity (
    run_id INTEGER NOT NULL, position INTEGER NOT NULL,
    target VARCHAR, metric VARCHAR, level VARCHAR, reference VARCHAR, gamma DOUBLE, low DOUBLE, high DOUBLE,
    conf_low DOUBLE, conf_high DOUBLE
);
CREATE VIEW main.ratio_sensitivity AS SELECT * EXCLUDE (position) FROM result.ratio_sensitivity ORDER BY run_id, position;
COMMENT ON VIEW main.ratio_sensitivity IS 'Bounds on each ratio when missingness depends on unseen values by a factor of up to gamma.';
COMMENT ON COLUMN main.ratio_sensitivity.run_id IS 'The run.';
COMMENT ON COLUMN main.ratio_sensitivity.target IS 'complete_data (had nothing been missing) or deployed (the model as it runs).';
COMMENT ON COLUMN main.ratio_sensitivity.metric IS 'What is measured in each group.';
COMMENT ON COLUMN main.ratio_sensitivity.level IS 'The group.';
COMMENT ON COLUMN main.ratio_sensitivity.reference IS 'The group whose rate is the divisor.';
COMMENT ON COLUMN main.ratio_sensitivity.gamma IS 'The factor on the odds of being usable; 1 is missing at random.';
COMMENT ON COLUMN main.ratio_sensitivity.low IS 'Lower bound on the ratio.';
COMMENT ON COLUMN main.ratio_sensitivity.high IS 'Upper bound on the ratio; infinite where the reference''s rate could be 0.';
COMMENT ON COLUMN main.ratio_sensitivity.conf_low IS 'Lower confidence limit.';
COMMENT ON COLUMN main.ratio_sensitivity.conf_high IS 'Upper confidence limit.';

CREATE TABLE result.ratio_tipping (
    run_id INTEGER NOT NULL, position INTEGER NOT NULL,
    target VARCHAR, metric VARCHAR, level VARCHAR, reference VARCHAR, changes VARCHAR, gamma DOUBLE, note VARCHAR,
    status VARCHAR
);
CREATE VIEW main.ratio_tipping AS SELECT * EXCLUDE (position) FROM result.ratio_tipping ORDER BY run_id, position;
COMMENT ON VIEW main.ratio_tipping IS 'The least gamma that changes a conclusion about a ratio.';
COMMENT ON COLUMN main.ratio_tipping.run_id IS 'The run.';
COMMENT ON COLUMN main.ratio_tipping.target IS 'complete_data (had nothing been missing) or deployed (the model as it runs).';
COMMENT ON COLUMN main.ratio_tipping.metric IS 'What is measured in each group.';
COMMENT ON COLUMN main.ratio_tipping.level IS 'The group.';
COMMENT ON COLUMN main.ratio_tipping.reference IS 'The group whose rate is the divisor.';
COMMENT ON COLUMN main.ratio_tipping.changes IS 'sign (the bounds reach 1), significance (their interval does) or verdict.';
COMMENT ON COLUMN main.ratio_tipping.gamma IS 'The tipping point; NULL where the note says there is none.';
COMMENT ON COLUMN main.ratio_tipping.note IS 'Why a value is NULL, or what to know about it.';
COMMENT ON COLUMN main.ratio_tipping.status IS 'As in tipping.';

CREATE TABLE result.impact (
    run_id INTEGER NOT NULL, position INTEGER NOT NULL,
    target VARCHAR, attribute VARCHAR, level VARCHAR, n_rows BIGINT, n_selected BIGINT, rate DOUBLE, ratio DOUBLE,
    conf_low DOUBLE, conf_high DOUBLE, worst_low DOUBLE, worst_high DOUBLE, verdict VARCHAR, estimate DOUBLE,
    comparator VARCHAR, small BOOLEAN, ratio_to_large DOUBLE, n_unknown BIGINT, n_undecided BIGINT, note VARCHAR,
    status VARCHAR
);
CREATE VIEW main.impact AS SELECT * EXCLUDE (position) FROM result.impact ORDER BY run_id, position;
COMMENT ON VIEW main.impact IS 'Each group''s selection rate over the highest, for each attribute and their intersection.';
COMMENT ON COLUMN main.impact.run_id IS 'The run.';
COMMENT ON COLUMN main.impact.target IS 'complete_data (had nothing been missing) or deployed (the model as it runs).';
COMMENT ON COLUMN main.impact.attribute IS 'A group column, or several joined by & for their intersection.';
COMMENT ON COLUMN main.impact.level IS 'The group.';
COMMENT ON COLUMN main.impact.n_rows IS 'The people in the group whose decision is known.';
COMMENT ON COLUMN main.impact.n_selected IS 'Those of them who were selected.';
COMMENT ON COLUMN main.impact.rate IS 'The share of them who were selected, under any survey weights.';
COMMENT ON COLUMN main.impact.ratio IS 'That rate over the highest: the impact ratio as counted.';
COMMENT ON COLUMN main.impact.conf_low IS 'Lower confidence limit for the impact ratio in the whole population.';
COMMENT ON COLUMN main.impact.conf_high IS 'Upper confidence limit for it.';
COMMENT ON COLUMN main.impact.worst_low IS 'The least ratio over every assignment of the unknown groups and decisions.';
COMMENT ON COLUMN main.impact.worst_high IS 'The greatest.';
COMMENT ON COLUMN main.impact.verdict IS 'The confidence interval against min_ratio: within, outside or undetermined.';
COMMENT ON COLUMN main.impact.estimate IS 'The impact ratio in the whole population, by the headline estimator.';
COMMENT ON COLUMN main.impact.comparator IS 'The group with the highest counted rate.';
COMMENT ON COLUMN main.impact.small IS 'Whether the group has under 2% of all people.';
COMMENT ON COLUMN main.impact.ratio_to_large IS 'The rate over the highest among the groups that are not small.';
COMMENT ON COLUMN main.impact.n_unknown IS 'The people whose group in this attribute is unknown.';
COMMENT ON COLUMN main.impact.n_undecided IS 'The people in the group whose decision is unknown.';
COMMENT ON COLUMN main.impact.note IS 'Why a value is NULL, or what to know about it.';
COMMENT ON COLUMN main.impact.status IS 'As in gaps.';

CREATE TABLE result.impact_shown (
    run_id INTEGER NOT NULL, position INTEGER NOT NULL,
    target VARCHAR, attribute VARCHAR, level VARCHAR, n_rows BIGINT, n_selected BIGINT, rate DOUBLE, ratio DOUBLE,
    conf_low DOUBLE, conf_high DOUBLE, worst_low DOUBLE, worst_high DOUBLE, verdict VARCHAR, estimate DOUBLE,
    comparator VARCHAR, small BOOLEAN, ratio_to_large DOUBLE, n_unknown BIGINT, n_undecided BIGINT, note VARCHAR,
    status VARCHAR
);
CREATE VIEW main.impact_shown AS SELECT * EXCLUDE (position) FROM result.impact_shown ORDER BY run_id, position;
COMMENT ON VIEW main.impact_shown IS 'impact without the people of groups under min_cell, as reports show it. Empty where there are none.';
COMMENT ON COLUMN main.impact_shown.run_id IS 'The run.';
COMMENT ON COLUMN main.impact_shown.target IS 'complete_data (had nothing been missing) or deployed (the model as it runs).';
COMMENT ON COLUMN main.impact_shown.attribute IS 'A group column, or several joined by & for their intersection.';
COMMENT ON COLUMN main.impact_shown.level IS 'The group.';
COMMENT ON COLUMN main.impact_shown.n_rows IS 'The people in the group whose decision is known.';
COMMENT ON COLUMN main.impact_shown.n_selected IS 'Those of them who were selected.';
COMMENT ON COLUMN main.impact_shown.rate IS 'The share of them who were selected, under any survey weights.';
COMMENT ON COLUMN main.impact_shown.ratio IS 'That rate over the highest: the impact ratio as counted.';
COMMENT ON COLUMN main.impact_shown.conf_low IS 'Lower confidence limit for the impact ratio in the whole population.';
COMMENT ON COLUMN main.impact_shown.conf_high IS 'Upper confidence limit for it.';
COMMENT ON COLUMN main.impact_shown.worst_low IS 'The least ratio over every assignment of the unknown groups and decisions.';
COMMENT ON COLUMN main.impact_shown.worst_high IS 'The greatest.';
COMMENT ON COLUMN main.impact_shown.verdict IS 'The confidence interval against min_ratio: within, outside or undetermined.';
COMMENT ON COLUMN main.impact_shown.estimate IS 'The impact ratio in the whole population, by the headline estimator.';
COMMENT ON COLUMN main.impact_shown.comparator IS 'The group with the highest counted rate.';
COMMENT ON COLUMN main.impact_shown.small IS 'Whether the group has under 2% of all people.';
COMMENT ON COLUMN main.impact_shown.ratio_to_large IS 'The rate over the highest among the groups that are not small.';
COMMENT ON COLUMN main.impact_shown.n_unknown IS 'The people whose group in this attribute is unknown.';
COMMENT ON COLUMN main.impact_shown.n_undecided IS 'The people in the group whose decision is unknown.';
COMMENT ON COLUMN main.impact_shown.note IS 'Why a value is NULL, or what to know about it.';
COMMENT ON COLUMN main.impact_shown.status IS 'As in gaps.';
