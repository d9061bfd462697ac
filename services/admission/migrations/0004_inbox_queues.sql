-- The world and the action, which say who may approve a request. It is empty in what an earlier release has filed.
ALTER TABLE inbox ADD COLUMN queue bytea NOT NULL DEFAULT '';
CREATE INDEX inbox_by_queue ON inbox (queue, index) INCLUDE (ends);
