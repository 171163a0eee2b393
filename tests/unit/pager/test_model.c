/* Random changes to the store, checked against plain arrays. */
#include <stdlib.h>

#include "common/base/text.h"
#include "services/host-worker/pager/store/store.h"
#include "tests/unit/pager/scratch.h"

enum { FILES = 8, MAX_SIZE = 40 * 4096, SEEDS = 4, STEPS = 1500 };

typedef struct flat_file {
    char id[8];
    size_t size; /* 0 if there is no such file */
    bool sealed;
    uint64_t lineage; /* the same for a writable file and its seals */
    int made_at;
    uint8_t bytes[MAX_SIZE];
} flat_file;

typedef struct model {
    scratch folder;
    store *files;
    uint64_t seed;
    int steps;
    size_t merges;
    flat_file flat[FILES];
    pd_error err;
} model;

static size_t below(model *m, size_t limit)
{
    return next_random(&m->seed) % limit;
}

/* From `low` to `high`, and often on a block's edge. */
static size_t position(model *m, size_t low, size_t high)
{
    size_t any = low + below(m, high - low + 1);
    return below(m, 2) ? any : PD_MAX(low, any - any % LAYER_BLOCK);
}

static store_claim claim(model *m, const flat_file *file)
{
    return (store_claim){file->id, next_random(&m->seed)};
}

/* Plays the fetcher: only what is missing is supplied, and from this file's own content. */
static void fetch(model *m, const flat_file *file, volume *real, size_t start, size_t end)
{
    pager_piece piece = {volume_missing_span(real, start, end)};
    if (!piece.extent.length)
        return;
    uint8_t byte;
    assert_int_equal(volume_read(real, &byte, 1, piece.extent.offset, &m->err), -1);
    piece.data = file->bytes + piece.extent.offset;
    assert_ok(volume_supply(real, &piece, &m->err), &m->err);
}

static void compare(model *m, const flat_file *file, size_t start, size_t end)
{
    volume *real = store_find(m->files, file->id);
    assert_int_equal(real != NULL, file->size != 0);
    if (!real)
        return;
    assert_int_equal(volume_describe(real).size, file->size);
    pd_autofree uint8_t *bytes = pd_alloc(end - start + 1);
    fetch(m, file, real, start, end);
    assert_ok(volume_read(real, bytes, end - start, start, &m->err), &m->err);
    assert_true(memcmp(bytes, file->bytes + start, end - start) == 0);
    store_release(m->files, real);
}

static void restart(model *m)
{
    store_free(m->files);
    m->files = store_open(m->folder.fd, &m->err);
    assert_non_null(m->files);
    assert_ok(store_sweep(m->files, &m->err), &m->err);
    for (const flat_file *file = m->flat; file < m->flat + FILES; file++)
        compare(m, file, file->size / 2, file->size);
}

static void attach_file(model *m, flat_file *file)
{
    file->sealed = true;
    file->size = position(m, 1, MAX_SIZE);
    fill_random(file->bytes, file->size, &m->seed);
    assert_ok(store_attach(m->files, claim(m, file), file->size, &m->err), &m->err);
}

static void make_file(model *m, flat_file *file)
{
    const flat_file *source = &m->flat[below(m, FILES)];
    memset(file->bytes, 0, MAX_SIZE);
    memcpy(file->bytes, source->bytes, source->size);
    file->made_at = m->steps;
    file->lineage = source->size && !source->sealed ? source->lineage : next_random(&m->seed);
    if (!source->size && below(m, 2)) {
        attach_file(m, file);
        return;
    }
    file->sealed = source->size && !source->sealed;
    if (file->sealed) {
        file->size = source->size;
        assert_ok(store_seal(m->files, claim(m, file), source->id, false, &m->err), &m->err);
        return;
    }
    const char *base_id = source->size ? source->id : NULL;
    file->size = position(m, PD_MAX(source->size, 1), MAX_SIZE);
    assert_ok(store_create(m->files, claim(m, file), base_id, file->size, 0, &m->err), &m->err);
}

static void change_file(model *m, flat_file *file)
{
    size_t start = position(m, 0, file->size);
    size_t length = position(m, start, PD_MIN(file->size, start + 12 * LAYER_BLOCK)) - start;
    uint8_t *bytes = file->bytes + start;
    volume *real = store_find(m->files, file->id);
    fetch(m, file, real, start, start + 1);
    fetch(m, file, real, start + length, start + length + 1);
    if (file->sealed) {
        assert_int_equal(volume_zero(real, length, start, &m->err), -1);
    } else if (below(m, 4)) {
        fill_random(bytes, length, &m->seed);
        assert_ok(volume_write(real, bytes, length, start, &m->err), &m->err);
    } else {
        memset(bytes, 0, length);
        assert_ok(volume_zero(real, length, start, &m->err), &m->err);
    }
    store_release(m->files, real);
}

static void remove_file(model *m, flat_file *file)
{
    compare(m, file, 0, file->size);
    assert_ok(store_remove(m->files, file->id, &m->err), &m->err);
    file->size = 0;
}

/* The runs that changed, laid over the older image, must give the newer. */
static void check_changes(model *m, const flat_file *file, const flat_file *older)
{
    volume *real = store_find(m->files, file->id);
    volume *since = older->size ? store_find(m->files, older->id) : NULL;
    pd_autobuffer pd_buffer list = {0};
    pd_autofree uint8_t *rebuilt = memcpy(pd_alloc(MAX_SIZE), older->bytes, older->size);
    if (volume_changes(real, since, &list, &m->err) == 0) {
        const pager_extent *runs = (const pager_extent *)list.data;
        for (size_t i = 0; i < list.length / sizeof *runs; i++) {
            uint64_t end = runs[i].offset + runs[i].length;
            assert_true(end <= file->size);
            assert_true(!since || !volume_missing_span(real, runs[i].offset, end).length);
            memcpy(rebuilt + runs[i].offset, file->bytes + runs[i].offset, runs[i].length);
        }
        assert_true(memcmp(rebuilt, file->bytes, file->size) == 0);
    } else {
        assert_false(older->sealed && older->lineage == file->lineage &&
                     older->made_at <= file->made_at);
    }
    store_release(m->files, since);
    store_release(m->files, real);
}

static void step(model *m)
{
    flat_file *file = &m->flat[below(m, FILES)];
    size_t choice = below(m, 100);
    m->steps++;
    if (!file->size)
        make_file(m, file);
    else if (choice < 2)
        restart(m);
    else if (choice < (file->sealed ? 40U : 6U))
        remove_file(m, file);
    else if (choice > 95)
        m->merges += store_merge(m->files);
    else if (file->sealed && choice > 45)
        check_changes(m, file, &m->flat[below(m, FILES)]);
    else
        change_file(m, file);
    size_t start = position(m, 0, file->size);
    compare(m, file, start, position(m, start, file->size));
}

static void test_the_store_reads_as_flat_files_and_ends_empty(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        pd_autofree model *m = pd_new(model);
        m->folder = scratch_make();
        m->seed = seed;
        for (int i = 0; i < FILES; i++)
            pd_text_format(m->flat[i].id, sizeof m->flat[i].id, "f%d", i);
        restart(m);
        for (int i = 0; i < STEPS; i++)
            step(m);
        assert_true(m->merges > 0);
        for (int i = 0; i < FILES; i++)
            remove_file(m, &m->flat[i]);
        assert_int_equal(count_names(&m->folder, "files"), 0);
        assert_int_equal(count_names(&m->folder, "layers"), 0);
        store_free(m->files);
        scratch_remove(&m->folder);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_store_reads_as_flat_files_and_ends_empty),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
