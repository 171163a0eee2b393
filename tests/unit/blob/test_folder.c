#include <sched.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <time.h>

#include "common/base/reason.h"
#include "common/blob/blob.h"
#include "tests/unit/scratch.h"

static pd_blobs *open_folder(const char *path)
{
    pd_blobs *blobs = pd_blobs_open(&(pd_blob_settings){.folder = path}, NULL);
    assert_non_null(blobs);
    return blobs;
}

static size_t count_blobs(pd_blobs *blobs, pd_blob_entry *first)
{
    size_t count;
    pd_error err;
    assert_ok(pd_blob_list(blobs, "", first, 1, &count, &err), &err);
    return count;
}

static void a_full_disk_says_so_and_keeps_no_part(void **state)
{
    const char *folder = *state;
    if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0 ||
        mount("small", folder, "tmpfs", 0, "size=64k") < 0) {
        print_message("skipped: mounting a small file system needs root\n");
        skip();
    }
    pd_auto(pd_blobs) pd_blobs *blobs = open_folder(folder);
    pd_autofree void *data = pd_alloc(PD_MIB);
    pd_error err;
    assert_int_equal(pd_blob_put(blobs, "large", data, PD_MIB, &err), -1);
    assert_int_equal(err.code, PD_RESOURCE_EXHAUSTED);
    assert_string_equal(err.reason, PD_REASON_STORE_FULL);
    assert_int_equal(count_blobs(blobs, &(pd_blob_entry){0}), 0);
    assert_ok(pd_blob_put(blobs, "small", data, PD_KIB, &err), &err);
    assert_int_equal(umount(folder), 0);
}

static void a_folder_that_is_gone_is_an_outage_and_not_a_loss(void **state)
{
    pd_autofree char *path = pd_format("%s/store", (char *)*state);
    pd_autofree char *away = pd_format("%s/away", (char *)*state);
    pd_auto(pd_blobs) pd_blobs *blobs = open_folder(path);
    pd_error errors[4];
    char byte;
    assert_int_equal(pd_blob_put(blobs, "kept", "x", 1, NULL), 0);
    assert_int_equal(rename(path, away), 0);
    assert_int_equal(pd_blob_get(blobs, "kept", 0, 1, &byte, &errors[0]), -1);
    assert_int_equal(pd_blob_put(blobs, "new", "x", 1, &errors[1]), -1);
    assert_int_equal(pd_blob_delete(blobs, "kept", &errors[2]), -1);
    assert_int_equal(pd_blob_list(blobs, "", &(pd_blob_entry){0}, 1, &(size_t){0}, &errors[3]), -1);
    for (size_t i = 0; i < PD_COUNT(errors); i++)
        assert_int_equal(errors[i].code, PD_UNAVAILABLE);
    assert_int_equal(rename(away, path), 0);
    assert_int_equal(pd_blob_get(blobs, "kept", 0, 1, &byte, NULL), 0);
}

static void a_listing_gives_ages_and_passes_over_strangers(void **state)
{
    enum { HOUR = 3600 };
    pd_autoarena pd_arena arena = {0};
    pd_auto(pd_blobs) pd_blobs *blobs = open_folder(*state);
    assert_int_equal(pd_blob_put(blobs, "old", "x", 1, NULL), 0);
    scratch_write(*state, "aa", "a file where a shard could be", &arena);
    scratch_write(*state, "ol/ol.bak", "no key", &arena);
    scratch_write(*state, "ol/misplaced", "out of reach by its key", &arena);
    struct timespec then[2] = {{time(NULL) - HOUR}, {time(NULL) - HOUR}};
    const char *path = pd_arena_format(&arena, "%s/ol/old", (char *)*state);
    assert_int_equal(utimensat(AT_FDCWD, path, then, 0), 0);
    pd_blob_entry entry;
    assert_int_equal(count_blobs(blobs, &entry), 1);
    assert_string_equal(entry.key, "old");
    assert_in_range(entry.age_ms / 1000, HOUR, 2 * HOUR);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_in_scratch(a_full_disk_says_so_and_keeps_no_part),
        cmocka_unit_test_in_scratch(a_folder_that_is_gone_is_an_outage_and_not_a_loss),
        cmocka_unit_test_in_scratch(a_listing_gives_ages_and_passes_over_strangers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
