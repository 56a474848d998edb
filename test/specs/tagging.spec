# Taggers against concurrent drops, new versions and writers.

setup
{
    CREATE EXTENSION mlcseq;
    CREATE TABLE t (body text, label text);
    INSERT INTO t VALUES ('rye loaf', 'baking'), ('prune the roses', 'garden');
    CREATE TABLE docs (id int, body text);
    INSERT INTO docs VALUES (1, 'loaf'), (2, 'loaf'), (3, 'loaf');
    DO $$BEGIN PERFORM mlc_train('m', 'TABLE t'); END$$;
}

teardown
{
    SET client_min_messages = warning;
    DROP TABLE t, docs;
    DROP EXTENSION mlcseq;
}

session one
setup { SET mlcseq.progress_interval = -1; }
step install { SELECT mlc_auto_tag('docs', 'body', 'tags', 'm', jsonb_build_object('k', 1)); }
step backfill { CALL mlc_backfill('docs', 'tags'); }
step batch { SELECT mlc_tag_batch('docs', 'tags'); }
step insert_slowly
{
    INSERT INTO docs SELECT id, 'loaf' || pg_advisory_xact_lock(id) FROM generate_series(4, 5) AS id;
}
step insert { INSERT INTO docs VALUES (6, 'loaf'); }
step show { SELECT * FROM docs ORDER BY id; }
step begin_one { BEGIN; }
step commit_one { COMMIT; }

session two
step begin_two { BEGIN; }
step commit_two { COMMIT; }
step drop { SELECT mlc_drop('m'); }
step hold { SELECT pg_advisory_xact_lock(5); }
step retrain
{
    SELECT version FROM mlc_train('m', 'SELECT body, ''second'' FROM t',
                                  options => jsonb_build_object('validation', 0));
    SELECT mlc_drop('m@1');
}
step tag_by_hand { UPDATE docs SET tags = ARRAY['mine'] WHERE id = 1; }
step touch { UPDATE docs SET id = id WHERE id = 2; }

# Whichever comes second of a new tagger and a drop of its model waits, and then fails.
permutation begin_one install drop commit_one
permutation begin_two drop install commit_two

# A statement keeps the version that it began with, even once that is dropped.
permutation install begin_two hold insert_slowly retrain commit_two insert show

# A batch passes over locked rows. A backfill waits for them, and keeps the tags that it finds.
permutation install begin_two tag_by_hand touch batch commit_two show
permutation install begin_two tag_by_hand touch backfill commit_two show
