-- The tables. Only the extension's C code writes them, under a lock on the model's name, so they
-- need no foreign keys, which would slow both the storing of chunks and a backend's first read.
-- src/pg/catalog/read.c mirrors the columns. On Citus, an upgrade's DDL reaches a worker twice, from
-- the coordinator and from its own script, so it must be idempotent: ADD COLUMN IF NOT EXISTS.

CREATE TABLE mlcseq.models (
    name text COLLATE "C" PRIMARY KEY,
    owner mlcseq.role NOT NULL, -- lags behind REASSIGN OWNED; see src/pg/catalog/ownership.h
    active_version integer NOT NULL,
    last_version integer NOT NULL, -- outlives a dropped version, so that no number is used twice
    is_public boolean NOT NULL DEFAULT false,
    grantees mlcseq.role[] NOT NULL DEFAULT '{}',
    relabellings bytea NOT NULL DEFAULT '', -- see src/model/overlay_bytes.h
    id uuid NOT NULL DEFAULT gen_random_uuid() -- tells it from an earlier model of this name
);

CREATE TABLE mlcseq.versions (
    name text COLLATE "C",
    version integer,
    bytes bigint NOT NULL,
    digest bytea NOT NULL, -- SHA-256 of the image
    metrics jsonb NOT NULL,
    labels integer NOT NULL, -- 0 for a checkpoint
    method text NOT NULL,
    trained_at timestamptz NOT NULL,
    recipe jsonb, -- NULL for an imported version
    stored_by text NOT NULL DEFAULT '1.0.0', -- the release; the dumps of 1.0.0 lack this column
    last_example bigint NOT NULL DEFAULT 0, -- the last number that there was when training began
    retrain_after integer NOT NULL DEFAULT 0,
    PRIMARY KEY (name, version)
);

CREATE TABLE mlcseq.chunks (
    name text COLLATE "C",
    version integer,
    n integer, -- from 0
    chunk bytea NOT NULL,
    PRIMARY KEY (name, version, n)
);

-- A chunk fills one page, which is written faster than the four rows that TOAST would make of it.
-- So wide a row would have a long name toasted too.
ALTER TABLE mlcseq.chunks ALTER chunk SET STORAGE PLAIN, ALTER name SET STORAGE PLAIN;

-- A copy of the links in the image, for the view. The key is a number, since two long labels may
-- not fit in an index entry. A version with no link has no rows.
CREATE TABLE mlcseq.hierarchy (
    name text COLLATE "C",
    version integer,
    n integer, -- from 0
    label text NOT NULL,
    parent text, -- NULL for a root
    PRIMARY KEY (name, version, n)
);

-- At most one row, whose key is true.
CREATE TABLE mlcseq.default_model (
    singleton boolean PRIMARY KEY,
    name text COLLATE "C" NOT NULL,
    is_chosen boolean NOT NULL DEFAULT true -- by mlc_set_default; the dumps of 1.0.0 lack this column
);

