/* A store on a real Postgres and a scratch folder, and a model of what its snapshots hold. */
#pragma once

#include "common/db/migrate.h"
#include "services/snapshot-store/snapshots/writer.h"
#include "services/snapshot-store/upkeep/collect.h"
#include "tests/unit/db/postgres.h"

enum { DISK = 1, MEMORY = 2, STATE = 4 };

extern const pd_db_schema snapshot_store_schema;

struct site {
    void *folder;
    pd_loop *loop;
    pd_db *db;
    pd_blobs *blobs;
    struct keyring *keyring;
    struct store *store;
};

/* cmocka's state is an empty site. */
int site_setup(void **state);
int site_teardown(void **state);
#define site_test(test) cmocka_unit_test_setup_teardown(test, site_setup, site_teardown)

void site_run_sql(struct site *site, const char *sql);

/* Puts a fixture's rows into the tables as they were after so many migrations, and migrates them.
 */
void site_load_fixture(struct site *site, const char *folder, size_t migrations);

/* Another store on the same database and folder, with an empty cache. */
struct store *site_replica(struct site *site);
/* Replaces the site's store with such a one. */
void site_restart(struct site *site);

/* A page is told by a seed. 0 gives zeros, and the others noise that does not compress. */
void fill_page(uint8_t page[PAGE_BYTES], uint64_t seed);

enum { MODEL_PAGES = 1200 };

struct model {
    char tenant[16];
    char id[32];
    uint64_t sizes[PART_SLOTS];
    uint64_t seeds[PART_SLOTS][MODEL_PAGES];
};

/* With the contents of `like`, or else with a disk of zeros. The caller frees it. */
struct model *model_new(const char *tenant, const char *id, const struct model *like);
/* Gives the disk's pages from `first` up to `end` the seeds from `seed` up. */
void model_fill(struct model *model, size_t first, size_t end, uint64_t seed);
struct snapshot_key model_key(const struct model *model);

writer *begin_sized(struct store *store, struct snapshot_key key, const struct snapshot_key *parent,
                    const uint64_t sizes[PART_SLOTS], pd_error *err);
int send_extent(writer *writing, unsigned part, uint64_t offset, uint64_t length, const void *data,
                pd_error *err);

/* Begins, and sends what differs from `parent`, which may be NULL. */
writer *model_send(struct store *store, const struct model *model, const struct model *parent,
                   pd_error *err);
/* The same with a commit, which must work. Returns the stored bytes. */
uint64_t model_write(struct store *store, const struct model *model, const struct model *parent);

/* Reads all of it. Different contents are PD_INTERNAL. */
int model_read(struct store *store, const struct model *model, pd_error *err);
void model_check(struct store *store, const struct model *model);
void model_drop(struct store *store, const struct model *model);

struct collection run_collection(struct store *store, const char *tenant, bool erase);

struct findings {
    uint64_t snapshots, chunks, orphans, damaged;
    char problem[1024]; /* the last, after its snapshot's or volume's id */
};

struct findings run_scrub(struct store *store, const char *tenant);
