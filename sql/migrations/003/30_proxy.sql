-- Group probabilities.
CREATE TABLE result.proxy_calibration (
    run_id INTEGER NOT NULL, position INTEGER NOT NULL,
    level VARCHAR, n_rows BIGINT, n_members BIGINT, mean_probability DOUBLE, share DOUBLE, intercept DOUBLE,
    intercept_low DOUBLE, intercept_high DOUBLE, slope DOUBLE, slope_low DOUBLE, slope_high DOUBLE, p_value DOUBLE,
    note VARCHAR
);
CREATE VIEW main.proxy_calibration AS SELECT * EXCLUDE (position) FROM result.proxy_calibration ORDER BY run_id, position;
COMMENT ON VIEW main.proxy_calibration IS 'The group probabilities as given, against the groups that are known.';
COMMENT ON COLUMN main.proxy_calibration.run_id IS 'The run.';
COMMENT ON COLUMN main.proxy_calibration.level IS 'The group.';
COMMENT ON COLUMN main.proxy_calibration.n_rows IS 'Rows that have both a known group and probabilities.';
COMMENT ON COLUMN main.proxy_calibration.n_members IS 'Those of them that are in this group.';
COMMENT ON COLUMN main.proxy_calibration.mean_probability IS 'Their mean probability of this group.';
COMMENT ON COLUMN main.proxy_calibration.share IS 'The share of them that is in this group.';
COMMENT ON COLUMN main.proxy_calibration.intercept IS 'Of the logistic regression of the group on the logit of its probability; 0 if calibrated.';
COMMENT ON COLUMN main.proxy_calibration.intercept_low IS 'Its lower confidence limit.';
COMMENT ON COLUMN main.proxy_calibration.intercept_high IS 'Its upper confidence limit.';
COMMENT ON COLUMN main.proxy_calibration.slope IS 'Of the same regression; 1 if calibrated.';
COMMENT ON COLUMN main.proxy_calibration.slope_low IS 'Its lower confidence limit.';
COMMENT ON COLUMN main.proxy_calibration.slope_high IS 'Its upper confidence limit.';
COMMENT ON COLUMN main.proxy_calibration.p_value IS 'Of the score test that the intercept is 0 and the slope 1.';
COMMENT ON COLUMN main.proxy_calibration.note IS 'Why a value is NULL, or what to know about it.';
