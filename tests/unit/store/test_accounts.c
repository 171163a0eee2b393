/* What counts as a tenant's stored bytes, and the quota on them. */
#include <errno.h>
#include <pthread.h>

#include "common/base/reason.h"
#include "services/snapshot-store/catalog/accounts.h"
#include "tests/unit/store/volume_site.h"

enum { WRITERS = 4 };

static void set_quota(struct site *site, uint64_t bytes, int64_t revision)
{
    pd_error err;
    assert_ok(accounts_set_quota(site->db, "a", &bytes, revision, &err), &err);
}

static uint64_t stored(struct site *site)
{
    uint64_t bytes;
    pd_error err;
    assert_ok(accounts_stored_bytes(site->db, (char *[]){"a"}, 1, &bytes, &err), &err);
    return bytes;
}

static struct model *model_of(const char *tenant, const char *id, size_t pages, uint64_t seed)
{
    struct model *model = model_new(tenant, id, NULL);
    model_fill(model, 0, pages, seed);
    return model;
}

struct upload {
    struct store *store;
    struct model *model;
    pthread_t thread;
    pd_error failure;
};

static void *upload(void *given)
{
    struct upload *self = given;
    pd_auto(writer) writer *writing = model_send(self->store, self->model, NULL, &self->failure);
    if (writing)
        writer_commit(writing, &(uint64_t){0}, &self->failure);
    return NULL;
}

static void of_snapshots_at_once_just_those_that_fit_are_stored(void **state)
{
    struct site *site = *state;
    set_quota(site, 250 * PAGE_BYTES, 2);
    set_quota(site, 0, 1);
    struct upload uploads[WRITERS];
    for (size_t i = 0; i < WRITERS; i++) {
        uploads[i] = (struct upload){site_replica(site),
                                     model_of("a", (char[]){(char)('a' + i), 0}, 100, 1 + 100 * i)};
        assert_int_equal(pthread_create(&uploads[i].thread, NULL, upload, &uploads[i]), 0);
    }
    size_t refused = 0;
    for (size_t i = 0; i < WRITERS; i++) {
        pthread_join(uploads[i].thread, NULL);
        refused += pd_error_is(&uploads[i].failure, PD_REASON_QUOTA_EXCEEDED);
        store_free(uploads[i].store);
        free(uploads[i].model);
    }
    assert_int_equal(refused, WRITERS - 2);
    assert_int_equal(stored(site), query_number(site->db, "SELECT sum(size)::bigint FROM packs"));
    assert_int_equal(run_scrub(site->store, NULL).orphans, 0);
    pd_autofree struct model *foreign = model_of("b", "large", 300, 1);
    model_write(site->store, foreign, NULL);
}

static void a_snapshot_that_may_pass_the_quota_still_counts(void **state)
{
    struct site *site = *state;
    set_quota(site, 1, 1);
    pd_autofree struct model *model = model_of("a", "moved", 10, 1);
    pd_error err;
    pd_auto(writer) writer *writing = model_send(site->store, model, NULL, &err);
    writer_waive_quota(writing);
    assert_ok(writer_commit(writing, &(uint64_t){0}, &err), &err);
    assert_true(stored(site) > 10 * PAGE_BYTES);
}

static void a_dropped_snapshot_frees_what_no_other_needs(void **state)
{
    struct site *site = *state;
    pd_autofree struct model *parent = model_of("a", "parent", 200, 1);
    pd_autofree struct model *child = model_new("a", "child", parent);
    model_fill(child, 0, 50, 1000);
    model_write(site->store, parent, NULL);
    model_write(site->store, child, parent);
    uint64_t both = stored(site);
    assert_in_range(both, 250 * PAGE_BYTES, 260 * PAGE_BYTES);
    run_collection(site->store, "a", false);
    assert_int_equal(stored(site), both);

    model_drop(site->store, parent);
    assert_int_equal(collect_near_quota(site->store, NULL), 0);
    assert_int_equal(stored(site), both);
    set_quota(site, both, 1);
    assert_int_equal(collect_near_quota(site->store, NULL), 0);
    assert_in_range(stored(site), 200 * PAGE_BYTES, 210 * PAGE_BYTES);
    model_drop(site->store, child);
    run_collection(site->store, "a", false);
    assert_int_equal(stored(site), 0);
}

static void volumes_count_by_their_files_and_share_the_quota_with_snapshots(void **state)
{
    struct site *site = *state;
    pd_autofree struct model *model = model_of("a", "one", 10, 1);
    model_write(site->store, model, NULL);
    const uint64_t snapshot = stored(site), room = 100 * PAGE_BYTES + 1;
    set_quota(site, snapshot + room, 1);
    pd_auto(user) user *guest = user_new(site->store, "a", "s");
    uint64_t inode = make_file(guest, "f", noise(guest, 60 * PAGE_BYTES, 7));
    assert_int_equal(RUN(guest, op_resize(guest, inode, room))->error, 0);
    assert_int_equal(RUN(guest, op_write(guest, inode, room, noise(guest, 1, 8)))->error, ENOSPC);
    run_collection(site->store, "a", false);
    assert_int_equal(stored(site), snapshot + room);

    pd_autofree struct model *more = model_of("a", "two", 1, 50);
    struct upload refused = {site->store, more};
    upload(&refused);
    assert_string_equal(refused.failure.reason, PD_REASON_QUOTA_EXCEEDED);
    set_quota(site, 0, 2);
    assert_int_equal(RUN(guest, op_resize(guest, inode, 5))->error, 0);
    assert_int_equal(stored(site), snapshot + 5);
    volume_delete(site->store, "a", "data");
    assert_int_equal(stored(site), snapshot);
}

static void pages_from_a_volume_count_for_the_snapshot_that_keeps_them(void **state)
{
    struct site *site = *state;
    set_quota(site, 150 * PAGE_BYTES, 1);
    pd_auto(user) user *guest = user_new(site->store, "a", "s");
    make_file(guest, "f", noise(guest, 50 * PAGE_BYTES, 0));
    pd_autofree struct model *model = model_of("a", "one", 50, 1);
    model_write(site->store, model, NULL);
    volume_delete(site->store, "a", "data");
    assert_in_range(stored(site), 50 * PAGE_BYTES, 55 * PAGE_BYTES);
    run_collection(site->store, "a", false);
    assert_in_range(stored(site), 50 * PAGE_BYTES, 55 * PAGE_BYTES);
    model_check(site->store, model);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        site_test(of_snapshots_at_once_just_those_that_fit_are_stored),
        site_test(a_snapshot_that_may_pass_the_quota_still_counts),
        site_test(a_dropped_snapshot_frees_what_no_other_needs),
        site_test(volumes_count_by_their_files_and_share_the_quota_with_snapshots),
        site_test(pages_from_a_volume_count_for_the_snapshot_that_keeps_them),
    };
    return cmocka_run_group_tests(tests, postgres_setup, postgres_teardown);
}
