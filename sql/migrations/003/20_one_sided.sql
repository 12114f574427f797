CREATE TABLE result.one_sided (
    run_id INTEGER NOT NULL, position INTEGER NOT NULL,
    target VARCHAR, metric VARCHAR, level VARCHAR, reference VARCHAR, low DOUBLE, high DOUBLE,
    conf_low DOUBLE, conf_high DOUBLE, verdict VARCHAR, assumes VARCHAR, note VARCHAR
);
CREATE VIEW main.one_sided AS SELECT * EXCLUDE (position) FROM result.one_sided ORDER BY run_id, position;
COMMENT ON VIEW main.one_sided IS 'Each gap under the assumption of --unseen-rate: its bounds, with confidence limits.';
COMMENT ON COLUMN main.one_sided.run_id IS 'The run.';
COMMENT ON COLUMN main.one_sided.target IS 'complete_data (had nothing been missing) or deployed (the model as it runs).';
COMMENT ON COLUMN main.one_sided.metric IS 'What is measured in each group.';
COMMENT ON COLUMN main.one_sided.level IS 'The group.';
COMMENT ON COLUMN main.one_sided.reference IS 'The group that is subtracted.';
COMMENT ON COLUMN main.one_sided.low IS 'Lower bound on the gap in these rows, as in bounds.';
COMMENT ON COLUMN main.one_sided.high IS 'Upper bound on the gap in these rows, as in bounds.';
COMMENT ON COLUMN main.one_sided.conf_low IS 'Lower confidence limit for the gap in the population.';
COMMENT ON COLUMN main.one_sided.conf_high IS 'Upper confidence limit for the gap in the population.';
COMMENT ON COLUMN main.one_sided.verdict IS 'within, outside or undetermined, if the assumption holds.';
COMMENT ON COLUMN main.one_sided.assumes IS 'The assumption.';
COMMENT ON COLUMN main.one_sided.note IS 'Why a value is NULL, or what to know about it.';

COMMENT ON VIEW main.bounds IS 'Identification bounds and error bounds on each gap. Only proxy adds sampling error to the first kind.';
COMMENT ON COLUMN main.rates.estimator IS 'complete_case, ipw, aipw, mi, proxy_weighted or proxy_linear.';
COMMENT ON COLUMN main.gaps.estimator IS 'As in rates.';
COMMENT ON COLUMN main.bounds.method IS 'worst_case, worst_case_model, one_sided, proxy, fixed_model or uniform.';
