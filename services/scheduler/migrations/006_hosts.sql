ALTER TABLE hosts
    ADD COLUMN cordoned boolean NOT NULL DEFAULT false,
    ADD COLUMN draining boolean NOT NULL DEFAULT false,
    ADD COLUMN move_failure text NOT NULL DEFAULT ''; -- why the last move from it was given up

-- Nothing here is secret: a token proves itself with a certificate that names its id.
CREATE TABLE join_tokens (
    id text COLLATE "C" PRIMARY KEY,
    uses_left integer NOT NULL CHECK (uses_left >= 0),
    create_time timestamptz NOT NULL,
    expire_time timestamptz NOT NULL
);

-- Every host that has ever joined. No id is used twice, since a connection that a removed host has
-- kept open would pass for the new one's.
CREATE TABLE enrolments (
    host_id text COLLATE "C" PRIMARY KEY,
    request_digest bytea NOT NULL, -- of its token's id and its first keys
    join_time timestamptz NOT NULL,
    worker_expire_time timestamptz NOT NULL,
    egress_expire_time timestamptz NOT NULL,
    remove_time timestamptz
);

-- A removed host can publish until its certificate ends. This runs only for a row that is really
-- new, and so after the removal that it may have waited for.
CREATE FUNCTION keep_removed_host_out() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM hosts USING enrolments
    WHERE id = NEW.id AND host_id = NEW.id AND remove_time IS NOT NULL;
    RETURN NULL;
END $$;
CREATE TRIGGER keep_removed_host_out AFTER INSERT ON hosts
    FOR EACH ROW EXECUTE FUNCTION keep_removed_host_out();
