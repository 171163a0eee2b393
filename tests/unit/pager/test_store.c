#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/base/file.h"
#include "services/host-worker/pager/store/chain.h"
#include "services/host-worker/pager/store/merge.h"
#include "services/host-worker/pager/store/store.h"
#include "tests/unit/pager/scratch.h"

static scratch folder;
static store *files;
static pd_error err;

#define assert_fails(call, expected)                                                               \
    do {                                                                                           \
        assert_int_equal(call, -1);                                                                \
        assert_int_equal(err.code, expected);                                                      \
    } while (0)

static void restart(void)
{
    store_free(files);
    files = store_open(folder.fd, &err);
    assert_non_null(files);
    assert_ok(store_sweep(files, &err), &err);
}

static int set_up(void **state)
{
    (void)state;
    folder = scratch_make();
    restart();
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    store_free(pd_take(files));
    scratch_remove(&folder);
    return 0;
}

static store_claim fresh(const char *id)
{
    static uint64_t token;
    return (store_claim){id, ++token};
}

/* Valid for as long as it has the id. */
static volume *named(const char *id)
{
    volume *found = store_find(files, id);
    store_release(files, found);
    return found;
}

static void assert_holds(const char *id, uint64_t offset, const char *text)
{
    char found[32] = "";
    assert_ok(volume_read(named(id), found, strlen(text), offset, &err), &err);
    assert_string_equal(found, text);
}

static void test_a_file_is_copied_once_until_it_changes(void **state)
{
    (void)state;
    pd_autoclose int first = plain_file(&folder, "disk", "first", 5);
    assert_ok(store_import(files, fresh("a"), first, &err), &err);
    assert_ok(store_create(files, fresh("clone"), "a", PD_MIB, 0, &err), &err);
    assert_ok(store_remove(files, "a", &err), &err);
    restart();
    assert_ok(store_import(files, fresh("b"), first, &err), &err);
    assert_int_equal(count_names(&folder, "layers"), 2);

    pd_autoclose int second = plain_file(&folder, "disk", "other", 5);
    assert_ok(store_import(files, fresh("c"), second, &err), &err);
    assert_holds("b", 0, "first");
    assert_holds("clone", 0, "first");
    assert_holds("c", 0, "other");
}

static void test_holes_take_no_space(void **state)
{
    (void)state;
    uint64_t far = 20000 * PD_MIB + 7;
    pd_autoclose int sparse = plain_file(&folder, "disk", "near", 4);
    assert_int_equal(pwrite(sparse, "far", 3, far), 3);
    assert_ok(store_import(files, fresh("image"), sparse, &err), &err);
    assert_ok(store_create(files, fresh("disk"), "image", 2 * far, 0, &err), &err);
    pd_autofree char *data = pd_alloc(PD_MIB);
    assert_ok(volume_write(named("disk"), data, PD_MIB, PD_MIB, &err), &err);
    assert_in_range(bytes_stored(&folder, "layers"), PD_MIB, 2 * PD_MIB);
    assert_ok(volume_zero(named("disk"), PD_MIB, PD_MIB, &err), &err);
    assert_in_range(bytes_stored(&folder, "layers"), 0, 128 * PD_KIB);
    restart();
    assert_holds("disk", 0, "near");
    assert_holds("disk", far, "far");
}

static void test_a_request_that_comes_again_takes_effect_once(void **state)
{
    (void)state;
    store_claim create = fresh("disk");
    store_claim seal = fresh("image");
    for (int attempt = 0; attempt < 2; attempt++) {
        assert_ok(store_create(files, create, NULL, PD_MIB, 0, &err), &err);
        assert_ok(store_seal(files, seal, "disk", true, &err), &err);
        restart();
    }
    assert_int_equal(count_names(&folder, "layers"), 2);
    assert_fails(store_create(files, fresh("disk"), NULL, PD_MIB, 0, &err), PD_ALREADY_EXISTS);
    assert_fails(store_seal(files, fresh("image"), "disk", false, &err), PD_ALREADY_EXISTS);
}

static void test_refusals_leave_nothing(void **state)
{
    (void)state;
    assert_ok(store_create(files, fresh("disk"), NULL, PD_MIB, 0, &err), &err);
    assert_ok(store_seal(files, fresh("image"), "disk", false, &err), &err);
    pd_autoclose int plain = plain_file(&folder, "plain", "x", 1);

    assert_fails(store_create(files, fresh("../x"), NULL, 1, 0, &err), PD_INVALID_ARGUMENT);
    assert_fails(store_create(files, fresh("x"), NULL, 0, 0, &err), PD_INVALID_ARGUMENT);
    assert_fails(store_create(files, fresh("x"), NULL, UINT64_MAX, 0, &err), PD_INVALID_ARGUMENT);
    assert_fails(store_create(files, fresh("x"), "image", 1, 0, &err), PD_INVALID_ARGUMENT);
    assert_fails(store_create(files, fresh("x"), "none", PD_MIB, 0, &err), PD_NOT_FOUND);
    assert_fails(store_create(files, fresh("x"), "disk", PD_MIB, 0, &err), PD_FAILED_PRECONDITION);
    assert_fails(store_seal(files, fresh("x"), "image", false, &err), PD_FAILED_PRECONDITION);
    assert_fails(store_import(files, fresh("x"), folder.fd, &err), PD_INVALID_ARGUMENT);
    assert_fails(store_import(files, fresh("disk"), plain, &err), PD_ALREADY_EXISTS);
    assert_fails(volume_write(named("disk"), "xy", 2, PD_MIB - 1, &err), PD_OUT_OF_RANGE);
    assert_fails(volume_zero(named("disk"), UINT64_MAX, 1, &err), PD_OUT_OF_RANGE);
    assert_fails(volume_write(named("image"), "x", 1, 0, &err), PD_PERMISSION_DENIED);
    assert_int_equal(count_names(&folder, "files"), 2);
    assert_int_equal(count_names(&folder, "layers"), 2);
}

static void test_what_was_left_unfinished_is_swept_and_the_rest_kept(void **state)
{
    (void)state;
    assert_ok(store_create(files, fresh("kept"), NULL, PD_MIB, 0, &err), &err);
    assert_ok(volume_write(named("kept"), "data", 4, 0, &err), &err);
    assert_ok(store_seal(files, fresh("image"), "kept", false, &err), &err);
    assert_ok(store_create(files, fresh("torn"), "image", PD_MIB, 0, &err), &err);
    assert_int_equal(ftruncate(named("torn")->top->fd, 0), 0);
    assert_ok(store_create(files, fresh("open"), "image", PD_MIB, 0, &err), &err);
    assert_non_null(store_find(files, "open"));
    assert_ok(store_remove(files, "open", &err), &err);
    close(plain_file(&folder, "files/4000000000000001", "", 0));
    close(plain_file(&folder, "layers/orphan", "", 0));

    restart();
    assert_null(named("torn"));
    assert_holds("kept", 0, "data");
    assert_int_equal(count_names(&folder, "files"), 2);
    assert_int_equal(count_names(&folder, "layers"), 2);
}

static void test_a_rolling_snapshot_keeps_the_chain_short_and_frees_what_it_replaces(void **state)
{
    (void)state;
    static const char *const images[] = {"even", "odd"};
    static char block[16 * 4096];
    assert_ok(store_create(files, fresh("disk"), NULL, PD_MIB, 0, &err), &err);
    assert_ok(store_seal(files, fresh("origin"), "disk", false, &err), &err);
    for (int round = 0; round < 40; round++) {
        memset(block, 'a' + round, sizeof block);
        assert_ok(volume_write(named("disk"), block, sizeof block, 0, &err), &err);
        assert_ok(volume_write(named("disk"), "x", 1, sizeof block + round * 4096, &err), &err);
        assert_ok(store_seal(files, fresh(images[round % 2]), "disk", false, &err), &err);
        assert_ok(store_remove(files, images[(round + 1) % 2], &err), &err);
        store_merge(files);
        assert_int_equal(chain_depth(named("disk")->top), 3);
    }
    assert_in_range(bytes_stored(&folder, "layers"), 0, 2 * sizeof block + 40 * 4096);
    pd_autobuffer pd_buffer list = {0};
    assert_ok(volume_changes(named("odd"), named("origin"), &list, &err), &err);
    assert_int_equal(list.length, sizeof(pager_extent));
    assert_memory_equal(list.data, (&(pager_extent){0, sizeof block + 40 * 4096}), list.length);
}

static void test_a_merge_that_dies_half_way_changes_nothing(void **state)
{
    (void)state;
    for (merge_way way = MERGE_UP; way <= MERGE_DOWN; way++) {
        assert_ok(store_create(files, fresh("disk"), NULL, PD_MIB, 0, &err), &err);
        assert_ok(volume_write(named("disk"), "old-kept", 8, 4092, &err), &err);
        assert_ok(store_seal(files, fresh("gone"), "disk", false, &err), &err);
        assert_ok(volume_write(named("disk"), "new", 3, 4092, &err), &err);
        assert_ok(store_seal(files, fresh("image"), "disk", false, &err), &err);
        assert_ok(store_remove(files, "gone", &err), &err);
        assert_ok(store_remove(files, "disk", &err), &err);
        assert_ok(merge_on_disk(named("image")->top, way, &err), &err);
        restart();
        assert_holds("image", 4092, "new-kept");
        assert_int_equal(count_names(&folder, "layers"), 1);
        assert_ok(store_remove(files, "image", &err), &err);
    }
}

/* Spelt out byte by byte, so that no change to the structs can move it. */
static void store_first_format(char layer_version)
{
    char layer_file[3 * 4096] = "pd-layer";
    layer_file[12] = layer_version;
    layer_file[17] = 0x10; /* 4096 bytes */
    layer_file[4096] = 1;  /* the map */
    memcpy(layer_file + 8192, "stored", sizeof "stored");
    close(plain_file(&folder, "layers/bottom", layer_file, sizeof layer_file));
    layer_file[4096] = 0;
    memcpy(layer_file + 24, "bottom", sizeof "bottom");
    close(plain_file(&folder, "layers/top", layer_file, sizeof layer_file));

    char record[200] = "pd-volume";
    record[12] = 1;
    record[16] = 0x2a; /* the node */
    memcpy(record + 32, "old", sizeof "old");
    record[97] = 0x10;
    record[104] = 77; /* the owner */
    memcpy(record + 112, "top", sizeof "top");
    close(plain_file(&folder, "files/000000000000002a", record, sizeof record));
}

static void test_the_first_format_opens(void **state)
{
    (void)state;
    store_first_format(1);
    restart();
    assert_holds("old", 0, "stored");
    assert_int_equal(volume_describe(named("old")).owner, 77);
}

static void test_a_later_format_is_refused_and_left_alone(void **state)
{
    (void)state;
    store_first_format(2);
    assert_null(store_open(folder.fd, &err));
    assert_contains(err.message, "format 2");
    assert_int_equal(count_names(&folder, "files"), 1);
    assert_int_equal(count_names(&folder, "layers"), 2);
}

#define store_test(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        store_test(test_a_file_is_copied_once_until_it_changes),
        store_test(test_holes_take_no_space),
        store_test(test_a_request_that_comes_again_takes_effect_once),
        store_test(test_refusals_leave_nothing),
        store_test(test_what_was_left_unfinished_is_swept_and_the_rest_kept),
        store_test(test_a_rolling_snapshot_keeps_the_chain_short_and_frees_what_it_replaces),
        store_test(test_a_merge_that_dies_half_way_changes_nothing),
        store_test(test_the_first_format_opens),
        store_test(test_a_later_format_is_refused_and_left_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
