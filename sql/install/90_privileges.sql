-- ALTER DEFAULT PRIVILEGES may have opened the new schema and tables to other roles.
DO $$
DECLARE
    role_name text;
BEGIN
    FOR role_name IN
        SELECT DISTINCT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
        FROM pg_namespace AS n
        JOIN pg_class AS c ON c.relnamespace = n.oid
        CROSS JOIN aclexplode(n.nspacl || c.relacl)
        WHERE n.nspname = 'mlcseq' AND grantee <> n.nspowner
    LOOP
        EXECUTE format('REVOKE ALL ON SCHEMA mlcseq FROM %s', role_name);
        EXECUTE format('REVOKE ALL ON ALL TABLES IN SCHEMA mlcseq FROM %s', role_name);
    END LOOP;
END
$$;
