-- The gaps within each value of a column.
CREATE TABLE result.slices (
    run_id INTEGER NOT NULL, position INTEGER NOT NULL,
    target VARCHAR, slice VARCHAR, metric VARCHAR, level VARCHAR, reference VARCHAR, estimator VARCHAR,
    estimate DOUBLE, std_error DOUBLE, conf_low DOUBLE, conf_high DOUBLE, verdict VARCHAR, note VARCHAR,
    status VARCHAR
);
CREATE VIEW main.slices AS SELECT * EXCLUDE (position) FROM result.slices ORDER BY run_id, position;
COMMENT ON VIEW main.slices IS 'The gaps within each slice, in their natural order, with pointwise intervals.';
COMMENT ON COLUMN main.slices.run_id IS 'The run.';
COMMENT ON COLUMN main.slices.target IS 'complete_data (had nothing been missing) or deployed (the model as it runs).';
COMMENT ON COLUMN main.slices.slice IS 'The value of the column given to --by, as text; (unknown) for rows with none.';
COMMENT ON COLUMN main.slices.metric IS 'What is measured in each group.';
COMMENT ON COLUMN main.slices.level IS 'The group.';
COMMENT ON COLUMN main.slices.reference IS 'The group that is subtracted, the same in every slice.';
COMMENT ON COLUMN main.slices.estimator IS 'As in gaps.';
COMMENT ON COLUMN main.slices.estimate IS 'The estimate; NULL where it is undefined.';
COMMENT ON COLUMN main.slices.std_error IS 'Its standard error.';
COMMENT ON COLUMN main.slices.conf_low IS 'Lower confidence limit.';
COMMENT ON COLUMN main.slices.conf_high IS 'Upper confidence limit.';
COMMENT ON COLUMN main.slices.verdict IS 'As in gaps. It does not allow for the number of slices.';
COMMENT ON COLUMN main.slices.note IS 'Why a value is NULL, or what to know about it.';
COMMENT ON COLUMN main.slices.status IS 'As in gaps.';

CREATE TABLE result.slice_tests (
    run_id INTEGER NOT NULL, position INTEGER NOT NULL,
    target VARCHAR, metric VARCHAR, level VARCHAR, reference VARCHAR, estimator VARCHAR, n_slices BIGINT,
    statistic DOUBLE, df DOUBLE, df_denominator DOUBLE, p_value DOUBLE, p_adjusted DOUBLE, differs BOOLEAN,
    note VARCHAR, status VARCHAR
);
CREATE VIEW main.slice_tests AS SELECT * EXCLUDE (position) FROM result.slice_tests ORDER BY run_id, position;
COMMENT ON VIEW main.slice_tests IS 'For each gap, a Wald test that it is the same in every slice.';
COMMENT ON COLUMN main.slice_tests.run_id IS 'The run.';
COMMENT ON COLUMN main.slice_tests.target IS 'complete_data (had nothing been missing) or deployed (the model as it runs).';
COMMENT ON COLUMN main.slice_tests.metric IS 'What is measured in each group.';
COMMENT ON COLUMN main.slice_tests.level IS 'The group.';
COMMENT ON COLUMN main.slice_tests.reference IS 'The group that is subtracted, the same in every slice.';
COMMENT ON COLUMN main.slice_tests.estimator IS 'The headline estimator.';
COMMENT ON COLUMN main.slice_tests.n_slices IS 'The slices that have a say: those whose gap is sound.';
COMMENT ON COLUMN main.slice_tests.statistic IS 'The Wald chi-squared; NULL where there is no test.';
COMMENT ON COLUMN main.slice_tests.df IS 'Its degrees of freedom, one less than n_slices.';
COMMENT ON COLUMN main.slice_tests.df_denominator IS 'Those of the F distribution that allows for estimating the variances.';
COMMENT ON COLUMN main.slice_tests.p_value IS 'From that F distribution.';
COMMENT ON COLUMN main.slice_tests.p_adjusted IS 'With Bonferroni''s adjustment for all tests of the target.';
COMMENT ON COLUMN main.slice_tests.differs IS 'Whether p_adjusted is under 1 - conf_level, and the status is ok.';
COMMENT ON COLUMN main.slice_tests.note IS 'Why a value is NULL, or what to know about it.';
COMMENT ON COLUMN main.slice_tests.status IS 'ok, withheld or undefined.';

CREATE TABLE result.slice_counts (
    run_id INTEGER NOT NULL, position INTEGER NOT NULL,
    target VARCHAR, slice VARCHAR, level VARCHAR, name VARCHAR, value DOUBLE
);
CREATE VIEW main.slice_counts AS SELECT * EXCLUDE (position) FROM result.slice_counts ORDER BY run_id, position;
COMMENT ON VIEW main.slice_counts IS 'The people behind each slice''s gaps. Reports use it to hide small cells, and never show it.';
COMMENT ON COLUMN main.slice_counts.run_id IS 'The run.';
COMMENT ON COLUMN main.slice_counts.target IS 'complete_data (had nothing been missing) or deployed (the model as it runs).';
COMMENT ON COLUMN main.slice_counts.slice IS 'The value of the column given to --by, as text; (unknown) for rows with none.';
COMMENT ON COLUMN main.slice_counts.level IS 'The group.';
COMMENT ON COLUMN main.slice_counts.name IS 'As in diagnostics: n_rows, n_usable, or n_for_ and a metric.';
COMMENT ON COLUMN main.slice_counts.value IS 'The number of people.';
