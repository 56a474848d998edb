# A row's text leaves the model with the row, whatever others do meanwhile.

setup
{
    CREATE EXTENSION mlcseq;
    CREATE TABLE t (body text, label text);
    INSERT INTO t VALUES ('rye loaf', 'baking'), ('prune the roses', 'garden');
    CREATE TABLE notes (id int PRIMARY KEY, body text, tag text);
    CREATE TABLE docs (id int PRIMARY KEY, body text);
    CREATE TABLE links (id int REFERENCES docs ON DELETE CASCADE, tag text, UNIQUE (id, tag));
    DO $$BEGIN
        PERFORM mlc_train('m', 'TABLE t');
        PERFORM mlc_auto_tag('notes', 'body', 'tag', 'm', jsonb_build_object('k', 1, 'learn', true));
        PERFORM mlc_auto_tag('docs', 'body', 'tag', 'm', jsonb_build_object('k', 1, 'learn', true, 'into', 'links'));
    END$$;
    INSERT INTO notes VALUES (1, 'secret loaf');
    INSERT INTO docs VALUES (1, 'secret roses');
}

teardown
{
    SET client_min_messages = warning;
    DROP TABLE t, notes, docs, links;
    DROP EXTENSION mlcseq;
}

session one
step begin1 { BEGIN; }
step confirm { SELECT mlc_confirm(notes, 'tag') FROM notes; }
step link { INSERT INTO links SELECT 1, 'label' || count(*) FROM links; }
step forget { SELECT mlc_forget('m', 'secret loaf'); }
step commit1 { COMMIT; }
step examples { SELECT body, labels FROM mlc_examples; }

session two
step begin2 { BEGIN; }
step repeatable { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT FROM t; }
step impatient { SET lock_timeout = 10; }
step reset { RESET lock_timeout; }
step delete_note { DELETE FROM notes; }
step redact { UPDATE docs SET body = 'redacted'; }
step commit2 { COMMIT; }

permutation begin1 confirm delete_note commit1 examples
permutation begin2 delete_note confirm commit2 examples

# The example is newer than the snapshot.
permutation repeatable confirm delete_note commit2 examples
permutation link repeatable link redact commit2 examples

# A row whose example cannot be forgotten now stays.
permutation confirm begin1 forget impatient delete_note(*) reset commit1
