/* Volumes beside collection, damage and full storage, and their stored form. */
#include <errno.h>
#include <sys/stat.h>

#include "common/base/reason.h"
#include "common/blob/backend.h"
#include "services/snapshot-store/volumes/catalog.h"
#include "services/snapshot-store/volumes/staging.h"
#include "services/snapshot-store/volumes/tokens.h"
#include "services/snapshot-store/volumes/tree.h"
#include "tests/unit/store/volume_site.h"

#define ROWS_OF_VOLUMES                                                                            \
    "SELECT (SELECT count(*) FROM volumes) + (SELECT count(*) FROM volume_inodes)"                 \
    " + (SELECT count(*) FROM volume_entries) + (SELECT count(*) FROM volume_segments)"            \
    " + (SELECT count(*) FROM volume_mounts) + (SELECT count(*) FROM volume_slots)"                \
    " + (SELECT count(*) FROM volume_discards)"

static void test_volumes_and_snapshots_share_pages_and_keep_their_own(void **state)
{
    struct site *site = *state;
    pd_auto(user) user *ann = user_new(site->store, "ann", "box");
    const struct span data = noise(ann, (size_t)100 * PAGE_BYTES, 0);
    const uint64_t file = make_file(ann, "f", data);
    pd_autofree struct model *snapshot = model_new("ann", "snap", NULL);
    model_fill(snapshot, 0, 50, 1);
    assert_true(model_write(site->store, snapshot, NULL) < (uint64_t)2 * PAGE_BYTES);
    run_collection(site->store, NULL, true);
    expect_contents(ann, file, data);

    volume_delete(site->store, "ann", "data");
    assert_string_equal(run_failing(ann, BATCH(ann, op_read(ann, file, 0, 1))).reason,
                        PD_REASON_VOLUME_NOT_FOUND);
    assert_true(run_collection(site->store, NULL, true).kept_bytes < (uint64_t)52 * PAGE_BYTES);
    model_check(site->store, snapshot);
    assert_int_equal(query_number(site->db, ROWS_OF_VOLUMES), 0);
}

static void test_erasing_a_tenant_leaves_nothing_and_admits_nothing(void **state)
{
    struct site *site = *state;
    pd_auto(user) user *bob = user_new(site->store, "bob", "box");
    const struct span data = noise(bob, 100000, 1);
    const uint64_t kept = make_file(bob, "f", data);
    const int64_t rows = query_number(site->db, ROWS_OF_VOLUMES);
    pd_auto(user) user *ann = user_new(site->store, "ann", "box");
    const uint64_t file = make_file(ann, "f", data);
    pd_error err;
    assert_ok(catalog_erase(site->store, "ann", &err), &err);
    assert_int_equal(run_collection(site->store, "ann", true).kept_bytes, 0);

    assert_string_equal(run_failing(ann, BATCH(ann, op_write(ann, file, 0, data))).reason,
                        PD_REASON_VOLUME_NOT_FOUND);
    assert_null(volume_create(site->store, "ann", "late", 0, &ann->arena, &err));
    assert_int_equal(query_number(site->db, "SELECT count(*) FROM packs WHERE tenant = 'ann'"), 0);
    assert_int_equal(query_number(site->db, ROWS_OF_VOLUMES), rows);
    expect_contents(bob, kept, data);
}

struct late_write {
    uint64_t inode;
    struct write write;
};

static int write_late(struct fs *fs, void *argument, pd_error *err)
{
    const struct late_write *late = argument;
    struct inode inode;
    if (inode_load(fs, late->inode, &inode, err) < 0 ||
        contents_write(fs, &inode, &late->write, &(pd_buffer){0}, err) < 0)
        return -1;
    inode_save(fs, &inode);
    return 0;
}

static void test_a_write_keeps_the_dead_pages_that_it_reused(void **state)
{
    struct site *site = *state;
    pd_auto(user) user *ann = user_new(site->store, "ann", "box");
    const struct span data = noise(ann, (size_t)10 * PAGE_BYTES, 1);
    struct late_write late = {make_file(ann, "f", data), {0, data}};
    RUN(ann, op_resize(ann, late.inode, 0));
    autostaging staging = {&ann->volume};
    pd_error err;
    assert_ok(staging_add_writes(&staging, &late.write, 1, &ann->arena, &err), &err);
    assert_int_equal(collect(site->store, &(struct collection){"ann"}, &err), -1);
    assert_contains(err.message, "waiting for an upload");
    assert_ok(staging_commit(&staging, write_late, &late, &ann->arena, &err), &err);
    run_collection(site->store, "ann", true);
    assert_int_equal(query_number(site->db, "SELECT count(*) FROM packs"), 1);
    expect_contents(ann, late.inode, data);
}

static void test_a_write_that_collection_gave_up_cannot_commit(void **state)
{
    struct site *site = *state;
    pd_auto(user) user *ann = user_new(site->store, "ann", "box");
    const struct span data = noise(ann, (size_t)10 * PAGE_BYTES, 1);
    struct late_write late = {make_file(ann, "f", data), {0, data}};
    RUN(ann, op_resize(ann, late.inode, 0));
    autostaging staging = {&ann->volume};
    pd_error err;
    assert_ok(staging_add_writes(&staging, &late.write, 1, &ann->arena, &err), &err);
    site_run_sql(site, "DELETE FROM leases");
    run_collection(site->store, "ann", true);
    assert_int_equal(staging_commit(&staging, write_late, &late, &ann->arena, &err), -1);
    assert_int_equal(err.code, PD_UNAVAILABLE);
    expect_contents(ann, late.inode, span_of_text(""));
}

static void test_small_packs_are_joined(void **state)
{
    struct site *site = *state;
    pd_auto(user) user *ann = user_new(site->store, "ann", "box");
    const size_t piece = (size_t)5 * PAGE_BYTES;
    const struct span data = noise(ann, 40 * piece, 1);
    const uint64_t file = make_file(ann, "f", span_of_text(""));
    for (size_t at = 0; at < data.length; at += piece)
        RUN(ann, op_write(ann, file, at, (struct span){(const char *)data.data + at, piece}));
    assert_int_equal(query_number(site->db, "SELECT count(*) FROM packs"), 40);
    run_collection(site->store, "ann", false);
    assert_int_equal(query_number(site->db, "SELECT count(*) FROM packs"), 1);
    expect_contents(ann, file, data);
}

static int put_nothing(pd_blobs *blobs, const char *key, const void *data, size_t length,
                       pd_error *err)
{
    (void)blobs, (void)key, (void)data, (void)length;
    return pd_fail_reason(err, PD_RESOURCE_EXHAUSTED, PD_REASON_STORE_FULL, "full");
}

static void test_full_storage_refuses_large_writes_and_loses_no_small_one(void **state)
{
    struct site *site = *state;
    pd_auto(user) user *ann = user_new(site->store, "ann", "box");
    const struct span data = noise(ann, (size_t)8 * PAGE_BYTES, 1);
    const uint64_t file = make_file(ann, "f", span_of_text(""));
    const pd_blob_backend *roomy = site->blobs->backend;
    pd_blob_backend full = *roomy;
    full.put = put_nothing;
    site->blobs->backend = &full;
    assert_int_equal(RUN(ann, op_write(ann, file, 0, data))->error, ENOSPC);
    for (size_t at = 0; at < data.length; at += PAGE_BYTES)
        RUN(ann, op_write(ann, file, at, (struct span){(const char *)data.data + at, PAGE_BYTES}));
    expect_contents(ann, file, data);

    site_run_sql(site, "INSERT INTO volume_segments SELECT volume, 0, n, true, '', ''"
                       " FROM volume_segments, generate_series(1, 1024) n");
    assert_int_equal(RUN(ann, op_write(ann, file, 0, span_of_text("x")))->error, ENOSPC);
    site_run_sql(site, "DELETE FROM volume_segments WHERE inode = 0");
    site->blobs->backend = roomy;
    run_sweep(site->store);
    assert_int_equal(query_number(site->db, "SELECT count(*) FROM chunks"), 8);
    assert_int_equal(query_number(site->db, "SELECT count(*) FROM volume_segments WHERE crowded"),
                     0);
    expect_contents(ann, file, data);
}

static void expect_damage(struct site *site, user *ann, FsOperation *op, const char *problem)
{
    assert_int_equal(RUN(ann, op)->error, EIO);
    const struct findings findings = run_scrub(site->store, NULL);
    assert_int_equal(findings.damaged, 1);
    assert_contains(findings.problem, ann->volume.id);
    assert_contains(findings.problem, problem);
}

static void test_a_lost_pack_is_named_and_writing_again_mends_it(void **state)
{
    struct site *site = *state;
    pd_auto(user) user *ann = user_new(site->store, "ann", "box");
    const struct span data = noise(ann, 100000, 1);
    const uint64_t file = make_file(ann, "f", data);
    assert_int_equal(run_scrub(site->store, NULL).chunks, data.length / PAGE_BYTES);
    pd_blob_entry pack;
    pd_error err;
    assert_ok(pd_blob_list(site->blobs, "", &pack, 1, &(size_t){0}, &err), &err);
    assert_ok(pd_blob_delete(site->blobs, pack.key, &err), &err);
    expect_damage(site, ann, op_read(ann, file, 0, 1), pack.key);
    make_file(ann, "copy", data);
    expect_contents(ann, file, data);
}

static void test_rows_open_only_in_their_own_place(void **state)
{
    struct site *site = *state;
    pd_auto(user) user *ann = user_new(site->store, "ann", "box");
    const uint64_t first = make_file(ann, "a", noise(ann, 30000, 1));
    make_file(ann, "b", noise(ann, 30000, 2));
    site_run_sql(site, "CREATE TABLE saved AS SELECT * FROM volume_segments");
    static const char *const changes[] = {
        "UPDATE volume_segments s SET pages = (SELECT pages FROM saved WHERE inode <> s.inode)",
        ("UPDATE volume_segments s SET (pages, patches) ="
         " (SELECT pages, patches FROM saved WHERE inode <> s.inode)"),
        "UPDATE volume_segments SET patches = ''",
    };
    for (size_t i = 0; i < PD_COUNT(changes); i++) {
        site_run_sql(site, changes[i]);
        expect_damage(site, ann, op_read(ann, first, 0, 1), "contents of inode");
    }
    assert_int_equal(RUN(ann, op_resize(ann, first, 0))->error, 0);
    site_run_sql(site, "UPDATE volume_entries SET inode = (SELECT max(inode) FROM saved)");
    expect_damage(site, ann, op_lookup(ann, ROOT_INODE, "a"), "name of inode");
}

static int remove_tree(struct fs *fs, void *name, pd_error *err)
{
    return tree_remove(fs, (struct place){ROOT_INODE, span_of_text(name)}, REMOVE_ANYTHING, NULL,
                       &(struct inode){0}, err);
}

static void test_the_sweep_finishes_a_removal_that_was_cut_off(void **state)
{
    struct site *site = *state;
    pd_auto(user) user *ann = user_new(site->store, "ann", "box");
    FsOperation *chain[256];
    for (size_t i = 0; i < PD_COUNT(chain); i++)
        chain[i] = op_make(ann, i ? 0 : ROOT_INODE, "d", S_IFDIR);
    const uint64_t deepest = run(ann, batch_of(ann, chain, PD_COUNT(chain)))->attributes->inode;
    FsOperation *link = operation(ann, "link");
    link->link->inode = make_file(ann, "kept", span_of_text("kept"));
    link->link->parent = deepest;
    link->link->name = (ProtobufCBinaryData){1, (uint8_t *)"l"};
    RUN(ann, link, op_make(ann, deepest, "f", S_IFREG), op_write(ann, 0, 0, span_of_text("gone")));
    pd_error err;
    assert_ok(fs_change(&ann->volume, remove_tree, "d", &ann->arena, &err), &err);
    assert_int_equal(RUN(ann, op_lookup(ann, ROOT_INODE, "d"))->error, ENOENT);
    expect_consistent(site);
    run_sweep(site->store);
    assert_int_equal(used_bytes(ann), 4);
    assert_int_equal(RUN(ann, operation(ann, "usage"))->usage->file_count, 1);
    expect_contents(ann, link->link->inode, span_of_text("kept"));
    expect_consistent(site);
}

static void test_the_first_format_still_opens(void **state)
{
    struct site *site = *state;
    site_load_fixture(site, FIXTURES "/volumes-v1", 2);
    pd_auto(user) user *ann = user_new(site->store, "ann", "box");
    const FsResult *file =
        RUN(ann, op_lookup(ann, ROOT_INODE, "folder"), op_lookup(ann, 0, "file"));
    const struct span expected = noise(ann, (size_t)5 * PAGE_BYTES + 10, 1);
    memcpy((char *)expected.data + 100, "patch", sizeof "patch");
    expect_contents(ann, file->attributes->inode, expected);
    expect_contents(ann, RUN(ann, op_lookup(ann, ROOT_INODE, "link"))->attributes->inode,
                    span_of_text("folder/file"));
    assert_string_equal(token_of(&ann->volume.scope.own, ann->volume.id, 0, &ann->arena),
                        "pdv_33dbbc6263866a9e10ffa0301371a0e5a56911662e749b09cda9aba4e0afa22a");
    assert_int_equal(run_scrub(site->store, NULL).damaged, 0);
    expect_consistent(site);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        site_test(test_volumes_and_snapshots_share_pages_and_keep_their_own),
        site_test(test_erasing_a_tenant_leaves_nothing_and_admits_nothing),
        site_test(test_a_write_keeps_the_dead_pages_that_it_reused),
        site_test(test_a_write_that_collection_gave_up_cannot_commit),
        site_test(test_small_packs_are_joined),
        site_test(test_full_storage_refuses_large_writes_and_loses_no_small_one),
        site_test(test_a_lost_pack_is_named_and_writing_again_mends_it),
        site_test(test_rows_open_only_in_their_own_place),
        site_test(test_the_sweep_finishes_a_removal_that_was_cut_off),
        site_test(test_the_first_format_still_opens),
    };
    return cmocka_run_group_tests(tests, postgres_setup, postgres_teardown);
}
