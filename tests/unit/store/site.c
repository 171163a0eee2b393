#include "tests/unit/store/site.h"

#include "common/base/text.h"
#include "common/message/message.h"
#include "services/snapshot-store/snapshots/reader.h"
#include "services/snapshot-store/upkeep/scrub.h"

/* The tenant's name, padded with dots. The fixtures were written under these keys. */
static int made_up_key(void *user, const char *tenant, bool create, uint8_t key[STORAGE_KEY_SIZE],
                       pd_error *err)
{
    (void)user, (void)create, (void)err;
    for (size_t i = 0; i < STORAGE_KEY_SIZE; i++)
        key[i] = i < strlen(tenant) ? tenant[i] : '.';
    return 0;
}

struct store *site_replica(struct site *site)
{
    pd_error err;
    struct store *store =
        store_open(site->loop, site->db, site->blobs, site->keyring, 32 * PD_MIB, &err);
    assert_ok(store ? 0 : -1, &err);
    store->volume_limits = (struct volume_limits){1 << 20, 1000000, 1000};
    return store;
}

void site_restart(struct site *site)
{
    store_free(site->store);
    site->store = site_replica(site);
}

void site_run_sql(struct site *site, const char *sql)
{
    run_sql(site->db, sql);
}

static void site_clear_database(struct site *site)
{
    site_run_sql(site, "DROP SCHEMA public CASCADE");
    site_run_sql(site, "CREATE SCHEMA public");
}

void site_load_fixture(struct site *site, const char *folder, size_t migrations)
{
    pd_autoarena pd_arena arena = {0};
    pd_autoclose int dir = open(folder, O_RDONLY | O_CLOEXEC);
    pd_error err;
    size_t count;
    char **names = pd_directory_list(dir, "packs", &arena, &count, &err);
    assert_non_null(names);
    for (size_t i = 0; i < count; i++) {
        pd_autobuffer pd_buffer pack = {0};
        assert_ok(
            pd_file_read(dir, pd_arena_format(&arena, "packs/%s", names[i]), PD_MIB, &pack, &err),
            &err);
        assert_ok(pd_blob_put(site->blobs, names[i], pack.data, pack.length, &err), &err);
    }
    pd_autobuffer pd_buffer rows = {0};
    assert_ok(pd_file_read(dir, "rows.sql", PD_MIB, &rows, &err), &err);
    const char **steps = pd_arena_array(&arena, migrations, sizeof *steps);
    for (size_t i = 0; i < migrations; i++)
        steps[i] = pd_arena_format(&arena, "%s%s", snapshot_store_schema.migrations[i],
                                   i == migrations - 1 ? pd_buffer_text(&rows) : "");
    pd_db_schema first = snapshot_store_schema;
    first.migrations = steps;
    first.count = migrations;
    site_clear_database(site);
    assert_ok(pd_db_migrate(site->db, &first, &err), &err);
    assert_ok(pd_db_migrate(site->db, &snapshot_store_schema, &err), &err);
    site_restart(site);
}

int site_setup(void **state)
{
    struct site *site = *state = pd_new(struct site);
    pd_error err;
    assert_int_equal(scratch_setup(&site->folder), 0);
    site->loop = pd_loop_new();
    site->db = postgres_pool(8, 60000, 60000);
    site_clear_database(site);
    assert_ok(pd_db_migrate(site->db, &snapshot_store_schema, &err), &err);
    site->blobs = pd_blobs_open(&(pd_blob_settings){.folder = site->folder}, &err);
    assert_non_null(site->blobs);
    site->keyring = keyring_new(made_up_key, NULL);
    site_restart(site);
    return 0;
}

int site_teardown(void **state)
{
    pd_autofree struct site *site = *state;
    store_free(site->store);
    keyring_free(site->keyring);
    pd_blobs_free(site->blobs);
    pd_db_free(site->db);
    pd_loop_free(site->loop);
    return scratch_teardown(&site->folder);
}

void fill_page(uint8_t page[PAGE_BYTES], uint64_t seed)
{
    uint64_t state = seed << 20;
    for (size_t at = 0; at < PAGE_BYTES; at += sizeof state)
        memcpy(page + at, &(uint64_t){seed ? next_random(&state) : 0}, sizeof state);
}

struct model *model_new(const char *tenant, const char *id, const struct model *like)
{
    struct model *model = pd_new(struct model);
    model->sizes[DISK] = (uint64_t)MODEL_PAGES * PAGE_BYTES;
    if (like)
        *model = *like;
    pd_text_copy(model->tenant, sizeof model->tenant, tenant);
    pd_text_copy(model->id, sizeof model->id, id);
    return model;
}

void model_fill(struct model *model, size_t first, size_t end, uint64_t seed)
{
    while (first < end)
        model->seeds[DISK][first++] = seed++;
}

struct snapshot_key model_key(const struct model *model)
{
    return (struct snapshot_key){model->tenant, model->id};
}

writer *begin_sized(struct store *store, struct snapshot_key key, const struct snapshot_key *parent,
                    const uint64_t sizes[PART_SLOTS], pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    SnapshotDescription description = PADDOCK__INTERNAL__V1__SNAPSHOT_DESCRIPTION__INIT;
    description.format = 1;
    description.parts = pd_arena_array(&arena, PART_SLOTS, sizeof(void *));
    for (unsigned part = DISK; part < PART_SLOTS; part++) {
        Paddock__Internal__V1__SnapshotDescription__PartSize *entry = pd_message_new(
            &arena, &paddock__internal__v1__snapshot_description__part_size__descriptor);
        entry->part = part;
        entry->size = sizes[part];
        if (sizes[part])
            description.parts[description.n_parts++] = entry;
    }
    return writer_begin(store, key, parent, &description, err);
}

static Range range_of(unsigned part, uint64_t offset, uint64_t length)
{
    Range range = PADDOCK__INTERNAL__V1__RANGE__INIT;
    range.part = part;
    range.offset = offset;
    range.length = length;
    return range;
}

int send_extent(writer *writing, unsigned part, uint64_t offset, uint64_t length, const void *data,
                pd_error *err)
{
    Range range = range_of(part, offset, length);
    Extent extent = PADDOCK__INTERNAL__V1__EXTENT__INIT;
    extent.range = &range;
    extent.data = (ProtobufCBinaryData){data ? length : 0, (uint8_t *)data};
    return writer_add(writing, &(Extent *){&extent}, 1, err);
}

static bool differs(const struct model *model, const struct model *parent, unsigned part,
                    size_t page)
{
    uint64_t seed = model->seeds[part][page];
    if (!parent || page >= pages_in(parent->sizes[part]))
        return seed != 0;
    bool was_cut = (page + 1) * PAGE_BYTES > parent->sizes[part];
    return was_cut || seed != parent->seeds[part][page];
}

static int send_part(writer *writing, const struct model *model, const struct model *parent,
                     unsigned part, pd_error *err)
{
    pd_autofree uint8_t *data = pd_alloc(PD_MIB);
    size_t pages = pages_in(model->sizes[part]);
    for (size_t first = 0, end; first < pages; first = PD_MAX(end, first + 1)) {
        bool zeros = model->seeds[part][first] == 0;
        for (end = first; end < pages && end - first < PD_MIB / PAGE_BYTES &&
                          differs(model, parent, part, end) && zeros == !model->seeds[part][end];
             end++)
            fill_page(data + (end - first) * PAGE_BYTES, model->seeds[part][end]);
        uint64_t length = PD_MIN(end * PAGE_BYTES, model->sizes[part]) - first * PAGE_BYTES;
        if (end > first &&
            send_extent(writing, part, first * PAGE_BYTES, length, zeros ? NULL : data, err) < 0)
            return -1;
    }
    return 0;
}

writer *model_send(struct store *store, const struct model *model, const struct model *parent,
                   pd_error *err)
{
    struct snapshot_key above = parent ? model_key(parent) : (struct snapshot_key){0};
    pd_auto(writer) writer *writing =
        begin_sized(store, model_key(model), parent ? &above : NULL, model->sizes, err);
    for (unsigned part = DISK; writing && part < PART_SLOTS; part++)
        if (send_part(writing, model, parent, part, err) < 0)
            return NULL;
    return pd_take(writing);
}

uint64_t model_write(struct store *store, const struct model *model, const struct model *parent)
{
    pd_error err;
    uint64_t stored = 0;
    pd_auto(writer) writer *writing = model_send(store, model, parent, &err);
    assert_ok(writing ? writer_commit(writing, &stored, &err) : -1, &err);
    return stored;
}

struct comparison {
    const struct model *model;
    uint64_t bytes;
};

static int compare(void *user, Extent **extents, size_t count, pd_error *err)
{
    static const uint8_t zeros[PAGE_BYTES];
    struct comparison *comparison = user;
    for (size_t i = 0; i < count; i++) {
        const Range *range = extents[i]->range;
        assert_true(extents[i]->data.len <= PD_MIB);
        comparison->bytes += range->length;
        for (uint64_t at = 0; at < range->length; at += PAGE_BYTES) {
            uint8_t page[PAGE_BYTES];
            fill_page(page,
                      comparison->model->seeds[range->part][(range->offset + at) / PAGE_BYTES]);
            const uint8_t *got = extents[i]->data.len ? extents[i]->data.data + at : zeros;
            if (memcmp(page, got, PD_MIN(range->length - at, PAGE_BYTES)) != 0)
                return pd_fail(err, PD_INTERNAL, "%s is wrong in part %d at %zu",
                               comparison->model->id, range->part, (size_t)(range->offset + at));
        }
    }
    return 0;
}

int model_read(struct store *store, const struct model *model, pd_error *err)
{
    autosnapshot snapshot = {0};
    pd_autoarena pd_arena arena = {0};
    if (snapshot_open(&snapshot, store, model_key(model), err) < 0)
        return -1;
    const SnapshotDescription *description = snapshot_describe(&snapshot, &arena, err);
    if (!description)
        return -1;
    assert_int_equal(description->parts[0]->size, model->sizes[DISK]);
    for (unsigned part = DISK; part < PART_SLOTS; part++) {
        Range whole = range_of(part, 0, model->sizes[part]);
        struct comparison comparison = {model};
        if (snapshot_read(&snapshot, &(Range *){&whole}, 1, compare, &comparison, err) < 0)
            return -1;
        assert_int_equal(comparison.bytes, whole.length);
    }
    return 0;
}

void model_check(struct store *store, const struct model *model)
{
    pd_error err;
    assert_ok(model_read(store, model, &err), &err);
}

void model_drop(struct store *store, const struct model *model)
{
    pd_error err;
    assert_ok(snapshots_drop(store->db, model->tenant, &(char *){(char *)model->id}, 1, &err),
              &err);
}

struct collection run_collection(struct store *store, const char *tenant, bool erase)
{
    struct collection collection = {tenant, erase, INT32_MAX, INT64_MAX};
    pd_error err;
    assert_ok(collect(store, &collection, &err), &err);
    return collection;
}

static int note_report(void *user, const scrub_report *report, pd_error *err)
{
    (void)err;
    struct findings *findings = user;
    findings->snapshots = report->snapshot_count;
    findings->chunks = report->chunk_count;
    findings->orphans = report->orphan_count;
    for (size_t i = 0; i < report->n_damage; i++, findings->damaged++)
        pd_text_format(findings->problem, sizeof findings->problem, "%s: %s",
                       *report->damage[i]->volume_id ? report->damage[i]->volume_id
                                                     : report->damage[i]->snapshot_id,
                       report->damage[i]->problem);
    return 0;
}

struct findings run_scrub(struct store *store, const char *tenant)
{
    struct findings findings = {0};
    pd_error err;
    assert_ok(scrub(store, tenant, note_report, &findings, &err), &err);
    return findings;
}
