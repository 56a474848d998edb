-- Fills "docs" from the output of debtags.awk, given on standard input.

CREATE TEMP TABLE packages (name text, source text, description text, tags text);
\copy packages FROM pstdin

-- Packages built from one source read alike, so they stay on one side of the split.
-- Tags that end in TODO or start with "special" are the taggers' notes, not topics.
CREATE TABLE docs AS
SELECT name || ': ' || description AS body,
       array_agg(tag ORDER BY tag) AS tags,
       get_byte(sha256(convert_to(source, 'UTF8')), 0) % 8 = 0 AS held_out
FROM packages, regexp_split_to_table(tags, '[, ]+') AS tag
WHERE tag !~ '^$|TODO$|^special::'
GROUP BY name, source, description
ORDER BY name;

CREATE TABLE questions (body) AS VALUES
    ('a chess game for the terminal'),
    ('convert and edit MP3 audio files'),
    ('Perl module to query SQL databases');

SELECT count(*) AS total FROM docs \gset
\echo Loaded :total package descriptions from apt, tagged by the Debtags contributors.
