# A person's edits to links, against the tagger's. Learning must not fail either of two writers.

setup
{
    CREATE EXTENSION mlcseq;
    CREATE TABLE t (body text, label text);
    INSERT INTO t VALUES ('rye loaf', 'baking'), ('prune the roses', 'garden');
    DO $$BEGIN PERFORM mlc_train('m', 'TABLE t'); END$$;
    CREATE TABLE docs (id int PRIMARY KEY, body text);
    CREATE TABLE links (id int REFERENCES docs DEFERRABLE INITIALLY DEFERRED, tag text, UNIQUE (id, tag));
    CREATE TABLE notes (id int, body text, tags text[]);
    INSERT INTO docs VALUES (2, 'roses');
    DO $$BEGIN
        PERFORM mlc_auto_tag('docs', 'body', 'tag', 'm', jsonb_build_object('k', 1, 'into', 'links'));
        PERFORM mlc_auto_tag('notes', 'body', 'tags', 'm', jsonb_build_object('learn', true));
    END$$;
    INSERT INTO docs VALUES (1, 'loaf');
}

teardown
{
    SET client_min_messages = warning;
    DROP TABLE t, docs, links, notes;
    DROP EXTENSION mlcseq;
}

session one
step begin_one { BEGIN; }
step edit { UPDATE docs SET body = 'roses' WHERE id = 1; }
step edit_back { UPDATE docs SET body = 'rye' WHERE id = 1; }
step batch { SELECT mlc_tag_batch('docs', 'tag'); }
step commit_one { COMMIT; }
step show { SELECT *, mlc_is_auto(links, 'tag') FROM links ORDER BY id, tag; }
step note { INSERT INTO notes VALUES (1, 'tulips', ARRAY['garden']), (2, 'tulips', ARRAY['garden']); }
step correct { UPDATE notes SET tags = ARRAY['bulbs'] WHERE id = 1; }
step examples { SELECT body, labels, (SELECT count(*) FROM notes) AS notes FROM mlc_examples; }

session two
step begin_two { BEGIN; }
step begin_repeatable { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM links; }
step add { INSERT INTO links VALUES (1, 'garden'); }
step add_other { INSERT INTO links VALUES (2, 'garden'); }
step remove { DELETE FROM links WHERE id = 1; }
step confirm { SELECT mlc_confirm(links, 'tag') FROM links WHERE id = 1; }
step delete_note { DELETE FROM notes WHERE id = 2; }
step commit_two { COMMIT; }

# A plain INSERT takes over a link that it could not see, at any isolation level.
permutation begin_one edit add commit_one show
permutation begin_one batch add_other commit_one show
permutation begin_repeatable batch add_other commit_two show

# The tagger leaves a link to a person who is adding, removing or confirming it.
permutation begin_two add edit commit_two show
permutation begin_two add_other batch commit_two batch show
permutation begin_two remove edit_back commit_two show
permutation begin_two confirm edit commit_two show

# Two rows share an example, which goes with either.
permutation note begin_repeatable correct delete_note commit_two examples
