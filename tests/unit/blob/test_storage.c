/* What every kind of storage must do. Without arguments it tests a folder; with storage.s3.* as
 * flags it tests that bucket, which tests/e2e/snapshots/test_s3.py does. */
#include <pthread.h>

#include "common/base/random.h"
#include "common/base/text.h"
#include "common/blob/blob.h"
#include "tests/unit/scratch.h"

static pd_blob_settings given;

struct fixture {
    void *scratch;
    pd_arena arena;
    pd_blobs *blobs;
};

/* `name` is a path below the test's own folder or prefix. */
static pd_blobs *open_part(struct fixture *fixture, const char *name)
{
    pd_blob_settings settings = given;
    const char *path = pd_arena_format(&fixture->arena, "%s/%s", (char *)fixture->scratch, name);
    *(given.endpoint ? &settings.prefix : &settings.folder) = path;
    pd_error err;
    pd_blobs *blobs = pd_blobs_open(&settings, &err);
    if (!blobs)
        fail_msg("%s", err.message);
    return blobs;
}

static int setup(void **state)
{
    struct fixture *fixture = *state = pd_new(struct fixture);
    assert_int_equal(scratch_setup(&fixture->scratch), 0);
    fixture->blobs = open_part(fixture, "ours");
    return 0;
}

static int teardown(void **state)
{
    pd_autofree struct fixture *fixture = *state;
    pd_blobs_free(fixture->blobs);
    pd_arena_done(&fixture->arena);
    return scratch_teardown(&fixture->scratch);
}

static pd_code get_code(pd_blobs *blobs, const char *key, uint64_t offset, size_t length)
{
    pd_autofree void *out = pd_alloc(length);
    pd_error err;
    return pd_blob_get(blobs, key, offset, length, out, &err) == 0 ? PD_OK : err.code;
}

static void any_range_reads_back(void **state)
{
    const size_t size = 9 * PD_MIB + 1;
    pd_blobs *blobs = ((struct fixture *)*state)->blobs;
    pd_autofree uint8_t *data = pd_alloc(size), *out = pd_alloc(size);
    uint64_t seed = 1;
    for (size_t i = 0; i < size; i++)
        data[i] = (uint8_t)next_random(&seed);
    pd_error err;
    assert_ok(pd_blob_put(blobs, "pack", data, size, &err), &err);
    assert_ok(pd_blob_get(blobs, "pack", 0, size, out, &err), &err);
    assert_int_equal(memcmp(out, data, size), 0);
    for (int i = 0; i < 20; i++) {
        size_t offset = i == 0 ? size - 1 : next_random(&seed) % size;
        size_t length = 1 + next_random(&seed) % PD_MIN(size - offset, PD_MIB);
        assert_ok(pd_blob_get(blobs, "pack", offset, length, out, &err), &err);
        assert_int_equal(memcmp(out, data + offset, length), 0);
    }
}

static void missing_and_short_blobs_are_told_apart(void **state)
{
    pd_blobs *blobs = ((struct fixture *)*state)->blobs;
    pd_error err;
    assert_int_equal(get_code(blobs, "short", 0, 1), PD_NOT_FOUND);
    assert_ok(pd_blob_delete(blobs, "short", &err), &err);
    assert_ok(pd_blob_put(blobs, "short", "12345", 5, &err), &err);
    assert_int_equal(get_code(blobs, "short", 0, 5), PD_OK);
    assert_int_equal(get_code(blobs, "short", 0, 6), PD_OUT_OF_RANGE);
    assert_int_equal(get_code(blobs, "short", 4, 2), PD_OUT_OF_RANGE);
    assert_int_equal(get_code(blobs, "short", 5, 1), PD_OUT_OF_RANGE);
    assert_ok(pd_blob_put(blobs, "empty", NULL, 0, &err), &err);
    assert_int_equal(get_code(blobs, "empty", 0, 1), PD_OUT_OF_RANGE);
    assert_ok(pd_blob_delete(blobs, "short", &err), &err);
    assert_int_equal(get_code(blobs, "short", 0, 1), PD_NOT_FOUND);
}

static void only_names_are_keys(void **state)
{
    static const char *const keys[] = {"", "a", "../up", "a/b", "a b", "a?b", "UP", "a\r\nb: c"};
    pd_blobs *blobs = ((struct fixture *)*state)->blobs;
    for (size_t i = 0; i < PD_COUNT(keys); i++) {
        assert_int_equal(get_code(blobs, keys[i], 0, 1), PD_INVALID_ARGUMENT);
        assert_int_equal(pd_blob_put(blobs, keys[i], "x", 1, NULL), -1);
        assert_int_equal(pd_blob_delete(blobs, keys[i], NULL), -1);
    }
}

static const char *const sorted_keys[] = {"a-b", "a0", "aa", "aa-1", "aa1", "aaa", "ab", "zz9"};

/* Each page is deleted before the next is asked for, if `deleting`, as a collector would. */
static size_t expect_sorted_keys(pd_blobs *blobs, size_t page_size, bool deleting)
{
    pd_blob_entry page[PD_COUNT(sorted_keys) + 1];
    size_t seen = 0, count = page_size;
    pd_error err;
    while (count == page_size) {
        const char *after = seen ? sorted_keys[seen - 1] : "";
        assert_ok(pd_blob_list(blobs, after, page, page_size, &count, &err), &err);
        for (size_t i = 0; i < count; i++, seen++) {
            assert_true(seen < PD_COUNT(sorted_keys));
            assert_string_equal(page[i].key, sorted_keys[seen]);
            assert_int_equal(page[i].size, seen);
            assert_in_range(page[i].age_ms, 0, 600000);
            assert_true(!deleting || pd_blob_delete(blobs, page[i].key, NULL) == 0);
        }
    }
    return seen;
}

static void listing_pages_through_our_own_blobs_in_order(void **state)
{
    struct fixture *fixture = *state;
    pd_auto(pd_blobs) pd_blobs *beside = open_part(fixture, "ours-too");
    pd_auto(pd_blobs) pd_blobs *below = open_part(fixture, "ours/aa0");
    pd_error err;
    assert_ok(pd_blob_put(beside, "beside", "x", 1, &err), &err);
    assert_ok(pd_blob_put(below, "below", "x", 1, &err), &err);
    assert_int_equal(expect_sorted_keys(fixture->blobs, 1, false), 0);
    for (size_t i = PD_COUNT(sorted_keys); i-- > 0;)
        assert_ok(pd_blob_put(fixture->blobs, sorted_keys[i], "12345678", i, &err), &err);
    for (size_t size = 1; size <= PD_COUNT(sorted_keys) + 1; size++)
        assert_int_equal(expect_sorted_keys(fixture->blobs, size, false), PD_COUNT(sorted_keys));
    assert_int_equal(expect_sorted_keys(fixture->blobs, 3, true), PD_COUNT(sorted_keys));
    assert_int_equal(expect_sorted_keys(fixture->blobs, 3, false), 0);
}

enum { THREADS = 8, BLOBS_PER_THREAD = 5 };

/* Returns NULL on success. */
static void *put_and_get(void *blobs)
{
    for (int i = 0; i < BLOBS_PER_THREAD; i++) {
        char key[PD_ID_SIZE], out[PD_ID_SIZE];
        pd_random_id(key);
        if (pd_blob_put(blobs, key, key, sizeof key, NULL) < 0 ||
            pd_blob_get(blobs, key, 0, sizeof out, out, NULL) < 0 || !pd_text_equal(out, key))
            return blobs;
    }
    return NULL;
}

static void threads_share_it(void **state)
{
    pd_blobs *blobs = ((struct fixture *)*state)->blobs;
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, put_and_get, blobs), 0);
    size_t failures = 0, count;
    for (size_t i = 0; i < THREADS; i++) {
        void *failed;
        pthread_join(threads[i], &failed);
        failures += failed != NULL;
    }
    assert_int_equal(failures, 0);
    pd_blob_entry page[THREADS * BLOBS_PER_THREAD + 1];
    assert_int_equal(pd_blob_list(blobs, "", page, PD_COUNT(page), &count, NULL), 0);
    assert_int_equal(count, THREADS * BLOBS_PER_THREAD);
}

int main(int argc, char **argv)
{
    pd_autoarena pd_arena arena = {0};
    pd_error err;
    pd_option_group group = {pd_blob_options, &given};
    assert_ok(pd_config_load(&group, 1, argc - 1, argv + 1, &arena, &err), &err);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(any_range_reads_back, setup, teardown),
        cmocka_unit_test_setup_teardown(missing_and_short_blobs_are_told_apart, setup, teardown),
        cmocka_unit_test_setup_teardown(only_names_are_keys, setup, teardown),
        cmocka_unit_test_setup_teardown(listing_pages_through_our_own_blobs_in_order, setup,
                                        teardown),
        cmocka_unit_test_setup_teardown(threads_share_it, setup, teardown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
