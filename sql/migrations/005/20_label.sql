-- A column of its own, since R reads a store without the JSON extension. Replacing a view drops its comments.
ALTER TABLE meta.runs ADD COLUMN label VARCHAR;

CREATE OR REPLACE VIEW main.runs AS
SELECT run_id, kind, created_at, seed, data_hash, options, facts, versions, label FROM meta.runs ORDER BY run_id;

COMMENT ON VIEW main.runs IS 'Finished runs. Each result view joins to this one on run_id.';
COMMENT ON COLUMN main.runs.run_id IS 'The id that `report --run` takes. Never reused.';
COMMENT ON COLUMN main.runs.kind IS 'audit, comparison or simulation.';
COMMENT ON COLUMN main.runs.created_at IS 'When the run was stored, in UTC.';
COMMENT ON COLUMN main.runs.seed IS 'The seed from which every random draw was derived.';
COMMENT ON COLUMN main.runs.data_hash IS 'Digest of the data that was read; NULL if the run has no single data set.';
COMMENT ON COLUMN main.runs.options IS 'What was asked for, as JSON.';
COMMENT ON COLUMN main.runs.facts IS 'What was decided or found on the way, as JSON.';
COMMENT ON COLUMN main.runs.versions IS 'Versions of Python and the libraries, as JSON.';
COMMENT ON COLUMN main.runs.label IS 'The name given with --label; NULL without one. Several runs may share it.';
