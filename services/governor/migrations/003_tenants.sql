-- All that the tenant's entries have ever said, whatever has been trimmed or erased since.
ALTER TABLE egress_tenants
    ADD sent_bytes bigint NOT NULL DEFAULT 0,
    ADD received_bytes bigint NOT NULL DEFAULT 0;

ALTER TABLE monitored_sandboxes ADD owner text DEFAULT ''; -- null until an event has told
ALTER TABLE monitored_sandboxes ALTER owner DROP DEFAULT;
