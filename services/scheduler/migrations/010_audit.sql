-- When it was stored. The moment that it shows lies between `create_time` and this.
ALTER TABLE snapshots ADD ready_time timestamptz;
