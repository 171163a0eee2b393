/* Random changes to the store, checked against plain arrays. */
#include <stdlib.h>

#include "common/base/text.h"
#include "services/host-worker/pager/store/store.h"
#include "tests/unit/pager/scratch.h"

enum { FILES = 8, MAX_SIZE = 40 * 4096, SEEDS = 6, STEPS = 1500 };

typedef struct flat_file {
    char id[8];
    size_t size; /* 0 if there is no such file */
    bool sealed;
    uint8_t bytes[MAX_SIZE];
} flat_file;

typedef struct model {
    scratch folder;
    store *files;
    uint64_t seed;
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

static void compare(model *m, const flat_file *file, size_t start, size_t end)
{
    volume *real = store_find(m->files, file->id);
    assert_int_equal(real != NULL, file->size != 0);
    if (!real)
        return;
    assert_int_equal(volume_describe(real).size, file->size);
    pd_autofree uint8_t *bytes = pd_alloc(end - start + 1);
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
        compare(m, file, 0, file->size);
}

static void make_file(model *m, flat_file *file)
{
    const flat_file *source = &m->flat[below(m, FILES)];
    memset(file->bytes, 0, MAX_SIZE);
    memcpy(file->bytes, source->bytes, source->size);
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

static void step(model *m)
{
    flat_file *file = &m->flat[below(m, FILES)];
    size_t choice = below(m, 100);
    if (!file->size)
        make_file(m, file);
    else if (choice < 2)
        restart(m);
    else if (choice < 14)
        remove_file(m, file);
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
