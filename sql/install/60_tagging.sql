-- Tagging. A tagger is defined by its trigger alone; src/pg/tagger/tagger.h gives the form.

CREATE FUNCTION mlcseq_internal.tag_row() RETURNS trigger
LANGUAGE c VOLATILE PARALLEL UNSAFE
AS 'MODULE_PATHNAME', 'mlcseq_tag_row';

-- src/pg/tagger/companions.h has the triggers that use these three.
CREATE FUNCTION mlcseq_internal.follow_row() RETURNS trigger
LANGUAGE c VOLATILE PARALLEL UNSAFE
AS 'MODULE_PATHNAME', 'mlcseq_follow_row';

CREATE FUNCTION mlcseq_internal.watch_link() RETURNS trigger
LANGUAGE c VOLATILE PARALLEL UNSAFE
AS 'MODULE_PATHNAME', 'mlcseq_watch_link';

CREATE FUNCTION mlcseq_internal.is_persons_write(tagger bigint) RETURNS boolean
LANGUAGE c VOLATILE STRICT PARALLEL UNSAFE
AS 'MODULE_PATHNAME', 'mlcseq_is_persons_write';

CREATE FUNCTION mlcseq_internal.tagger_ids() RETURNS TABLE (id bigint, tbl oid)
LANGUAGE c STABLE PARALLEL SAFE ROWS 10
AS 'MODULE_PATHNAME', 'mlcseq_tagger_ids';

-- The trigger acts as the table's owner, so the TRIGGER privilege must not suffice to attach it.
-- Revoking EXECUTE would stop owners from adding partitions, and from restoring a table.
CREATE FUNCTION mlcseq.check_new_trigger() RETURNS event_trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    tables oid[];
    ids text[]; -- of the taggers whose links they watch
    table_name name;
BEGIN
    SELECT array_agg(t.tgrelid),
           array_agg(split_part(encode(t.tgargs, 'escape'), E'\\000', 1))
               FILTER (WHERE p.proname = 'watch_link')
    INTO tables, ids
    FROM pg_event_trigger_ddl_commands() AS command
    JOIN pg_trigger AS t ON t.tableoid = command.classid AND t.oid = command.objid
    JOIN pg_proc AS p ON p.oid = t.tgfoid
    WHERE p.proname IN ('tag_row', 'follow_row', 'watch_link')
          AND p.pronamespace = 'mlcseq_internal'::regnamespace;
    IF tables IS NULL THEN
        RETURN;
    END IF;

    SELECT relname INTO table_name
    FROM pg_class WHERE oid = ANY (tables) AND NOT pg_has_role(relowner, 'USAGE');
    IF FOUND THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('must be owner of table %s', table_name),
            HINT = 'A tagger works with the owner''s rights, so only the owner controls it.';
    END IF;

    SELECT c.relname INTO table_name
    FROM mlcseq_internal.tagger_ids() AS other
    JOIN pg_class AS c ON c.oid = other.tbl
    WHERE NOT pg_has_role(c.relowner, 'USAGE') AND (other.id::text = ANY (ids) OR other.id IN (
        SELECT own.id FROM mlcseq_internal.tagger_ids() AS own WHERE own.tbl = ANY (tables)));
    IF FOUND THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('permission denied to share the queue of table %s', table_name),
            HINT = 'Install the tagger with mlc_auto_tag, which gives it an id of its own.';
    END IF;
END
$$;

CREATE EVENT TRIGGER mlcseq_check_new_trigger ON ddl_command_end
WHEN TAG IN ('CREATE TRIGGER', 'CREATE SCHEMA')
EXECUTE FUNCTION mlcseq.check_new_trigger();

CREATE FUNCTION @extschema@.mlc_auto_tag(
    tbl regclass, text_column name, tag_column name, model text DEFAULT NULL,
    options jsonb DEFAULT NULL)
RETURNS void
LANGUAGE c VOLATILE PARALLEL UNSAFE
AS 'MODULE_PATHNAME', 'mlcseq_auto_tag';

COMMENT ON FUNCTION @extschema@.mlc_auto_tag(regclass, name, name, text, jsonb)
IS 'tag the rows of a table as they are written';

CREATE FUNCTION @extschema@.mlc_auto_tag(
    tbl regclass, text_columns name[], tag_column name, model text DEFAULT NULL,
    options jsonb DEFAULT NULL)
RETURNS void
LANGUAGE c VOLATILE PARALLEL UNSAFE
AS 'MODULE_PATHNAME', 'mlcseq_auto_tag_columns';

COMMENT ON FUNCTION @extschema@.mlc_auto_tag(regclass, name[], name, text, jsonb)
IS 'tag the rows of a table as they are written, from several columns joined by newlines';

CREATE FUNCTION @extschema@.mlc_stop_tagging(tbl regclass, tag_column name) RETURNS void
LANGUAGE c VOLATILE PARALLEL UNSAFE
AS 'MODULE_PATHNAME', 'mlcseq_stop_tagging';

COMMENT ON FUNCTION @extschema@.mlc_stop_tagging(regclass, name)
IS 'remove a tagger, and keep its column';

CREATE PROCEDURE @extschema@.mlc_backfill(tbl regclass, tag_column name, options jsonb DEFAULT NULL)
LANGUAGE c
AS 'MODULE_PATHNAME', 'mlcseq_backfill';

COMMENT ON PROCEDURE @extschema@.mlc_backfill(regclass, name, jsonb)
IS 'tag the rows that have no tags or outdated ones, in committed batches';

CREATE FUNCTION @extschema@.mlc_tag_batch(tbl regclass, tag_column name, n bigint DEFAULT 1000)
RETURNS bigint
LANGUAGE c VOLATILE PARALLEL UNSAFE
AS 'MODULE_PATHNAME', 'mlcseq_tag_batch';

COMMENT ON FUNCTION @extschema@.mlc_tag_batch(regclass, name, bigint)
IS 'tag up to n rows that have no tags or outdated ones, and return how many';

CREATE FUNCTION @extschema@.mlc_is_auto(tagged_row anyelement, tag_column name) RETURNS boolean
LANGUAGE c STABLE STRICT PARALLEL RESTRICTED COST 50
AS 'MODULE_PATHNAME', 'mlcseq_is_auto';

COMMENT ON FUNCTION @extschema@.mlc_is_auto(anyelement, name)
IS 'whether a tagger wrote a row''s tags, and nobody has changed them since';

CREATE FUNCTION @extschema@.mlc_confirm(tagged_row anyelement, tag_column name) RETURNS boolean
LANGUAGE c VOLATILE STRICT PARALLEL UNSAFE
AS 'MODULE_PATHNAME', 'mlcseq_confirm';

COMMENT ON FUNCTION @extschema@.mlc_confirm(anyelement, name)
IS 'make a row''s tags a person''s, and return whether they were not';

-- src/pg/provenance/mask.c puts the next two into a training query.
CREATE FUNCTION mlcseq_internal.lacks_labels(tagged_row anyelement, tag_column name) RETURNS boolean
LANGUAGE c STABLE STRICT PARALLEL RESTRICTED COST 50
AS 'MODULE_PATHNAME', 'mlcseq_lacks_labels';

CREATE FUNCTION mlcseq_internal.lacks_labels_at(tbl oid, location tid, tag_column name)
RETURNS boolean
LANGUAGE c STABLE STRICT PARALLEL RESTRICTED COST 50
AS 'MODULE_PATHNAME', 'mlcseq_lacks_labels_at';

-- mlc_auto_tag calls it for each row, where the records of provenance are not yet what it needs.
CREATE FUNCTION mlcseq_internal.record_author(
    tagged_row anyelement, tag_column name, text_columns name[])
RETURNS boolean
LANGUAGE c VOLATILE STRICT PARALLEL UNSAFE
AS 'MODULE_PATHNAME', 'mlcseq_record_author';

CREATE FUNCTION mlcseq_internal.taggers()
RETURNS TABLE (
    id bigint, tbl regclass, tag_column name, model text, mode text, text_columns name[],
    options text)
LANGUAGE c STABLE PARALLEL SAFE ROWS 10
AS 'MODULE_PATHNAME', 'mlcseq_taggers';

-- Why the table's owner cannot use the model, or NULL.
CREATE FUNCTION mlcseq_internal.model_problem(tbl regclass, model text) RETURNS text
LANGUAGE c STABLE STRICT PARALLEL RESTRICTED
AS 'MODULE_PATHNAME', 'mlcseq_model_problem';

CREATE FUNCTION mlcseq_internal.learning_problem(tbl regclass, model text) RETURNS text
LANGUAGE c STABLE STRICT PARALLEL RESTRICTED
AS 'MODULE_PATHNAME', 'mlcseq_learning_problem';

-- What this transaction will add to mlcseq.tag_counts.
CREATE FUNCTION mlcseq_internal.uncommitted_count(tagger bigint, tbl regclass, is_corrected boolean)
RETURNS bigint
LANGUAGE c STABLE STRICT PARALLEL RESTRICTED
AS 'MODULE_PATHNAME', 'mlcseq_uncommitted_count';

-- The counts and the error tell of rows that a policy may hide, so they are for the owner alone.
CREATE VIEW @extschema@.mlc_taggers WITH (security_barrier) AS
SELECT t.tbl, t.tag_column, t.model, t.mode,
       (SELECT count(DISTINCT q.key) FROM mlcseq.tag_queue AS q
        WHERE q.tagger = t.id AND q.due < 'infinity') AS backlog,
       (SELECT count(DISTINCT q.key) FROM mlcseq.tag_queue AS q
        WHERE q.tagger = t.id AND q.due = 'infinity') AS failed,
       t.text_columns, t.options::jsonb AS options,
       coalesce((SELECT min(q.error) FROM mlcseq.tag_queue AS q
                 WHERE q.tagger = t.id AND q.due = 'infinity'),
                mlcseq_internal.model_problem(t.tbl, t.model),
                CASE WHEN (t.options::jsonb ->> 'learn')::boolean
                     THEN mlcseq_internal.learning_problem(t.tbl, t.model) END,
                (SELECT 'min_precision is above the model''s max_precision of '
                        || (v.metrics ->> 'max_precision')
                 FROM @extschema@.mlc_versions AS v
                 WHERE v.name = split_part(t.model, '@', 1)
                   AND (t.model = v.name AND v.active OR t.model = v.name || '@' || v.version)
                   AND v.metrics -> 'max_precision' < t.options::jsonb -> 'min_precision')) AS error,
       (SELECT coalesce(sum(n.tagged), 0)::bigint FROM mlcseq.tag_counts AS n WHERE n.tagger = t.id)
           + mlcseq_internal.uncommitted_count(t.id, t.tbl, false) AS tagged,
       (SELECT coalesce(sum(n.corrected), 0)::bigint FROM mlcseq.tag_counts AS n WHERE n.tagger = t.id)
           + mlcseq_internal.uncommitted_count(t.id, t.tbl, true) AS corrected
FROM mlcseq_internal.taggers() AS t
JOIN pg_class AS c ON c.oid = t.tbl::oid
WHERE pg_has_role(c.relowner, 'USAGE');

COMMENT ON VIEW @extschema@.mlc_taggers IS 'each tagger, with the rows that wait for it';

GRANT SELECT ON @extschema@.mlc_taggers TO PUBLIC;

