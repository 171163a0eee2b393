/* Collection beside other work, and damage. */
#include <pthread.h>

#include "common/base/clock.h"
#include "common/base/reason.h"
#include "common/base/text.h"
#include "tests/unit/store/site.h"

static void await_sql(struct site *site, const char *count)
{
    while (query_number(site->db, count) == 0)
        pd_sleep_ms(10);
}

static struct model *written(struct site *site, const char *tenant, const char *id, size_t pages,
                             uint64_t seed)
{
    struct model *model = model_new(tenant, id, NULL);
    model_fill(model, 0, pages, seed);
    model_write(site->store, model, NULL);
    return model;
}

/* Another replica, which collects once, or until it is told to stop. */
struct collector {
    struct store *store;
    _Atomic bool repeats;
    pthread_t thread;
    pd_error failure;
};

static void *keep_collecting(void *user)
{
    struct collector *collector = user;
    pd_error err;
    do {
        struct collection collection = {NULL, true, INT32_MAX, INT64_MAX};
        if (collect(collector->store, &collection, &err) < 0)
            collector->failure = err;
    } while (collector->repeats);
    return NULL;
}

static void collector_start(struct collector *collector, struct site *site, bool repeats)
{
    *collector = (struct collector){site_replica(site), repeats};
    assert_int_equal(pthread_create(&collector->thread, NULL, keep_collecting, collector), 0);
}

static void collector_join(struct collector *collector)
{
    collector->repeats = false;
    pthread_join(collector->thread, NULL);
    store_free(collector->store);
    assert_string_equal(collector->failure.message, "");
}

/* Stops where it would wait for an upload, as if it had been killed there. */
static void collect_until_it_waits(struct site *site, const char *tenant)
{
    pd_error err;
    struct collection collection = {tenant, false, INT32_MAX, 0};
    assert_int_equal(collect(site->store, &collection, &err), -1);
    assert_contains(err.message, "waiting for an upload");
}

static void *collect_once(void *store)
{
    run_collection(store, NULL, false);
    return NULL;
}

static void reuse_what_is_being_collected(struct site *site, const char *owner)
{
    pd_autofree struct model *old = written(site, owner, "old", 100, 1);
    pd_autofree struct model *fresh = model_new("ann", "fresh", old);
    pd_error err;
    uint64_t stored;
    writer *writing = model_send(site->store, fresh, NULL, &err);
    model_drop(site->store, old);
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, collect_once, site->store), 0);
    await_sql(site, "SELECT count(*) FROM chunks WHERE condemned");
    assert_ok(writer_commit(writing, &stored, &err), &err);
    writer_free(writing);
    pthread_join(thread, NULL);
    assert_true(stored < 10 * PD_KIB);
    site_restart(site);
    model_check(site->store, fresh);
    assert_int_equal(query_number(site->db, "SELECT count(*) FROM chunks WHERE condemned"), 0);
}

static void test_an_upload_keeps_the_chunks_that_it_reused(void **state)
{
    reuse_what_is_being_collected(*state, "ann");
}

static void test_an_upload_keeps_the_shared_chunks_that_it_reused(void **state)
{
    reuse_what_is_being_collected(*state, SHARED_TENANT);
}

static void test_condemned_chunks_are_stored_afresh(void **state)
{
    struct site *site = *state;
    pd_autofree struct model *old = written(site, "ann", "old", 100, 1);
    model_drop(site->store, old);
    pd_error err;
    pd_autofree struct model *idle = model_new("ann", "idle", NULL);
    writer *holder = model_send(site->store, idle, NULL, &err);
    collect_until_it_waits(site, "ann");
    writer_free(holder);

    pd_autofree struct model *fresh = model_new("ann", "fresh", old);
    assert_true(model_write(site->store, fresh, NULL) > (uint64_t)100 * PAGE_BYTES);
    assert_true(run_collection(site->store, "ann", false).freed_bytes > (uint64_t)100 * PAGE_BYTES);
    site_restart(site);
    model_check(site->store, fresh);
}

static void test_an_upload_that_was_given_up_cannot_commit_and_leaves_nothing(void **state)
{
    struct site *site = *state;
    pd_autofree struct model *model = model_new("ann", "stalled", NULL);
    model_fill(model, 0, MODEL_PAGES, 1);
    pd_error err;
    uint64_t stored;
    writer *writing = model_send(site->store, model, NULL, &err);
    await_sql(site, "SELECT count(*) FROM packs");
    collect_until_it_waits(site, NULL);
    site_run_sql(site, "DELETE FROM leases");
    assert_int_equal(run_collection(site->store, NULL, false).kept_bytes, 0);
    assert_int_equal(writer_commit(writing, &stored, &err), -1);
    assert_contains(err.message, "gave this work up");
    writer_free(writing);

    /* Its last pack was put, and never indexed. Another store's blob is none of this one's. */
    assert_ok(pd_blob_put(site->blobs, "aa-bb-otherstore", "x", 1, &err), &err);
    assert_int_equal(run_scrub(site->store, NULL).orphans, 1);
    assert_true(run_collection(site->store, NULL, false).freed_bytes > 0);
    pd_blob_entry left[2];
    size_t count;
    assert_ok(pd_blob_list(site->blobs, "", left, PD_COUNT(left), &count, &err), &err);
    assert_int_equal(count, 1);
    assert_string_equal(left[0].key, "aa-bb-otherstore");
}

static void test_the_leases_of_a_dead_replica_hold_nothing_up(void **state)
{
    struct site *site = *state;
    site_run_sql(site, "INSERT INTO leases VALUES ('a', 'ann', false, now() + interval '200 ms'),"
                       " ('b', '', true, now() + interval '100 ms')");
    run_collection(site->store, "ann", false);
    assert_int_equal(query_number(site->db, "SELECT count(*) FROM leases"), 0);
}

static void test_writes_and_reads_go_on_while_two_replicas_collect(void **state)
{
    struct site *site = *state;
    struct collector collectors[2];
    for (size_t i = 0; i < PD_COUNT(collectors); i++)
        collector_start(&collectors[i], site, true);
    uint64_t seed = 2;
    struct model *head = written(site, "ann", "s", 200, 1);
    for (unsigned i = 0; i < 40; i++) {
        char id[16];
        pd_text_format(id, sizeof id, "s%u", i);
        struct model *next = model_new("ann", id, head);
        /* Pages keep dying and coming back. */
        size_t first = next_random(&seed) % 150;
        model_fill(next, first, first + 50, 1 + next_random(&seed) % 300);
        model_write(site->store, next, i % 3 ? head : NULL);
        model_drop(site->store, head);
        free(head);
        head = next;
        model_check(site->store, head);
    }
    for (size_t i = 0; i < PD_COUNT(collectors); i++)
        collector_join(&collectors[i]);
    assert_int_equal(run_scrub(site->store, NULL).damaged, 0);
    free(head);
}

static void test_only_erasing_rewrites_a_pack_for_one_dead_page(void **state)
{
    struct site *site = *state;
    pd_autofree struct model *old = written(site, "ann", "old", 100, 1);
    pd_autofree struct model *next = model_new("ann", "next", old);
    next->seeds[DISK][7] = 0;
    model_write(site->store, next, old);
    model_drop(site->store, old);
    assert_int_equal(run_collection(site->store, "ann", false).freed_bytes, 0);
    assert_true(run_collection(site->store, "ann", true).freed_bytes >= PAGE_BYTES);
    assert_int_equal(run_collection(site->store, "ann", true).freed_bytes, 0);
    site_restart(site);
    model_check(site->store, next);
}

static void test_an_unused_base_goes_but_for_the_pages_that_snapshots_need(void **state)
{
    struct site *site = *state;
    pd_autofree struct model *base = written(site, SHARED_TENANT, "host/old", 400, 1);
    pd_autofree struct model *used = written(site, SHARED_TENANT, "host/used", 1, 900);
    pd_autofree struct model *child = model_new("ann", "child", base);
    child->sizes[DISK] = (uint64_t)100 * PAGE_BYTES;
    model_write(site->store, child, base);
    site_run_sql(site, "UPDATE snapshots SET use_time = now() - interval '1 year'");
    model_check(site->store, used);
    assert_true(run_collection(site->store, NULL, false).freed_bytes > (uint64_t)300 * PAGE_BYTES);
    site_restart(site);
    model_check(site->store, child);
    model_check(site->store, used);
    pd_error err;
    assert_int_equal(model_read(site->store, base, &err), -1);
    assert_string_equal(err.reason, PD_REASON_SNAPSHOT_NOT_FOUND);
    model_write(site->store, base, NULL);
}

struct saved_pack {
    pd_blob_entry entry;
    uint8_t *bytes;
};

static struct saved_pack save_only_pack(struct site *site)
{
    struct saved_pack pack;
    size_t count;
    pd_error err;
    assert_ok(pd_blob_list(site->blobs, "", &pack.entry, 1, &count, &err), &err);
    pack.bytes = pd_alloc(pack.entry.size);
    assert_ok(pd_blob_get(site->blobs, pack.entry.key, 0, pack.entry.size, pack.bytes, &err), &err);
    return pack;
}

/* With a length of 0 it is gone. */
static void put_back(struct site *site, const struct saved_pack *pack, size_t length)
{
    pd_error err;
    assert_ok(pd_blob_delete(site->blobs, pack->entry.key, &err), &err);
    if (length > 0)
        assert_ok(pd_blob_put(site->blobs, pack->entry.key, pack->bytes, length, &err), &err);
    site_restart(site);
}

static void expect_damage(struct site *site, const struct model *model, const char *cause)
{
    pd_error err;
    assert_int_equal(model_read(site->store, model, &err), -1);
    assert_int_equal(err.code, PD_DATA_LOSS);
    assert_string_equal(err.reason, PD_REASON_SNAPSHOT_DAMAGED);
    assert_contains(err.message, cause);
    struct findings findings = run_scrub(site->store, model->tenant);
    assert_int_equal(findings.damaged, 1);
    assert_contains(findings.problem, model->id);
    assert_contains(findings.problem, cause);
}

static void test_any_damage_is_named_and_never_read(void **state)
{
    struct site *site = *state;
    pd_autofree struct model *model = written(site, "ann", "victim", 40, 1);
    struct saved_pack pack = save_only_pack(site);
    uint64_t seed = 3;
    for (size_t round = 0; round < 16; round++) {
        size_t at = round < 8 ? round : next_random(&seed) % pack.entry.size;
        pack.bytes[at] ^= 1;
        put_back(site, &pack, pack.entry.size);
        expect_damage(site, model, pack.entry.key);
        pack.bytes[at] ^= 1;
    }
    put_back(site, &pack, pack.entry.size - 1);
    expect_damage(site, model, "cut short");
    put_back(site, &pack, 0);
    expect_damage(site, model, "the pack is missing");
    put_back(site, &pack, pack.entry.size);
    model_check(site->store, model);
    free(pack.bytes);

    site_run_sql(site,
                 "DELETE FROM chunks WHERE place = (SELECT place FROM chunks ORDER BY 1 LIMIT 1)");
    expect_damage(site, model, "no pack has it");
    site_run_sql(site, "UPDATE snapshots SET id = 'moved'");
    pd_text_copy(model->id, sizeof model->id, "moved");
    expect_damage(site, model, "its root");
}

static void test_damage_loses_nothing_more_and_the_same_pages_mend_it(void **state)
{
    struct site *site = *state;
    pd_autofree struct model *model = written(site, "ann", "victim", 40, 1);
    struct saved_pack pack = save_only_pack(site);
    put_back(site, &pack, 0);
    free(pack.bytes);
    pd_autofree struct model *bystander = written(site, "bo", "bystander", 10, 1);
    model_drop(site->store, bystander);

    int64_t chunks = query_number(
        site->db, "SELECT count(*) FROM chunks JOIN packs ON id = pack WHERE tenant = 'ann'");
    pd_error err;
    assert_int_equal(collect(site->store, &(struct collection){NULL, true, INT32_MAX}, &err), -1);
    assert_contains(err.message, "the snapshot victim is readable or deleted");
    assert_int_equal(query_number(site->db, "SELECT count(*) FROM chunks"), chunks);

    pd_autofree struct model *same = written(site, "ann", "same", 40, 1);
    site_restart(site);
    model_check(site->store, model);
    run_collection(site->store, NULL, true);
    assert_int_equal(query_number(site->db, "SELECT count(*) FROM packs WHERE damaged"), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        site_test(test_an_upload_keeps_the_chunks_that_it_reused),
        site_test(test_an_upload_keeps_the_shared_chunks_that_it_reused),
        site_test(test_condemned_chunks_are_stored_afresh),
        site_test(test_an_upload_that_was_given_up_cannot_commit_and_leaves_nothing),
        site_test(test_the_leases_of_a_dead_replica_hold_nothing_up),
        site_test(test_writes_and_reads_go_on_while_two_replicas_collect),
        site_test(test_only_erasing_rewrites_a_pack_for_one_dead_page),
        site_test(test_an_unused_base_goes_but_for_the_pages_that_snapshots_need),
        site_test(test_any_damage_is_named_and_never_read),
        site_test(test_damage_loses_nothing_more_and_the_same_pages_mend_it),
    };
    return cmocka_run_group_tests(tests, postgres_setup, postgres_teardown);
}
