/* What mounts rely on beyond POSIX: repeats, generations, holds and limits. */
#include <errno.h>
#include <pthread.h>
#include <sys/stat.h>

#include "common/base/reason.h"
#include "common/message/message.h"
#include "services/snapshot-store/volumes/contents.h"
#include "tests/unit/store/volume_site.h"

static FsOperation *op_append(user *self, uint64_t inode, struct span data)
{
    FsOperation *op = op_write(self, inode, 0, data);
    op->write->append = true;
    return op;
}

static void test_a_repeat_runs_once_and_a_late_copy_never(void **state)
{
    struct site *site = *state;
    pd_auto(user) user *ann = user_new(site->store, "ann", "box");
    const uint64_t file = make_file(ann, "log", span_of_text("a"));
    const FsBatch *first = BATCH(ann, op_append(ann, file, span_of_text("b")));
    assert_int_equal(run(ann, first)->attributes->size, 2);
    ann->mount.generation++;
    assert_int_equal(run(ann, first)->attributes->size, 2);
    RUN(ann, op_append(ann, file, span_of_text("c")));
    assert_int_equal(run_failing(ann, first).code, PD_ABORTED);
    expect_contents(ann, file, span_of_text("abc"));

    /* After a rollback the numbers start lower again, and a fork has slots of its own. */
    ann->mount.generation++;
    run(ann, first);
    ann->mount.sandbox = "fork";
    run(ann, first);
    expect_contents(ann, file, span_of_text("abcbb"));
}

static void test_a_batch_stops_at_its_first_refusal(void **state)
{
    struct site *site = *state;
    pd_auto(user) user *ann = user_new(site->store, "ann", "box");
    const FsResult *last =
        RUN(ann, op_make(ann, ROOT_INODE, "a", S_IFDIR), op_make(ann, 0, "b", S_IFREG),
            op_make(ann, ROOT_INODE, "a", S_IFREG), op_make(ann, ROOT_INODE, "c", S_IFREG));
    assert_int_equal(last->error, EEXIST);
    assert_int_equal(RUN(ann, op_lookup(ann, ROOT_INODE, "a"), op_lookup(ann, 0, "b"))->error, 0);
    assert_int_equal(RUN(ann, op_lookup(ann, ROOT_INODE, "c"))->error, ENOENT);
}

static void test_later_generations_and_detaching_shut_a_mount_out(void **state)
{
    struct site *site = *state;
    pd_auto(user) user *old = user_new(site->store, "ann", "box");
    pd_auto(user) user *new = user_new(site->store, "ann", "box");
    const uint64_t file = make_file(old, "f", span_of_text("old"));
    new->mount = (struct mount){"box", 2, false};
    assert_int_equal(RUN(new, operation(new, "attach"))->attributes->mode, S_IFDIR | 0777);
    assert_string_equal(run_failing(old, BATCH(old, op_resize(old, file, 0))).reason,
                        PD_REASON_STALE_GENERATION);
    assert_string_equal(run_failing(old, BATCH(old, op_read(old, file, 0, 1))).reason,
                        PD_REASON_STALE_GENERATION);
    assert_int_equal(RUN(new, op_write(new, file, 0, noise(new, 100000, 1)))->error, EROFS);
    assert_int_equal(query_number(site->db, "SELECT count(*) FROM packs"), 0);
    expect_contents(new, file, span_of_text("old"));

    pd_error err;
    assert_ok(fs_change(&new->volume, mount_detach, "box", &new->arena, &err), &err);
    assert_string_equal(run_failing(new, BATCH(new, op_read(new, file, 0, 1))).reason,
                        PD_REASON_STALE_GENERATION);
}

static void test_a_held_file_lives_and_counts_until_its_holder_lets_go(void **state)
{
    struct site *site = *state;
    pd_auto(user) user *ann = user_new(site->store, "ann", "box");
    pd_auto(user) user *other = user_new(site->store, "ann", "other");
    const struct span data = noise(ann, 100000, 1);
    const uint64_t file = make_file(ann, "f", span_of_text("x"));
    assert_int_equal(RUN(ann, op_remove(ann, ROOT_INODE, "f", true))->held_inode, file);
    assert_int_equal(RUN(ann, op_write(ann, file, 0, data))->error, 0);
    RUN(other, op_release(other, file));
    pass_ten_minutes(site);
    run_collection(site->store, "ann", true);
    expect_contents(ann, file, data);
    assert_int_equal(used_bytes(ann), data.length);

    RUN(ann, op_release(ann, file));
    assert_int_equal(used_bytes(ann), 0);
    run_collection(site->store, "ann", false);
    expect_contents(other, file, data);
    assert_int_equal(RUN(other, op_write(other, file, 0, data))->error, ESTALE);
    pass_ten_minutes(site);
    assert_int_equal(run_collection(site->store, "ann", false).kept_bytes, 0);
    assert_int_equal(RUN(other, op_read(other, file, 0, 1))->error, ESTALE);
    expect_consistent(site);
}

static void test_holds_end_with_their_mount(void **state)
{
    struct site *site = *state;
    pd_auto(user) user *ann = user_new(site->store, "ann", "fresh");
    static const char *const sandboxes[] = {"fresh", "silent", "deleted"};
    for (size_t i = 0; i < PD_COUNT(sandboxes); i++) {
        ann->mount.sandbox = sandboxes[i];
        make_file(ann, "f", noise(ann, 1U << i, 1));
        RUN(ann, op_remove(ann, ROOT_INODE, "f", true));
    }
    ann->mount.sandbox = "fresh";
    FsOperation *attach = operation(ann, "attach");
    RUN(ann, attach);
    assert_int_equal(used_bytes(ann), 7);
    attach->attach->fresh = true;
    RUN(ann, attach);
    assert_int_equal(used_bytes(ann), 6);
    site_run_sql(site, "UPDATE volume_mounts SET use_time = now() - interval '32 days'"
                       " WHERE sandbox = 'silent'");
    run_sweep(site->store);
    assert_int_equal(used_bytes(ann), 4);
    pd_error err;
    assert_ok(fs_change(&ann->volume, mount_detach, "deleted", &ann->arena, &err), &err);
    assert_int_equal(used_bytes(ann), 0);
    assert_int_equal(query_number(site->db, "SELECT count(*) FROM volume_slots"), 1);
    expect_consistent(site);
}

static void test_limits_refuse_growth_and_nothing_else(void **state)
{
    struct site *site = *state;
    pd_autoarena pd_arena arena = {0};
    assert_non_null(volume_create(site->store, "ann", "data", 1000, &arena, &(pd_error){0}));
    site->store->volume_limits.max_files = 2;
    pd_auto(user) user *ann = user_new(site->store, "ann", "box");
    const struct span data = noise(ann, 1000, 1);
    const uint64_t file = make_file(ann, "f", data);
    assert_int_equal(RUN(ann, op_write(ann, file, 1, data))->error, ENOSPC);
    assert_int_equal(RUN(ann, op_resize(ann, file, 1001))->error, ENOSPC);
    assert_int_equal(RUN(ann, op_write(ann, file, UINT64_MAX, data))->error, EFBIG);
    assert_int_equal(RUN(ann, op_resize(ann, file, MAX_FILE_BYTES + 1))->error, EFBIG);
    expect_contents(ann, file, data);
    assert_int_equal(RUN(ann, op_write(ann, file, 0, data))->error, 0);
    assert_int_equal(RUN(ann, op_make(ann, ROOT_INODE, "g", S_IFDIR))->error, 0);
    assert_int_equal(RUN(ann, op_make(ann, ROOT_INODE, "h", S_IFDIR))->error, ENOSPC);
    assert_int_equal(RUN(ann, op_remove(ann, ROOT_INODE, "f", false))->error, 0);
    make_file(ann, "h", data);
    expect_consistent(site);
}

static void test_small_writes_need_no_pack_and_holes_no_row(void **state)
{
    struct site *site = *state;
    pd_auto(user) user *ann = user_new(site->store, "ann", "box");
    const uint64_t far = UINT64_C(500) << 30;
    const uint64_t file = make_file(ann, "f", noise(ann, PATCH_BUDGET, 1));
    RUN(ann, op_write(ann, file, far, span_of_text("end")));
    assert_int_equal(query_number(site->db, "SELECT count(*) FROM packs"), 0);
    assert_int_equal(query_number(site->db, "SELECT count(*) FROM volume_segments"), 2);
    const FsResult *result = RUN(ann, op_read(ann, file, far - 2, 100));
    assert_int_equal(result->data.len, 5);
    assert_memory_equal(result->data.data, "\0\0end", 5);

    RUN(ann, op_write(ann, file, PATCH_BUDGET, span_of_text("x")));
    assert_int_equal(query_number(site->db, "SELECT count(*) FROM chunks"), 5);
    assert_true(query_number(site->db, "SELECT max(length(patches)) FROM volume_segments") < 100);
}

static void test_attributes_are_kept_and_setgid_is_inherited(void **state)
{
    struct site *site = *state;
    pd_auto(user) user *ann = user_new(site->store, "ann", "box");
    FsOperation *op = operation(ann, "change");
    op->change->fields = FS_FIELD(MODE) | FS_FIELD(GID) | FS_FIELD(MODIFY_TIME);
    op->change->mode = S_IFREG | 02750;
    op->change->uid = op->change->gid = UINT32_MAX - 1;
    op->change->modify_time_ns = -1;
    const FsAttributes *changed = RUN(ann, op_make(ann, ROOT_INODE, "d", S_IFDIR), op)->attributes;
    const FsAttributes *child = RUN(ann, op_make(ann, changed->inode, "e", S_IFDIR))->attributes;
    assert_int_equal(changed->mode, S_IFDIR | 02750);
    assert_int_equal(changed->uid, 0);
    assert_int_equal(changed->modify_time_ns, -1);
    assert_int_equal(child->mode, S_IFDIR | S_ISGID);
    assert_int_equal(child->gid, UINT32_MAX - 1);
    const FsAttributes *after = RUN(ann, op_lookup(ann, ROOT_INODE, "d"))->attributes;
    assert_int_equal(after->version, changed->version + 1);
    assert_true(after->modify_time_ns > changed->change_time_ns);
}

static void test_bad_operations_and_batches_are_refused(void **state)
{
    struct site *site = *state;
    pd_auto(user) user *ann = user_new(site->store, "ann", "box");
    char long_name[MAX_NAME_BYTES + 2] = {0};
    memset(long_name, 'n', MAX_NAME_BYTES + 1);
    FsOperation *with_nul = op_make(ann, ROOT_INODE, "a", S_IFREG);
    with_nul->make->name.len++;
    const struct {
        FsOperation *op;
        unsigned error;
    } refused[] = {
        {op_make(ann, ROOT_INODE, long_name + 1, S_IFREG), 0},
        {op_make(ann, ROOT_INODE, long_name, S_IFREG), ENAMETOOLONG},
        {op_make(ann, ROOT_INODE, "", S_IFREG), EINVAL},
        {op_make(ann, ROOT_INODE, "..", S_IFDIR), EINVAL},
        {op_make(ann, ROOT_INODE, "a/b", S_IFREG), EINVAL},
        {with_nul, EINVAL},
        {op_make(ann, ROOT_INODE, "a", 0644), EINVAL},
        {op_make(ann, ROOT_INODE, "a", S_IFLNK), EINVAL},
        {op_make(ann, ROOT_INODE, "a", S_IFBLK), EPERM},
        {op_make(ann, 0, "a", S_IFREG), ESTALE},
        {op_lookup(ann, UINT64_MAX, "a"), ESTALE},
        {op_write(ann, ROOT_INODE, 0, span_of_text("x")), EISDIR},
        {op_read(ann, ROOT_INODE, 0, 1), EISDIR},
    };
    for (size_t i = 0; i < PD_COUNT(refused); i++)
        assert_int_equal(RUN(ann, refused[i].op)->error, refused[i].error);

    FsOperation *make = op_make(ann, ROOT_INODE, "a", S_IFREG);
    FsOperation *many[257];
    for (size_t i = 0; i < PD_COUNT(many); i++)
        many[i] = make;
    FsBatch *malformed[] = {
        BATCH(ann, make),
        BATCH(ann, make),
        NULL,
        batch_of(ann, many, 0),
        batch_of(ann, many, PD_COUNT(many)),
        BATCH(ann, make, op_lookup(ann, ROOT_INODE, "a")),
        BATCH(ann, op_read(ann, 3, 0, 3 * PD_MIB), op_read(ann, 3, 0, 1)),
        BATCH(ann, operation(ann, "list")),
        BATCH(ann, pd_message_new(&ann->arena, make->base.descriptor)),
    };
    malformed[0]->id = 0;
    malformed[1]->slot = MOUNT_SLOTS;
    for (size_t i = 0; i < PD_COUNT(malformed); i++)
        assert_int_equal(run_failing(ann, malformed[i]).code, PD_INVALID_ARGUMENT);
    assert_int_equal(RUN(ann, operation(ann, "usage"))->usage->file_count, 1);
}

enum { APPENDERS = 3, RECORDS = 30, RECORD_BYTES = 9001 };

struct appender {
    user *user;
    uint64_t file;
    pthread_t thread;
};

static void *append_records(void *argument)
{
    const struct appender *self = argument;
    uint8_t record[RECORD_BYTES];
    memset(record, self->user->mount.sandbox[0], sizeof record);
    for (int i = 0; i < RECORDS; i++)
        RUN(self->user, op_append(self->user, self->file, (struct span){record, sizeof record}));
    return NULL;
}

static void test_appends_through_several_replicas_stay_whole_beside_collection(void **state)
{
    static const char *const sandboxes[APPENDERS] = {"a", "b", "c"};
    struct site *site = *state;
    pd_auto(user) user *ann = user_new(site->store, "ann", "box");
    const uint64_t file = make_file(ann, "log", span_of_text(""));
    struct appender appenders[APPENDERS];
    for (size_t i = 0; i < APPENDERS; i++) {
        appenders[i] = (struct appender){user_new(site_replica(site), "ann", sandboxes[i]), file};
        pthread_create(&appenders[i].thread, NULL, append_records, &appenders[i]);
    }
    for (size_t i = 0; i < APPENDERS; i++) {
        do
            run_collection(site->store, "ann", true);
        while (pthread_tryjoin_np(appenders[i].thread, NULL) != 0);
        store_free(appenders[i].user->volume.scope.store);
        user_free(appenders[i].user);
    }

    const ProtobufCBinaryData log = RUN(ann, op_read(ann, file, 0, PD_MIB))->data;
    assert_int_equal(log.len, APPENDERS * RECORDS * RECORD_BYTES);
    unsigned counts[UINT8_MAX + 1] = {0};
    for (const uint8_t *record = log.data; record < log.data + log.len; record += RECORD_BYTES) {
        assert_memory_equal(record, record + 1, RECORD_BYTES - 1);
        counts[record[0]]++;
    }
    for (size_t i = 0; i < APPENDERS; i++)
        assert_int_equal(counts[(uint8_t)sandboxes[i][0]], RECORDS);
    expect_consistent(site);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        site_test(test_a_repeat_runs_once_and_a_late_copy_never),
        site_test(test_a_batch_stops_at_its_first_refusal),
        site_test(test_later_generations_and_detaching_shut_a_mount_out),
        site_test(test_a_held_file_lives_and_counts_until_its_holder_lets_go),
        site_test(test_holds_end_with_their_mount),
        site_test(test_limits_refuse_growth_and_nothing_else),
        site_test(test_small_writes_need_no_pack_and_holes_no_row),
        site_test(test_attributes_are_kept_and_setgid_is_inherited),
        site_test(test_bad_operations_and_batches_are_refused),
        site_test(test_appends_through_several_replicas_stay_whole_beside_collection),
    };
    return cmocka_run_group_tests(tests, postgres_setup, postgres_teardown);
}
