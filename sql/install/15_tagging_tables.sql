-- What taggers store. Each row belongs to the tagger whose trigger has that id in its arguments.

-- Rows that wait for a background worker, or have failed. src/pg/batch/queue.h has the rules.
CREATE TABLE mlcseq.tag_queue (
    tagger bigint,
    due timestamptz, -- infinity once the row has been given up
    nonce bigint, -- random, to make the primary key unique without a sequence
    attempts integer NOT NULL,
    key text[] COLLATE "C" NOT NULL, -- the row's primary key
    error text, -- of the last attempt
    text_hash bigint, -- finds the row again once its key no longer does
    key_index mlcseq.local_oid, -- the index in which to look the key up
    placeholder_hash bigint, -- of what the row has for tags until then, unless that is NULL
    PRIMARY KEY (tagger, due, nonce)
);

-- A key can be too long for a B-tree.
CREATE INDEX tag_queue_given_up ON mlcseq.tag_queue USING hash (key) WHERE due = 'infinity';

-- Who wrote each row's tags. src/pg/provenance/provenance.h has the rules.
CREATE TABLE mlcseq.tag_provenance (
    tagger bigint,
    content_hash bigint, -- of the text and the tags
    key_hash bigint,
    nonce bigint,
    model_hash bigint NOT NULL, -- of the version and the options that gave the tags, or a PERSON_ code
    key_layout integer,
    is_auto boolean,
    PRIMARY KEY (tagger, is_auto, content_hash, key_layout, key_hash, nonce)
);

-- What it takes to read a stopped tagger's provenance, now that its trigger is gone.
CREATE TABLE mlcseq.stopped_taggers (
    tagger bigint PRIMARY KEY,
    tag_column mlcseq.table_column NOT NULL,
    text_columns mlcseq.table_column[] NOT NULL,
    score_column mlcseq.table_column
);

