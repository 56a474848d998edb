# Taggers against concurrent drops, new versions and writers.

setup
{
    CREATE EXTENSION mlcseq;
    CREATE TABLE t (body text, label text);
    INSERT INTO t VALUES ('rye loaf', 'baking'), ('prune the roses', 'garden');
    CREATE TABLE docs (id int, body text);
    INSERT INTO docs VALUES (1, 'loaf'), (2, 'loaf'), (3, 'loaf');
    DO $$BEGIN PERFORM mlc_train('m', 'TABLE t'); END$$;
    CREATE TABLE kinds (name text PRIMARY KEY, title text UNIQUE);
    INSERT INTO kinds VALUES ('baking'), ('garden');
    CREATE TABLE posts (id int, body text, kind text REFERENCES kinds ON DELETE SET NULL);
}

teardown
{
    SET client_min_messages = warning;
    DROP TABLE t, docs, posts, kinds;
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
step install_kind
{
    SELECT mlc_auto_tag('posts', 'body', 'kind', 'm', jsonb_build_object('k', 1, 'on_error', 'fail'));
}
step post { INSERT INTO posts VALUES (1, 'rye loaf and roses') RETURNING kind; }
step show_posts { TABLE posts; }
step batch_posts { SELECT mlc_tag_batch('posts', 'kind'); }
step post_early { INSERT INTO posts VALUES (1, 'rye loaf and roses'); }
step counts { SELECT tagged, corrected FROM mlc_taggers; }
step correct { UPDATE docs SET tags = ARRAY['mine'] WHERE id = 3; }
step begin_repeatable { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM kinds; }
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
step delete_kind { DELETE FROM kinds WHERE name = 'baking'; }
step retitle_kind { UPDATE kinds SET title = 'Bread' WHERE name = 'baking'; }
step rollback_two { ROLLBACK; }
step lock_docs { LOCK docs; }
step touch { UPDATE docs SET id = id WHERE id = 2; }

# Whichever comes second of a new tagger and a drop of its model waits, and then fails.
permutation begin_one install drop commit_one
permutation begin_two drop install commit_two

# A statement keeps the version that it began with, even once that is dropped.
permutation install begin_two hold insert_slowly retrain commit_two insert show

# A batch passes over locked rows. A backfill waits for them, and keeps the tags that it finds.
permutation install begin_two tag_by_hand touch batch commit_two show
permutation install begin_two tag_by_hand touch backfill commit_two show

# A category that is being deleted gives way to the next, at any isolation level, unless it stays.
permutation install_kind begin_two delete_kind post commit_two
permutation install_kind begin_repeatable delete_kind post commit_one
permutation install_kind begin_two delete_kind post rollback_two
permutation install_kind begin_two retitle_kind post commit_two
permutation install_kind begin_one post delete_kind commit_one show_posts

# A batch does not wait for it.
permutation post_early install_kind begin_two delete_kind batch_posts commit_two batch_posts show_posts

# Writers do not wait for each other over the counts, and the view waits for no table.
permutation install backfill begin_two tag_by_hand correct counts commit_two counts
permutation install begin_two lock_docs counts commit_two
