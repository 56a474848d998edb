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

CREATE FUNCTION mlcseq_internal.follow_row() RETURNS trigger
LANGUAGE c VOLATILE PARALLEL UNSAFE
AS 'MODULE_PATHNAME', 'mlcseq_follow_row';

CREATE FUNCTION mlcseq_internal.watch_link() RETURNS trigger
LANGUAGE c VOLATILE PARALLEL UNSAFE
AS 'MODULE_PATHNAME', 'mlcseq_watch_link';

CREATE FUNCTION mlcseq_internal.is_persons_write(tagger bigint) RETURNS boolean
LANGUAGE c VOLATILE STRICT PARALLEL UNSAFE
AS 'MODULE_PATHNAME', 'mlcseq_is_persons_write';

CREATE FUNCTION mlcseq_internal.lacks_labels(tagged_row anyelement, tag_column name) RETURNS boolean
LANGUAGE c STABLE STRICT PARALLEL RESTRICTED COST 50
AS 'MODULE_PATHNAME', 'mlcseq_lacks_labels';

CREATE FUNCTION mlcseq_internal.lacks_labels_at(tbl oid, location tid, tag_column name)
RETURNS boolean
LANGUAGE c STABLE STRICT PARALLEL RESTRICTED COST 50
AS 'MODULE_PATHNAME', 'mlcseq_lacks_labels_at';

CREATE FUNCTION mlcseq_internal.model_problem(tbl regclass, model text) RETURNS text
LANGUAGE c STABLE STRICT PARALLEL RESTRICTED
AS 'MODULE_PATHNAME', 'mlcseq_model_problem';

CREATE FUNCTION mlcseq_internal.learning_problem(tbl regclass, model text) RETURNS text
LANGUAGE c STABLE STRICT PARALLEL RESTRICTED
AS 'MODULE_PATHNAME', 'mlcseq_learning_problem';

CREATE FUNCTION mlcseq_internal.uncommitted_count(tagger bigint, tbl regclass, is_corrected boolean)
RETURNS bigint
LANGUAGE c STABLE STRICT PARALLEL RESTRICTED
AS 'MODULE_PATHNAME', 'mlcseq_uncommitted_count';

CREATE OR REPLACE VIEW @extschema@.mlc_taggers WITH (security_barrier) AS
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

CREATE FUNCTION mlcseq_internal.record_author(
    tagged_row anyelement, tag_column name, text_columns name[])
RETURNS boolean
LANGUAGE c VOLATILE STRICT PARALLEL UNSAFE
AS 'MODULE_PATHNAME', 'mlcseq_record_author';

CREATE FUNCTION mlcseq_internal.distribute_provenance(tbl regclass, name text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET client_min_messages = warning AS $$
DECLARE
    records text;
    table_owner regrole;
    key_type text;
BEGIN
    SELECT format('%s.%I', relnamespace::regnamespace, name), relowner INTO records, table_owner
    FROM pg_class WHERE oid = tbl;
    IF to_regclass(records) IS NOT NULL THEN
        RETURN;
    END IF;
    SELECT format_type(atttypid, atttypmod) ||
           CASE WHEN attcollation <> 0 THEN ' COLLATE ' || attcollation::regcollation ELSE '' END
    INTO key_type
    FROM pg_dist_partition
    JOIN pg_attribute ON attrelid = tbl AND attname = column_to_column_name(tbl, partkey)
    WHERE logicalrelid = tbl AND partkey IS NOT NULL;

    EXECUTE format(
        'CREATE TABLE %s (tagger bigint, content_hash bigint, key_hash bigint, nonce bigint,
             model_hash bigint NOT NULL, key_layout integer, is_auto boolean, shard_key %s,
             PRIMARY KEY (tagger, is_auto, content_hash, key_layout, key_hash, nonce%s))',
        records, coalesce(key_type, 'boolean'), CASE WHEN key_type IS NOT NULL THEN ', shard_key' END);
    EXECUTE format('ALTER TABLE %s OWNER TO %s', records, table_owner);
    EXECUTE format('COMMENT ON TABLE %s IS %L', records, 'who wrote the tags in ' || tbl);
    -- In a distributed schema, Citus has done so.
    IF NOT EXISTS (SELECT FROM pg_dist_partition WHERE logicalrelid = records::regclass) THEN
        PERFORM create_distributed_table(
            records::regclass, CASE WHEN key_type IS NOT NULL THEN 'shard_key' END,
            colocate_with => tbl::text);
    END IF;
END
$$;

CREATE FUNCTION mlcseq_internal.drop_other_provenance(names text[]) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    records regclass;
BEGIN
    FOR records IN
        SELECT oid FROM pg_class JOIN pg_dist_partition ON logicalrelid = oid
        WHERE relname ~ '^mlc_provenance_[0-9]+$' AND relname <> ALL (names)
              AND pg_has_role(relowner, 'USAGE')
    LOOP
        EXECUTE format('DROP TABLE %s', records);
    END LOOP;
END
$$;

