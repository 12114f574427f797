-- A status code for each result, so that nothing has to read the English of its note.
ALTER TABLE result.rates ADD COLUMN status VARCHAR;
ALTER TABLE result.gaps ADD COLUMN status VARCHAR;
ALTER TABLE result.parity ADD COLUMN status VARCHAR;
ALTER TABLE result.tipping ADD COLUMN status VARCHAR;

-- Runs of format 1 have only their notes. A note may give several reasons, and the first listed here wins.
CREATE TEMP MACRO status_of(note) AS CASE
    WHEN note LIKE '%Undefined: % has no usable %' THEN 'undefined'
    WHEN note LIKE '%Undefined: the weights are too unstable%' THEN 'unstable'
    WHEN note LIKE '%The usable rows are a single sampling unit%' THEN 'single_unit'
    WHEN note LIKE '%Overlap fails in %' THEN 'poor_overlap'
    WHEN note LIKE '% has an effective sample size of %' THEN 'thin'
    WHEN note LIKE '%No interval: the usable rows do not vary%' THEN 'no_variation'
    ELSE 'ok'
END;
UPDATE result.rates SET status = status_of(note);
UPDATE result.gaps SET status = status_of(note);
UPDATE result.parity SET status = status_of(note);
DROP MACRO status_of;

UPDATE result.tipping SET status = CASE
    WHEN note LIKE 'Undefined: %' THEN 'undefined'
    WHEN note LIKE 'No gamma up to %' THEN 'never'
    WHEN note = 'The estimate is 0.' OR note LIKE '% already %' THEN 'already'
    ELSE 'ok'
END;

-- As text, since the order of the keys is the order of the tables and their columns.
UPDATE meta.runs
SET layout = regexp_replace(layout, '("(?:rates|gaps|parity|tipping)": \{[^}]+)\}', '\1, "status": "str"}', 'g')
WHERE kind = 'audit';
