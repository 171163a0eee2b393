/* Writing and reading. */
#include "common/base/reason.h"
#include "common/base/text.h"
#include "tests/unit/store/site.h"

#define GIB ((uint64_t)1024 * PD_MIB)

static void mutate(struct model *model, uint64_t *seed)
{
    for (unsigned part = DISK; part < PART_SLOTS; part++) {
        if (next_random(seed) % 4 == 0) {
            bool absent = part != DISK && next_random(seed) % 2;
            model->sizes[part] = absent ? 0 : 1 + next_random(seed) % (MODEL_PAGES * PAGE_BYTES);
        }
        for (int run = 0; run < 3; run++) {
            size_t first = next_random(seed) % MODEL_PAGES;
            bool zeros = next_random(seed) % 4 == 0;
            size_t length = next_random(seed) % (zeros ? MODEL_PAGES : 40);
            /* Few seeds, so that pages repeat within and across snapshots and tenants. */
            for (size_t page = first; page < PD_MIN(first + length, MODEL_PAGES); page++)
                model->seeds[part][page] = zeros ? 0 : next_random(seed) % 600;
        }
        for (size_t page = pages_in(model->sizes[part]); page < MODEL_PAGES; page++)
            model->seeds[part][page] = 0;
    }
}

static void replace_with_child(struct site *site, struct model **slot, const struct model *parent,
                               unsigned number, uint64_t *seed)
{
    static const char *const tenants[] = {"", "ann", "bo"};
    bool is_bound = parent && parent->tenant[0];
    char id[16];
    pd_text_format(id, sizeof id, "s%u", number);
    struct model *child =
        model_new(is_bound ? parent->tenant : tenants[next_random(seed) % 3], id, parent);
    mutate(child, seed);
    model_write(site->store, child, parent);
    if (*slot)
        model_drop(site->store, *slot);
    free(*slot);
    *slot = child;
}

static void test_random_histories_read_back_through_drops_and_collections(void **state)
{
    struct site *site = *state;
    uint64_t seed = 1;
    struct model *live[6] = {0};
    for (unsigned step = 0; step < 48; step++) {
        const struct model *parent = live[next_random(&seed) % PD_COUNT(live)];
        size_t slot = next_random(&seed) % PD_COUNT(live);
        replace_with_child(site, &live[slot], next_random(&seed) % 4 ? parent : NULL, step, &seed);
        if (step % 8 != 7)
            continue;
        run_collection(site->store, step % 3 ? NULL : "ann", next_random(&seed) % 2);
        site_restart(site);
        for (size_t i = 0; i < PD_COUNT(live); i++)
            if (live[i])
                model_check(site->store, live[i]);
    }
    struct findings findings = run_scrub(site->store, NULL);
    assert_int_equal(findings.snapshots, PD_COUNT(live));
    assert_int_equal(findings.damaged + findings.orphans, 0);

    run_collection(site->store, NULL, true);
    assert_int_equal(query_number(site->db, "SELECT sum(chunk_count)::bigint FROM packs"),
                     query_number(site->db, "SELECT count(*) FROM chunks"));
    for (size_t i = 0; i < PD_COUNT(live); i++) {
        model_drop(site->store, live[i]);
        free(live[i]);
    }
    assert_int_equal(run_collection(site->store, NULL, false).kept_bytes, 0);
    assert_int_equal(query_number(site->db, "SELECT count(*) FROM chunks"), 0);
}

static void test_pages_are_shared_within_a_tenant_and_with_bases_only(void **state)
{
    struct site *site = *state;
    const uint64_t full = (uint64_t)300 * PAGE_BYTES;
    pd_autofree struct model *first = model_new("ann", "first", NULL);
    model_fill(first, 0, 300, 1);
    assert_true(model_write(site->store, first, NULL) > full);
    pd_autofree struct model *again = model_new("ann", "again", first);
    assert_true(model_write(site->store, again, NULL) < PD_KIB);
    pd_autofree struct model *other = model_new("bo", "first", first);
    assert_true(model_write(site->store, other, NULL) > full);
    pd_autofree struct model *base = model_new("", "host/base", first);
    assert_true(model_write(site->store, base, NULL) > full);
    pd_autofree struct model *third = model_new("cy", "first", first);
    assert_true(model_write(site->store, third, NULL) < full / 50);
    model_check(site->store, third);

    pd_error err;
    pd_autofree struct model *thief = model_new("bo", "thief", first);
    assert_null(model_send(site->store, thief, first, &err));
    assert_int_equal(err.code, PD_PERMISSION_DENIED);
}

/* The changed nodes are full of names that do not compress, as in a guest that filled its memory.
 */
static void test_scattered_changes_to_a_large_part_cost_little_more_than_themselves(void **state)
{
    struct site *site = *state;
    enum { CHANGES = 256, LEAF_BYTES = FANOUT * PAGE_BYTES };
    const uint64_t sizes[PART_SLOTS] = {[MEMORY] = 4 * GIB};
    const uint64_t stride = 4 * GIB / 4096;
    const struct snapshot_key keys[] = {{"ann", "filled"}, {"ann", "changed"}};
    pd_autofree uint8_t *data = pd_alloc(LEAF_BYTES);
    uint64_t stored;
    uint64_t seed = 1;
    pd_error err;
    for (int round = 0; round < 2; round++) {
        pd_auto(writer) writer *writing =
            begin_sized(site->store, keys[round], round ? &keys[0] : NULL, sizes, &err);
        assert_non_null(writing);
        size_t length = round ? PAGE_BYTES : LEAF_BYTES;
        for (uint64_t i = 0; i < CHANGES; i++) {
            for (size_t at = 0; at < length; at += PAGE_BYTES)
                fill_page(data + at, seed++);
            assert_ok(send_extent(writing, MEMORY, i * stride, length, data, &err), &err);
        }
        assert_ok(writer_commit(writing, &stored, &err), &err);
    }
    assert_in_range(stored, CHANGES * PAGE_BYTES, CHANGES * PAGE_BYTES * 5 / 4);
}

static void test_a_commit_needs_its_id_and_its_parent_to_be_undropped(void **state)
{
    struct site *site = *state;
    pd_autofree struct model *parent = model_new("ann", "parent", NULL);
    pd_autofree struct model *child = model_new("ann", "child", NULL);
    model_fill(child, 0, 3, 1);
    model_write(site->store, parent, NULL);
    pd_error err;
    uint64_t stored;
    pd_auto(writer) writer *with_parent = model_send(site->store, child, parent, &err);
    pd_auto(writer) writer *alone = model_send(site->store, child, NULL, &err);
    model_drop(site->store, parent);
    assert_int_equal(writer_commit(with_parent, &stored, &err), -1);
    assert_string_equal(err.reason, PD_REASON_PARENT_NOT_FOUND);
    assert_null(model_send(site->store, child, parent, &err));
    assert_string_equal(err.reason, PD_REASON_PARENT_NOT_FOUND);

    model_drop(site->store, child);
    assert_int_equal(writer_commit(alone, &stored, &err), -1);
    assert_string_equal(err.reason, PD_REASON_SNAPSHOT_NOT_FOUND);
    assert_null(model_send(site->store, child, NULL, &err));
    assert_int_equal(model_read(site->store, child, &err), -1);
    assert_string_equal(err.reason, PD_REASON_SNAPSHOT_NOT_FOUND);
}

static void test_writing_again_changes_nothing(void **state)
{
    struct site *site = *state;
    pd_autofree struct model *first = model_new("ann", "same", NULL);
    pd_autofree struct model *second = model_new("ann", "same", NULL);
    model_fill(first, 0, 3, 1);
    model_fill(second, 0, 3, 10);
    pd_error err;
    uint64_t stored;
    pd_auto(writer) writer *late = model_send(site->store, second, NULL, &err);
    model_write(site->store, first, NULL);
    assert_ok(writer_commit(late, &stored, &err), &err);
    assert_int_equal(stored, 0);
    pd_auto(writer) writer *later =
        begin_sized(site->store, model_key(second), NULL, second->sizes, &err);
    assert_true(writer_is_redundant(later));
    model_check(site->store, first);
}

static void test_bad_extents_are_refused(void **state)
{
    struct site *site = *state;
    const uint64_t page = PAGE_BYTES;
    const uint64_t sizes[PART_SLOTS] = {[DISK] = GIB, [MEMORY] = GIB};
    const struct {
        unsigned part;
        uint64_t offset, length;
        const char *cause;
    } cases[] = {
        {0, 0, page, "no part"},
        {PART_SLOTS, 0, page, "no part"},
        {STATE, 0, page, "beyond"},
        {MEMORY, GIB, page, "beyond"},
        {MEMORY, -page, 2 * page, "beyond"},
        {MEMORY, 9 * page + 1, page, "whole pages"},
        {MEMORY, 9 * page, 1, "whole pages"},
        {MEMORY, page, page, "overlap"},
        {DISK, 9 * page, page, "out of order"},
        {MEMORY, 9 * page, PD_MIB + page, "at most 1 MiB"},
    };
    pd_autofree void *data = pd_alloc(2 * PD_MIB);
    pd_error err;
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        pd_auto(writer) writer *writing =
            begin_sized(site->store, (struct snapshot_key){"ann", "bad"}, NULL, sizes, &err);
        assert_ok(send_extent(writing, MEMORY, 0, 2 * page, NULL, &err), &err);
        assert_int_equal(
            send_extent(writing, cases[i].part, cases[i].offset, cases[i].length, data, &err), -1);
        assert_contains(err.message, cases[i].cause);
    }
    const uint64_t huge[PART_SLOTS] = {[DISK] = MAX_PART_BYTES + 1};
    assert_null(begin_sized(site->store, (struct snapshot_key){"ann", "bad"}, NULL, huge, &err));
    assert_contains(err.message, "over the limit");
}

static void test_the_first_formats_still_open(void **state)
{
    struct site *site = *state;
    pd_autofree struct model *base = model_new("", "host/base", NULL);
    model_fill(base, 0, 2, 1);
    pd_autofree struct model *child = model_new("ann", "child", base);
    model_fill(child, 1100, 1101, 3);
    child->sizes[STATE] = 100;
    child->seeds[STATE][0] = 4;
    site_load_fixture(site, FIXTURES "/v1", 1);
    model_check(site->store, base);
    model_check(site->store, child);
    /* Names have not changed either, or this would be stored anew. */
    pd_autofree struct model *again = model_new("ann", "again", child);
    assert_true(model_write(site->store, again, base) < 256);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        site_test(test_random_histories_read_back_through_drops_and_collections),
        site_test(test_pages_are_shared_within_a_tenant_and_with_bases_only),
        site_test(test_scattered_changes_to_a_large_part_cost_little_more_than_themselves),
        site_test(test_a_commit_needs_its_id_and_its_parent_to_be_undropped),
        site_test(test_writing_again_changes_nothing),
        site_test(test_bad_extents_are_refused),
        site_test(test_the_first_formats_still_open),
    };
    return cmocka_run_group_tests(tests, postgres_setup, postgres_teardown);
}
