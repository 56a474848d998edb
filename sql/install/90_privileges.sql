-- ALTER DEFAULT PRIVILEGES may have opened the new schemas and tables to other roles. A schema mlcseq
-- that was there before keeps its grants, and so does whatever else is in it.
DO $$
DECLARE
    statement text;
BEGIN
    FOR statement IN
        SELECT DISTINCT format('REVOKE ALL ON %s FROM %s', object,
                               CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END)
        FROM (SELECT tableoid, oid, 'SCHEMA ' || oid::regnamespace, nspacl, nspowner FROM pg_namespace
              UNION ALL
              SELECT tableoid, oid, oid::regclass::text, relacl, relowner FROM pg_class
              WHERE relname NOT LIKE 'mlc\_%') AS objects (classid, objid, object, acl, owner)
        JOIN pg_depend USING (classid, objid)
        JOIN pg_extension AS e ON e.oid = refobjid
        CROSS JOIN aclexplode(acl)
        WHERE deptype = 'e' AND extname = 'mlcseq' AND grantee <> owner
    LOOP
        EXECUTE statement;
    END LOOP;
END
$$;

-- It may also have closed the private functions, which the views and triggers call as their user.
GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA mlcseq_internal TO PUBLIC;

-- A dump names those functions and these tables, which all check the role for themselves.
GRANT USAGE ON SCHEMA mlcseq_internal TO PUBLIC;
GRANT SELECT, INSERT ON mlcseq_internal.model_dump, mlcseq_internal.tagger_dump TO PUBLIC;

CREATE FUNCTION mlcseq.refuse_write() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RAISE insufficient_privilege USING
        MESSAGE = format('permission denied to write to table mlcseq.%I', TG_TABLE_NAME),
        DETAIL = 'Its rows decide which query runs as which role.',
        HINT = 'Use the functions of mlcseq, or do this as a superuser.';
END
$$;

-- pg_write_all_data needs no grant, and must not be a way to run a query as a superuser.
-- It does not give TRIGGER, which the tables' owner has.
CREATE TRIGGER owner_only BEFORE INSERT OR UPDATE ON mlcseq.models
WHEN (NOT has_table_privilege('mlcseq.models'::regclass, 'TRIGGER'))
EXECUTE FUNCTION mlcseq.refuse_write();

CREATE TRIGGER owner_only BEFORE INSERT OR UPDATE ON mlcseq.versions
WHEN (NOT has_table_privilege('mlcseq.versions'::regclass, 'TRIGGER'))
EXECUTE FUNCTION mlcseq.refuse_write();

CREATE TRIGGER owner_only BEFORE INSERT OR UPDATE ON mlcseq.jobs
WHEN (NOT has_table_privilege('mlcseq.jobs'::regclass, 'TRIGGER'))
EXECUTE FUNCTION mlcseq.refuse_write();
