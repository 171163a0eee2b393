-- No foreign keys lead to a volume: it may have millions of rows, which go a few at a time.

CREATE TABLE volumes (
    number bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    id text COLLATE "C" NOT NULL UNIQUE,
    tenant text COLLATE "C" NOT NULL,
    name text COLLATE "C", -- null once it is deleted
    token_epoch bigint NOT NULL,
    token_hash bytea UNIQUE,
    size_limit bigint NOT NULL,
    used_bytes bigint NOT NULL DEFAULT 0,
    file_count bigint NOT NULL DEFAULT 0,
    next_number bigint NOT NULL DEFAULT 3, -- for inodes and for entries' positions
    create_time timestamptz NOT NULL DEFAULT now()
);
CREATE UNIQUE INDEX volumes_by_name ON volumes (tenant, lower(name));
CREATE INDEX deleted_volumes ON volumes (number) WHERE name IS NULL;

-- A call that was admitted just before its tenant was deleted must not leave a volume behind.
CREATE TABLE erased_tenants (
    tenant_hash bytea PRIMARY KEY,
    expire_time timestamptz NOT NULL DEFAULT now() + interval '1 day'
);

-- One without links is either held, and still counts towards the limits, or only waits to expire.
CREATE TABLE volume_inodes (
    volume bigint NOT NULL,
    inode bigint NOT NULL,
    mode bigint NOT NULL,
    uid bigint NOT NULL,
    gid bigint NOT NULL,
    links bigint NOT NULL,
    size bigint NOT NULL,
    access_ns bigint NOT NULL,
    modify_ns bigint NOT NULL,
    change_ns bigint NOT NULL,
    version bigint NOT NULL,
    parent bigint NOT NULL, -- of a directory
    holder text COLLATE "C", -- a sandbox, '/upload' or '/removal'
    expire_time timestamptz, -- of an upload's hold, or else of the row
    PRIMARY KEY (volume, inode)
);
CREATE INDEX held_inodes ON volume_inodes (holder, volume) WHERE holder IS NOT NULL;
CREATE INDEX expiring_inodes ON volume_inodes (expire_time) WHERE expire_time IS NOT NULL;

CREATE TABLE volume_entries (
    volume bigint NOT NULL,
    parent bigint NOT NULL,
    position bigint NOT NULL,
    inode bigint NOT NULL,
    tag bytea NOT NULL UNIQUE, -- a keyed hash of volume, parent and name
    name bytea NOT NULL, -- sealed
    PRIMARY KEY (volume, parent, position)
);

-- 256 KiB of a file. Where there is no row, there are zeros.
CREATE TABLE volume_segments (
    volume bigint NOT NULL,
    inode bigint NOT NULL,
    number bigint NOT NULL,
    crowded boolean NOT NULL, -- its patches are due to move into pages
    pages bytea NOT NULL, -- the names of up to 64 chunks
    patches bytea NOT NULL, -- sealed: bytes that lie over the pages
    PRIMARY KEY (volume, inode, number)
);
ALTER TABLE volume_segments ALTER patches SET STORAGE EXTERNAL;
CREATE INDEX crowded_segments ON volume_segments (volume) WHERE crowded;

-- Inodes that have expired, whose segments are yet to be deleted.
CREATE TABLE volume_discards (
    volume bigint NOT NULL,
    inode bigint NOT NULL,
    PRIMARY KEY (volume, inode)
);

CREATE TABLE volume_mounts (
    volume bigint NOT NULL,
    sandbox text COLLATE "C" NOT NULL,
    generation bigint NOT NULL, -- the least that may still use the volume
    use_time timestamptz NOT NULL DEFAULT now(), -- right to a day
    PRIMARY KEY (volume, sandbox)
);
CREATE INDEX mounts_by_use ON volume_mounts (use_time);

CREATE TABLE volume_slots (
    volume bigint NOT NULL,
    sandbox text COLLATE "C" NOT NULL,
    slot bigint NOT NULL,
    generation bigint NOT NULL,
    sequence bigint NOT NULL,
    id bigint NOT NULL,
    answer bytea NOT NULL, -- an FsAnswer to changes, which has neither names nor contents
    PRIMARY KEY (volume, sandbox, slot)
);

-- The results of public calls that had an idempotency key.
CREATE TABLE volume_calls (
    tenant text COLLATE "C" NOT NULL,
    key_tag bytea NOT NULL,
    request_tag bytea NOT NULL,
    result bytea NOT NULL, -- sealed
    expire_time timestamptz NOT NULL DEFAULT now() + interval '1 day',
    PRIMARY KEY (tenant, key_tag)
);
CREATE INDEX expiring_calls ON volume_calls (expire_time);
