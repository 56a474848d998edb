-- What programs rely on. A release may add to this, and may change none of it.
\i sql/include/begin.sql
\pset format unaligned
\pset tuples_only on
CREATE VIEW own AS
SELECT objid FROM pg_depend JOIN pg_extension AS e ON e.oid = refobjid WHERE extname = 'mlcseq' AND deptype = 'e';

SELECT format(E'%s(%s)\n    %s; volatility %s, parallel %s', proname, pg_get_function_arguments(oid),
              coalesce(pg_get_function_result(oid), 'procedure'), provolatile, proparallel)
FROM pg_proc WHERE oid IN (TABLE own) AND pronamespace = 'public'::regnamespace
ORDER BY proname, pg_get_function_arguments(oid) COLLATE "C";

SELECT format('%s(%s)', relname, string_agg(attname || ' ' || format_type(atttypid, NULL), ', ' ORDER BY attnum))
FROM pg_class AS c JOIN pg_attribute ON attrelid = c.oid
WHERE c.oid IN (TABLE own) AND relnamespace = 'public'::regnamespace
GROUP BY relname ORDER BY relname;

SELECT name, vartype, unit, context FROM pg_settings WHERE name LIKE 'mlcseq.%' ORDER BY name COLLATE "C";

\i sql/include/end.sql
