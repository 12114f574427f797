-- Follow a gap across labelled runs.
SELECT run_id, label, level, reference, estimate, conf_low, conf_high, verdict
FROM gaps
JOIN runs USING (run_id)
WHERE label IS NOT NULL AND metric = 'tpr' AND target = 'complete_data' AND estimator = 'aipw'
ORDER BY level, run_id;
