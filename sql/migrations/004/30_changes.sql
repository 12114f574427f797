-- The paired changes from a baseline.
CREATE TABLE result.changes (
    run_id INTEGER NOT NULL, position INTEGER NOT NULL,
    target VARCHAR, metric VARCHAR, level VARCHAR, reference VARCHAR, estimator VARCHAR, estimate DOUBLE,
    std_error DOUBLE, conf_low DOUBLE, conf_high DOUBLE, verdict VARCHAR, note VARCHAR, status VARCHAR, gap DOUBLE,
    baseline_gap DOUBLE, size VARCHAR
);
CREATE VIEW main.changes AS SELECT * EXCLUDE (position) FROM result.changes ORDER BY run_id, position;
COMMENT ON VIEW main.changes IS 'The change in each gap from the baseline to this model, on the same rows.';
COMMENT ON COLUMN main.changes.run_id IS 'The run.';
COMMENT ON COLUMN main.changes.target IS 'complete_data (had nothing been missing) or deployed (the model as it runs).';
COMMENT ON COLUMN main.changes.metric IS 'What is measured in each group.';
COMMENT ON COLUMN main.changes.level IS 'The group.';
COMMENT ON COLUMN main.changes.reference IS 'The group that it is compared with.';
COMMENT ON COLUMN main.changes.estimator IS 'As in gaps. complete_case uses the rows that are complete for both models.';
COMMENT ON COLUMN main.changes.estimate IS 'This model''s gap minus the baseline''s; NULL where either is undefined.';
COMMENT ON COLUMN main.changes.std_error IS 'Its paired standard error.';
COMMENT ON COLUMN main.changes.conf_low IS 'Lower confidence limit.';
COMMENT ON COLUMN main.changes.conf_high IS 'Upper confidence limit.';
COMMENT ON COLUMN main.changes.verdict IS 'The interval against the tolerance: whether the gap moved by less (within) or more (outside), for better or worse.';
COMMENT ON COLUMN main.changes.note IS 'Why a value is NULL, or what to know about it.';
COMMENT ON COLUMN main.changes.status IS 'As in gaps: the gravest of the two models''.';
COMMENT ON COLUMN main.changes.gap IS 'This model''s gap.';
COMMENT ON COLUMN main.changes.baseline_gap IS 'The baseline''s gap, adjusted alike.';
COMMENT ON COLUMN main.changes.size IS 'Whether the gap is clearly nearer to 0 than the baseline''s: smaller, larger or undetermined.';

CREATE TABLE result.rate_changes (
    run_id INTEGER NOT NULL, position INTEGER NOT NULL,
    target VARCHAR, metric VARCHAR, level VARCHAR, estimator VARCHAR, estimate DOUBLE, std_error DOUBLE,
    conf_low DOUBLE, conf_high DOUBLE, note VARCHAR, status VARCHAR, rate DOUBLE, baseline_rate DOUBLE,
    n_changed DOUBLE, n_fewest DOUBLE
);
CREATE VIEW main.rate_changes AS SELECT * EXCLUDE (position) FROM result.rate_changes ORDER BY run_id, position;
COMMENT ON VIEW main.rate_changes IS 'The change in each group''s values from the baseline to this model, on the same rows.';
COMMENT ON COLUMN main.rate_changes.run_id IS 'The run.';
COMMENT ON COLUMN main.rate_changes.target IS 'complete_data (had nothing been missing) or deployed (the model as it runs).';
COMMENT ON COLUMN main.rate_changes.metric IS 'What is measured in each group.';
COMMENT ON COLUMN main.rate_changes.level IS 'The group.';
COMMENT ON COLUMN main.rate_changes.estimator IS 'As in gaps. complete_case uses the rows that are complete for both models.';
COMMENT ON COLUMN main.rate_changes.estimate IS 'This model''s value minus the baseline''s; NULL where either is undefined.';
COMMENT ON COLUMN main.rate_changes.std_error IS 'Its paired standard error.';
COMMENT ON COLUMN main.rate_changes.conf_low IS 'Lower confidence limit.';
COMMENT ON COLUMN main.rate_changes.conf_high IS 'Upper confidence limit.';
COMMENT ON COLUMN main.rate_changes.note IS 'Why a value is NULL, or what to know about it.';
COMMENT ON COLUMN main.rate_changes.status IS 'As in gaps: the gravest of the two models''.';
COMMENT ON COLUMN main.rate_changes.rate IS 'This model''s value.';
COMMENT ON COLUMN main.rate_changes.baseline_rate IS 'The baseline''s value, adjusted alike.';
COMMENT ON COLUMN main.rate_changes.n_changed IS 'The people in the group, among those with all that the metric needs, on whom the two models differ.';
COMMENT ON COLUMN main.rate_changes.n_fewest IS 'The smallest number of people whose figures the row could give away. Reports hide it under min_cell.';
