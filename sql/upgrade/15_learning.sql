ALTER TABLE mlcseq.models ADD COLUMN IF NOT EXISTS relabellings bytea NOT NULL DEFAULT '';
ALTER TABLE mlcseq.models
    ADD COLUMN IF NOT EXISTS id uuid NOT NULL DEFAULT '00000000-0000-0000-0000-000000000000';
-- Citus passes on the text that this statement stands in, which would be the whole script.
DO $$ BEGIN ALTER TABLE mlcseq.models ALTER id SET DEFAULT gen_random_uuid(); END $$;
ALTER TABLE mlcseq.versions ADD COLUMN IF NOT EXISTS last_example bigint NOT NULL DEFAULT 0;
ALTER TABLE mlcseq.versions ADD COLUMN IF NOT EXISTS retrain_after integer NOT NULL DEFAULT 0;

