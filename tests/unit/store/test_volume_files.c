/* The public calls on files, in the detail that needs no fleet. */
#include <pthread.h>
#include <sys/stat.h>

#include "common/base/clock.h"
#include "common/base/reason.h"
#include "common/message/message.h"
#include "services/snapshot-store/volumes/files.h"
#include "services/snapshot-store/volumes/reader.h"
#include "services/snapshot-store/volumes/turns.h"
#include "services/snapshot-store/volumes/upload.h"
#include "tests/unit/heap.h"
#include "tests/unit/store/volume_site.h"

typedef Paddock__V1__WriteVolumeFileRequest__Target Target;

static Target *target_of(user *self, const char *path, const char *key)
{
    Target *target =
        pd_message_new(&self->arena, &paddock__v1__write_volume_file_request__target__descriptor);
    target->path = pd_bytes_of(path);
    target->idempotency_key = (char *)key;
    return target;
}

/* In pieces of an odd size. */
static int add_all(upload *writing, struct span data, pd_error *err)
{
    const size_t piece = 1000003;
    for (size_t at = 0; at < data.length; at += piece) {
        const struct span part = {(const char *)data.data + at, PD_MIN(piece, data.length - at)};
        if (upload_add(writing, part, err) < 0)
            return -1;
    }
    return 0;
}

/* PD_OK if it worked. */
static pd_error put(user *self, const Target *target, struct span data)
{
    Paddock__V1__WriteVolumeFileResponse response = PADDOCK__V1__WRITE_VOLUME_FILE_RESPONSE__INIT;
    pd_error err;
    pd_auto(upload) upload *writing = upload_begin(&self->call, target, &err);
    if (!writing || add_all(writing, data, &err) < 0 || upload_finish(writing, &response, &err) < 0)
        return err;
    assert_int_equal(response.file->size, data.length);
    return (pd_error){PD_OK};
}

static void must_put(user *self, const char *path, struct span data)
{
    assert_string_equal(put(self, target_of(self, path, ""), data).message, "");
}

struct download {
    pd_buffer data;
    void (*after_each)(struct download *download);
    struct site *site;
    user *user;
};

static int take_data(void *argument, const ProtobufCMessage *message, pd_error *err)
{
    (void)err;
    struct download *download = argument;
    const Paddock__V1__ReadVolumeFileResponse *response = (const void *)message;
    assert_int_equal(response->file != NULL, download->data.length == 0);
    pd_buffer_append(&download->data, response->data.data, response->data.len);
    if (download->after_each)
        download->after_each(download);
    return 0;
}

/* It must work and give `expected`, or else fail with the code that it returns. */
static pd_code get(struct download download, const char *path, struct span expected)
{
    Paddock__V1__ReadVolumeFileRequest request = PADDOCK__V1__READ_VOLUME_FILE_REQUEST__INIT;
    request.path = pd_bytes_of(path);
    pd_error err;
    int result = files_read(&download.user->call, &request, take_data, &download, &err);
    pd_autobuffer pd_buffer data = pd_buffer_take(&download.data);
    if (result < 0)
        return err.code;
    assert_int_equal(data.length, expected.length);
    assert_true(memcmp(pd_buffer_text(&data), expected.data, expected.length) == 0);
    return PD_OK;
}

static void make_link(user *self, const char *path, const char *target)
{
    Paddock__V1__MakeVolumeLinkRequest request = PADDOCK__V1__MAKE_VOLUME_LINK_REQUEST__INIT;
    Paddock__V1__MakeVolumeLinkResponse response = PADDOCK__V1__MAKE_VOLUME_LINK_RESPONSE__INIT;
    request.path = pd_bytes_of(path);
    request.target = pd_bytes_of(target);
    pd_error err;
    assert_ok(files_make_link(&self->call, &request, &response, &err), &err);
}

static void test_paths_and_links_never_leave_the_volume(void **state)
{
    struct site *site = *state;
    pd_auto(user) user *ann = user_new(site->store, "ann", "box");
    const struct span data = span_of_text("inside");
    must_put(ann, "etc/passwd", data);
    make_link(ann, "a/absolute", "/etc");
    make_link(ann, "a/upwards", "../../../../etc/./passwd");
    make_link(ann, "a/chain", "absolute/../a/upwards");
    make_link(ann, "a/loop", "loop");
    make_link(ann, "a/dangling", "nothing");
    make_link(ann, "a/root", "/");
    static const struct {
        const char *path;
        pd_code code;
    } cases[] = {
        {"//etc/.//passwd/", PD_OK},
        {"nothing/../etc/passwd", PD_OK},
        {"a/absolute/passwd", PD_OK},
        {"a/upwards", PD_OK},
        {"a/chain", PD_OK},
        {"a/root/a/root/etc/passwd", PD_OK},
        {"a/dangling", PD_NOT_FOUND},
        {"nothing/passwd", PD_NOT_FOUND},
        {"a/loop", PD_FAILED_PRECONDITION},
        {"a/root", PD_FAILED_PRECONDITION},
        {"etc/passwd/x", PD_NOT_FOUND},
        {"../etc/passwd", PD_INVALID_ARGUMENT},
        {"", PD_INVALID_ARGUMENT},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++)
        if (get((struct download){.user = ann}, cases[i].path, data) != cases[i].code)
            fail_msg("reading '%s'", cases[i].path);
}

static void test_an_upload_that_fails_leaves_what_was_there(void **state)
{
    struct site *site = *state;
    pd_autoarena pd_arena arena = {0};
    assert_non_null(volume_create(site->store, "ann", "data", 6 * PD_MIB, &arena, &(pd_error){0}));
    pd_auto(user) user *ann = user_new(site->store, "ann", "box");
    const struct span old = span_of_text("old");
    const struct span large = noise(ann, 9 * PD_MIB, 1);
    must_put(ann, "f", old);
    assert_string_equal(put(ann, target_of(ann, "f", ""), large).reason, PD_REASON_VOLUME_FULL);
    assert_int_equal(used_bytes(ann), old.length);
    Target *exclusive = target_of(ann, "f", "");
    exclusive->exclusive = true;
    assert_int_equal(put(ann, exclusive, large).code, PD_ALREADY_EXISTS);

    /* Its replica stalls, or dies. */
    pd_error err;
    pd_auto(upload) upload *writing = upload_begin(&ann->call, target_of(ann, "f", ""), &err);
    assert_ok(add_all(writing, (struct span){large.data, 5 * PD_MIB}, &err), &err);
    run_sweep(site->store);
    assert_true(used_bytes(ann) >= 4 * PD_MIB);
    pass_ten_minutes(site);
    run_sweep(site->store);
    assert_int_equal(used_bytes(ann), old.length);
    Paddock__V1__WriteVolumeFileResponse response = PADDOCK__V1__WRITE_VOLUME_FILE_RESPONSE__INIT;
    assert_int_equal(upload_finish(writing, &response, &err), -1);
    assert_int_equal(err.code, PD_UNAVAILABLE);
    assert_int_equal(get((struct download){.user = ann}, "f", old), PD_OK);
    expect_consistent(site);
}

static void test_a_repeated_upload_changes_nothing_and_needs_no_room(void **state)
{
    struct site *site = *state;
    pd_autoarena pd_arena arena = {0};
    assert_non_null(volume_create(site->store, "ann", "data", 6 * PD_MIB, &arena, &(pd_error){0}));
    pd_auto(user) user *ann = user_new(site->store, "ann", "box");
    const struct span data = noise(ann, 5 * PD_MIB, 1);
    assert_int_equal(put(ann, target_of(ann, "f", "key"), data).code, PD_OK);
    const uint64_t inode = RUN(ann, op_lookup(ann, ROOT_INODE, "f"))->attributes->inode;
    assert_int_equal(put(ann, target_of(ann, "f", "key"), data).code, PD_OK);
    assert_int_equal(RUN(ann, op_lookup(ann, ROOT_INODE, "f"))->attributes->inode, inode);
    assert_string_equal(put(ann, target_of(ann, "g", "key"), data).reason,
                        PD_REASON_IDEMPOTENCY_KEY_REUSED);
    assert_string_equal(put(ann, target_of(ann, "f", "key"), noise(ann, 5 * PD_MIB, 2)).reason,
                        PD_REASON_IDEMPOTENCY_KEY_REUSED);
    expect_consistent(site);
}

/* Six minutes for each message. */
static void replace_and_dawdle(struct download *download)
{
    must_put(download->user, "f", span_of_text("new"));
    site_run_sql(download->site,
                 "UPDATE volume_inodes SET expire_time = expire_time - interval '6 minutes'");
    run_collection(download->site->store, "ann", false);
}

static void test_a_slow_download_outlasts_the_file(void **state)
{
    struct site *site = *state;
    pd_auto(user) user *ann = user_new(site->store, "ann", "box");
    const struct span data = noise(ann, 4 * PD_MIB + 5, 1);
    must_put(ann, "f", data);
    assert_int_equal(get((struct download){{0}, replace_and_dawdle, site, ann}, "f", data), PD_OK);
}

static int count_files(void *count, const ProtobufCMessage *message, pd_error *err)
{
    (void)err;
    *(size_t *)count += ((const Paddock__V1__ListVolumeFilesResponse *)message)->n_files;
    return 0;
}

/* -1 if it fails. */
static long count_listed(user *self, const char *path, uint32_t depth)
{
    Paddock__V1__ListVolumeFilesRequest request = PADDOCK__V1__LIST_VOLUME_FILES_REQUEST__INIT;
    request.path = pd_bytes_of(path);
    request.depth = depth;
    size_t count = 0;
    return files_list(&self->call, &request, count_files, &count, &(pd_error){0}) < 0 ? -1
                                                                                      : (long)count;
}

static void test_wide_and_deep_trees_are_listed_and_removed(void **state)
{
    struct site *site = *state;
    pd_auto(user) user *ann = user_new(site->store, "ann", "box");
    const uint64_t wide = RUN(ann, op_make(ann, ROOT_INODE, "wide", S_IFDIR))->attributes->inode;
    FsOperation *makes[256];
    for (unsigned round = 0; round < 2; round++) {
        for (unsigned i = 0; i < PD_COUNT(makes); i++)
            makes[i] = op_make(ann, wide, pd_arena_format(&ann->arena, "%u-%u", round, i), S_IFREG);
        run(ann, batch_of(ann, makes, PD_COUNT(makes)));
    }
    pd_autobuffer pd_buffer deep = {0};
    for (int i = 0; i < 300; i++)
        pd_buffer_append_text(&deep, "d/");
    must_put(ann, pd_buffer_text(&deep), span_of_text("deep"));
    assert_int_equal(count_listed(ann, "/", 0), 2);
    assert_int_equal(count_listed(ann, "/", 3), 513 + 3);
    assert_int_equal(count_listed(ann, "d", 256), 256);
    assert_int_equal(count_listed(ann, "d", UINT32_MAX), -1);

    Paddock__V1__RemoveVolumeFileRequest request = PADDOCK__V1__REMOVE_VOLUME_FILE_REQUEST__INIT;
    Paddock__V1__RemoveVolumeFileResponse response = PADDOCK__V1__REMOVE_VOLUME_FILE_RESPONSE__INIT;
    request.recursive = true;
    pd_error err;
    for (const char *const *path = (const char *const[]){"wide", "d", NULL}; *path; path++) {
        request.path = pd_bytes_of(*path);
        assert_ok(files_remove(&ann->call, &request, &response, &err), &err);
    }
    assert_int_equal(RUN(ann, operation(ann, "usage"))->usage->file_count, 0);
    expect_consistent(site);
}

static int note_peak(void *peak, const ProtobufCMessage *message, pd_error *err)
{
    (void)message, (void)err;
    const size_t now = allocated_bytes();
    *(size_t *)peak = PD_MAX(*(size_t *)peak, now);
    return 0;
}

static void test_a_listing_does_not_keep_the_entries_of_the_levels_above(void **state)
{
    enum { LEVELS = 24, LINKS = 16, TARGET_BYTES = 4000 };
    struct site *site = *state;
    pd_auto(user) user *ann = user_new(site->store, "ann", "box");
    const char *target = pd_arena_format(&ann->arena, "%*s", TARGET_BYTES, "");
    uint64_t directory = ROOT_INODE;
    for (int level = 0; level < LEVELS; level++) {
        FsOperation *makes[LINKS + 1];
        for (int i = 0; i < LINKS; i++) {
            makes[i] = op_make(ann, directory, pd_arena_format(&ann->arena, "%d", i), S_IFLNK);
            makes[i]->make->target = pd_bytes_of(target);
        }
        makes[LINKS] = op_make(ann, directory, "below", S_IFDIR);
        directory = run(ann, batch_of(ann, makes, PD_COUNT(makes)))->attributes->inode;
    }
    Paddock__V1__ListVolumeFilesRequest request = PADDOCK__V1__LIST_VOLUME_FILES_REQUEST__INIT;
    request.path = pd_bytes_of("/");
    request.depth = LEVELS;
    const size_t before = allocated_bytes();
    size_t peak = 0;
    pd_error err;
    assert_ok(files_list(&ann->call, &request, note_peak, &peak, &err), &err);
    assert_in_range(peak - before, LINKS * TARGET_BYTES, LEVELS * LINKS * TARGET_BYTES);
}

/* More than the site has connections. */
enum { CHANGERS = 12 };

struct crowd {
    user *busy;
    user *other;
    pthread_t threads[CHANGERS];
};

static int take_number(struct fs *fs, void *unused, pd_error *err)
{
    (void)unused, (void)err;
    fs->usage.next_number++;
    return 0;
}

static void *change_volume(void *volume)
{
    pd_autoarena pd_arena arena = {0};
    pd_error err;
    assert_ok(fs_change(volume, take_number, NULL, &arena, &err), &err);
    return NULL;
}

static int serve_other_beside_crowd(struct fs *fs, void *argument, pd_error *err)
{
    (void)err;
    struct crowd *crowd = argument;
    for (size_t i = 0; i < CHANGERS; i++)
        pthread_create(&crowd->threads[i], NULL, change_volume, &crowd->busy->volume);
    while (turns_count(fs->volume->scope.store->turns) <= CHANGERS)
        pd_sleep_ms(1);
    must_put(crowd->other, "file", span_of_text("served"));
    return 0;
}

static void test_changes_that_wait_for_one_volume_leave_connections_for_others(void **state)
{
    struct site *site = *state;
    pd_auto(user) user *ann = user_new(site->store, "ann", "box");
    pd_auto(user) user *bob = user_new(site->store, "bob", "box");
    struct crowd crowd = {ann, bob};
    pd_error err;
    assert_ok(fs_change(&ann->volume, serve_other_beside_crowd, &crowd, &ann->arena, &err), &err);
    for (size_t i = 0; i < CHANGERS; i++)
        pthread_join(crowd.threads[i], NULL);
    assert_int_equal(make_file(ann, "next", span_of_text("")), 3 + CHANGERS);
    assert_int_equal(turns_count(site->store->turns), 0);
}

static void test_a_tenant_has_a_limit_of_volumes_and_of_their_size(void **state)
{
    struct site *site = *state;
    pd_autoarena pd_arena arena = {0};
    site->store->volume_limits = (struct volume_limits){1, 10, 1};
    pd_error err;
    assert_null(volume_create(site->store, "ann", "a", PD_MIB + 1, &arena, &err));
    assert_contains(err.message, "volumes.max_size");
    assert_int_equal(volume_create(site->store, "ann", "a", 0, &arena, &err)->size_limit_bytes,
                     PD_MIB);
    assert_null(volume_create(site->store, "ann", "b", 0, &arena, &err));
    assert_int_equal(err.code, PD_RESOURCE_EXHAUSTED);
    assert_non_null(volume_create(site->store, "bob", "a", 0, &arena, &err));
    volume_delete(site->store, "ann", "A");
    assert_non_null(volume_create(site->store, "ann", "a", 0, &arena, &err));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        site_test(test_paths_and_links_never_leave_the_volume),
        site_test(test_an_upload_that_fails_leaves_what_was_there),
        site_test(test_a_repeated_upload_changes_nothing_and_needs_no_room),
        site_test(test_a_slow_download_outlasts_the_file),
        site_test(test_wide_and_deep_trees_are_listed_and_removed),
        site_test(test_a_listing_does_not_keep_the_entries_of_the_levels_above),
        site_test(test_changes_that_wait_for_one_volume_leave_connections_for_others),
        site_test(test_a_tenant_has_a_limit_of_volumes_and_of_their_size),
    };
    return cmocka_run_group_tests(tests, postgres_setup, postgres_teardown);
}
