pd_library(snapshot_store FOLDERS . api catalog chunks format snapshots upkeep volumes
           USES pd_blob pd_call pd_db pd_service pd_stubs pd_token PkgConfig::sodium PkgConfig::zstd)
pd_migrations(snapshot_store snapshot_store migrations)
pd_program(paddock-snapshot-store main.c USES snapshot_store)
