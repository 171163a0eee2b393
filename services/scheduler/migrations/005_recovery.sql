ALTER TABLE sandboxes ADD COLUMN recovery bytea; -- a paddock.v1.Recovery

-- Paused sandboxes that are to run again without a call.
CREATE INDEX sandboxes_stranded ON sandboxes (retry_time)
    WHERE state = 'paused' AND retry_time IS NOT NULL;
