-- Fills "docs" with the server's own settings. One in "Query Tuning / Planner Cost Constants"
-- gets each part of that category as a label.

CREATE TABLE docs AS
SELECT concat_ws(' ', name || ':', short_desc, extra_desc) AS body,
       string_to_array(category, ' / ') AS tags,
       get_byte(sha256(convert_to(name, 'UTF8')), 0) % 5 = 0 AS held_out
FROM pg_settings
ORDER BY name;

CREATE TABLE questions (body) AS VALUES
    ('log statements that run too long'),
    ('the planner''s estimate of a scan''s cost'),
    ('where the SSL certificate file is');

SELECT count(*) AS total FROM docs \gset
\echo Loaded :total descriptions from pg_settings, labelled with their categories.
