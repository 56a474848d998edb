# Learners against each other, and against training, relabelling and drops.

setup
{
    CREATE EXTENSION mlcseq;
    CREATE TABLE t (body text, label text);
    INSERT INTO t VALUES ('rye loaf', 'baking'), ('prune the roses', 'garden');
    DO $$BEGIN
        PERFORM mlc_train('m', 'TABLE t', options => jsonb_build_object('validation', 0));
        PERFORM mlc_learn('m', 'violin', ARRAY['old']);
    END$$;
}

teardown
{
    SET client_min_messages = warning;
    DROP TABLE t;
    DROP EXTENSION mlcseq;
}

session one
setup { SET mlcseq.progress_interval = -1; }
step begin1 { BEGIN; }
step serializable1 { BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT FROM t; }
step learn1 { SELECT FROM mlc_learn('m', 'violin', ARRAY['one']); }
step train1 { SELECT version FROM mlc_train('m'); }
step relabel1 { SELECT FROM mlc_relabel('m', 'two', 'second'); }
step merge1 { SELECT FROM mlc_relabel('m', 'garden', 'baking'); }
step predict1 { SELECT mlc_predict('violin', 1, 'm'); }
step commit1 { COMMIT; }
step rollback1 { ROLLBACK; }

session two
setup { SET mlcseq.progress_interval = -1; }
step serializable2 { BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT FROM t; }
step learn2 { SELECT FROM mlc_learn('m', 'Violin!', ARRAY['two']); }
step garden2 { SELECT FROM mlc_learn('m', 'violin', ARRAY['garden']); }
step forget2 { SELECT mlc_forget('m', 'violin'); }
step replace2
{
    SELECT FROM mlc_drop('m');
    SELECT version FROM mlc_train('m', 'TABLE t', options => jsonb_build_object('validation', 0));
}
step predict2 { SELECT mlc_predict('violin', 1, 'm'); }
step examples2 { SELECT body, labels FROM mlc_examples; }
step commit2 { COMMIT; }

# Neither waits, and the later call wins whichever commits first.
permutation predict2 begin1 learn1 predict2 learn2 predict1 commit1 predict1 predict2 examples2
permutation begin1 learn1 learn2 rollback1 predict1 examples2 forget2 examples2
permutation serializable1 serializable2 learn1 learn2 commit1 commit2 examples2

# A snapshot keeps its state, and can still learn a text that has changed since.
permutation serializable1 predict1 learn2 predict1 learn1 predict1 commit1 examples2

# Forgetting waits, and then takes the new example too.
permutation begin1 learn1 forget2 commit1 examples2
permutation serializable2 learn1 forget2 commit2

# Nor does a learner wait for a training or a relabelling.
permutation begin1 train1 learn2 commit1 predict1 relabel1 predict2
permutation begin1 merge1 garden2 predict2 commit1 predict2

# A later model of the same name inherits nothing.
permutation begin1 learn1 replace2 commit1 examples2
permutation serializable1 replace2 learn1 rollback1 examples2
