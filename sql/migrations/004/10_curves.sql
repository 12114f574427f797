-- Curves along a score: calibration, and the rates and gaps across thresholds.
CREATE TABLE result.calibration (
    run_id INTEGER NOT NULL, position INTEGER NOT NULL,
    target VARCHAR, level VARCHAR, estimator VARCHAR, score DOUBLE, observed DOUBLE, conf_low DOUBLE,
    conf_high DOUBLE, n_rows BIGINT, status VARCHAR
);
CREATE VIEW main.calibration AS SELECT * EXCLUDE (position) FROM result.calibration ORDER BY run_id, position;
COMMENT ON VIEW main.calibration IS 'Calibration curves: one row for each bin of a group''s probabilities, from the lowest.';
COMMENT ON COLUMN main.calibration.run_id IS 'The run.';
COMMENT ON COLUMN main.calibration.target IS 'complete_data (had nothing been missing) or deployed (the model as it runs).';
COMMENT ON COLUMN main.calibration.level IS 'The group.';
COMMENT ON COLUMN main.calibration.estimator IS 'The headline estimator; aipw where that is mi.';
COMMENT ON COLUMN main.calibration.score IS 'The mean predicted probability of the positive class in the bin.';
COMMENT ON COLUMN main.calibration.observed IS 'The share with a positive outcome; NULL where the status allows no interval.';
COMMENT ON COLUMN main.calibration.conf_low IS 'Lower pointwise confidence limit.';
COMMENT ON COLUMN main.calibration.conf_high IS 'Upper pointwise confidence limit.';
COMMENT ON COLUMN main.calibration.n_rows IS 'The usable people in the bin.';
COMMENT ON COLUMN main.calibration.status IS 'As in gaps.';

CREATE TABLE result.thresholds (
    run_id INTEGER NOT NULL, position INTEGER NOT NULL,
    target VARCHAR, metric VARCHAR, level VARCHAR, estimator VARCHAR, threshold DOUBLE, estimate DOUBLE,
    std_error DOUBLE, conf_low DOUBLE, conf_high DOUBLE, note VARCHAR, status VARCHAR, n_flagged BIGINT
);
CREATE VIEW main.thresholds AS SELECT * EXCLUDE (position) FROM result.thresholds ORDER BY run_id, position;
COMMENT ON VIEW main.thresholds IS 'Each group''s rates and net benefit, were the score cut at other thresholds.';
COMMENT ON COLUMN main.thresholds.run_id IS 'The run.';
COMMENT ON COLUMN main.thresholds.target IS 'complete_data (had nothing been missing) or deployed (the model as it runs).';
COMMENT ON COLUMN main.thresholds.metric IS 'A confusion metric, or net_benefit.';
COMMENT ON COLUMN main.thresholds.level IS 'The group.';
COMMENT ON COLUMN main.thresholds.estimator IS 'The headline estimator; aipw where that is mi.';
COMMENT ON COLUMN main.thresholds.threshold IS 'In the score''s own units and direction. At the chosen one, the figures are those of rates and gaps.';
COMMENT ON COLUMN main.thresholds.estimate IS 'The estimate; NULL where it is undefined.';
COMMENT ON COLUMN main.thresholds.std_error IS 'Its standard error.';
COMMENT ON COLUMN main.thresholds.conf_low IS 'Lower pointwise confidence limit.';
COMMENT ON COLUMN main.thresholds.conf_high IS 'Upper pointwise confidence limit.';
COMMENT ON COLUMN main.thresholds.note IS 'Why a value is NULL, or what to know about it.';
COMMENT ON COLUMN main.thresholds.status IS 'As in gaps.';
COMMENT ON COLUMN main.thresholds.n_flagged IS 'The group''s usable people whom this threshold flags.';

CREATE TABLE result.threshold_gaps (
    run_id INTEGER NOT NULL, position INTEGER NOT NULL,
    target VARCHAR, metric VARCHAR, level VARCHAR, reference VARCHAR, estimator VARCHAR, threshold DOUBLE,
    estimate DOUBLE, std_error DOUBLE, conf_low DOUBLE, conf_high DOUBLE, verdict VARCHAR, note VARCHAR,
    status VARCHAR
);
CREATE VIEW main.threshold_gaps AS SELECT * EXCLUDE (position) FROM result.threshold_gaps ORDER BY run_id, position;
COMMENT ON VIEW main.threshold_gaps IS 'Each group''s value minus the reference group''s, were the score cut at other thresholds.';
COMMENT ON COLUMN main.threshold_gaps.run_id IS 'The run.';
COMMENT ON COLUMN main.threshold_gaps.target IS 'complete_data (had nothing been missing) or deployed (the model as it runs).';
COMMENT ON COLUMN main.threshold_gaps.metric IS 'A confusion metric, or net_benefit.';
COMMENT ON COLUMN main.threshold_gaps.level IS 'The group.';
COMMENT ON COLUMN main.threshold_gaps.reference IS 'The group that is subtracted.';
COMMENT ON COLUMN main.threshold_gaps.estimator IS 'The headline estimator; aipw where that is mi.';
COMMENT ON COLUMN main.threshold_gaps.threshold IS 'In the score''s own units and direction. At the chosen one, the figures are those of rates and gaps.';
COMMENT ON COLUMN main.threshold_gaps.estimate IS 'The estimate; NULL where it is undefined.';
COMMENT ON COLUMN main.threshold_gaps.std_error IS 'Its standard error.';
COMMENT ON COLUMN main.threshold_gaps.conf_low IS 'Lower pointwise confidence limit.';
COMMENT ON COLUMN main.threshold_gaps.conf_high IS 'Upper pointwise confidence limit.';
COMMENT ON COLUMN main.threshold_gaps.verdict IS 'The interval against the tolerance, with no allowance for the other thresholds.';
COMMENT ON COLUMN main.threshold_gaps.note IS 'Why a value is NULL, or what to know about it.';
COMMENT ON COLUMN main.threshold_gaps.status IS 'As in gaps.';
