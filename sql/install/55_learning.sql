-- Learning in use. src/pg/learn/learn.h has the rules, and src/pg/catalog/examples.c the columns.

-- The bytes are UTF-8 in any database, so that an imported example keeps every character.
CREATE TABLE mlcseq.examples (
    name text COLLATE "C",
    number bigint, -- counts up within a model
    key bigint NOT NULL, -- of the text's words; 0 in a tombstone, whose bytes are empty
    follows_pruning boolean NOT NULL,
    writer bigint NOT NULL, -- the transaction on this server, with its epoch
    command bigint NOT NULL,
    learnt_at timestamptz NOT NULL,
    labels bytea NOT NULL, -- as they were given; see src/model/overlay_bytes.h
    body bytea NOT NULL,
    encoding bytea NOT NULL, -- what the model's encoder made of the text
    PRIMARY KEY (name, number)
);

-- ANALYZE would keep a copy of a text that is then forgotten.
ALTER TABLE mlcseq.examples
    ALTER labels SET STATISTICS 0, ALTER body SET STATISTICS 0, ALTER encoding SET STATISTICS 0,
    ALTER encoding SET STORAGE EXTERNAL;

CREATE INDEX examples_by_key ON mlcseq.examples (name, key, number);
CREATE INDEX examples_by_writer ON mlcseq.examples (name, writer, command);

CREATE FUNCTION mlcseq.record_writer() RETURNS trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'mlcseq_record_writer';

CREATE TRIGGER record_writer BEFORE INSERT OR UPDATE ON mlcseq.examples
FOR EACH ROW EXECUTE FUNCTION mlcseq.record_writer();

ALTER TABLE mlcseq.examples ENABLE ALWAYS TRIGGER record_writer;

CREATE FUNCTION @extschema@.mlc_learn(model text, body text, labels text[]) RETURNS void
LANGUAGE c VOLATILE PARALLEL UNSAFE
AS 'MODULE_PATHNAME', 'mlcseq_learn';

COMMENT ON FUNCTION @extschema@.mlc_learn(text, text, text[])
IS 'give a model an example, which takes effect without training';

CREATE FUNCTION @extschema@.mlc_forget(model text, body text) RETURNS boolean
LANGUAGE c VOLATILE PARALLEL UNSAFE
AS 'MODULE_PATHNAME', 'mlcseq_forget';

COMMENT ON FUNCTION @extschema@.mlc_forget(text, text)
IS 'remove the example with this text, and return whether there was one';

CREATE FUNCTION @extschema@.mlc_relabel(model text, label text, new_label text) RETURNS void
LANGUAGE c VOLATILE PARALLEL UNSAFE
AS 'MODULE_PATHNAME', 'mlcseq_relabel';

COMMENT ON FUNCTION @extschema@.mlc_relabel(text, text, text)
IS 'rename a label, merge it into another, or retire it if the new label is NULL';

-- No rows for a role other than the owner.
CREATE FUNCTION mlcseq_internal.examples_of(model text)
RETURNS TABLE (body text, labels text[], learnt_at timestamptz)
LANGUAGE c STABLE STRICT PARALLEL SAFE COST 1000 ROWS 100
AS 'MODULE_PATHNAME', 'mlcseq_examples_of';

-- The function hides other roles' examples, so the view needs no barrier.
CREATE VIEW @extschema@.mlc_examples AS
SELECT m.name COLLATE "C", e.body, e.labels, e.learnt_at
FROM mlcseq_internal.usable_models() AS m
CROSS JOIN mlcseq_internal.examples_of(m.name) AS e;

COMMENT ON VIEW @extschema@.mlc_examples IS 'the examples that your models have been given';

GRANT SELECT ON @extschema@.mlc_examples TO PUBLIC;

