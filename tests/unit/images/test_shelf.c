#include <unistd.h>

#include "services/template-builder/oci/shelf.h"
#include "tests/unit/daemon.h"
#include "tests/unit/images/layers.h"

enum { LONG_MS = 3600000 };

static bool has(shelf *things, const char *key)
{
    pd_autoclose int fd = -1;
    int found = shelf_take(things, key, &(image_request){0}, &fd, NULL);
    if (!found)
        shelf_give_up(things, key);
    return found;
}

static void put(shelf *things, const char *key, int fd, uint64_t size)
{
    assert_int_equal(shelf_take(things, key, &(image_request){0}, &(int){0}, NULL), 0);
    shelf_put(things, key, fd, size);
}

static void the_least_used_makes_room(void **state)
{
    (void)state;
    shelf *things = shelf_new(10, LONG_MS);
    pd_autoclose int fd = file_of(bytes_of("data"));
    put(things, "a", fd, 4);
    put(things, "b", fd, 4);
    assert_true(has(things, "a"));
    put(things, "c", fd, 4);
    put(things, "huge", fd, 11);
    assert_true(has(things, "a") && has(things, "c"));
    assert_false(has(things, "b") || has(things, "huge"));
    shelf_free(things);
}

static void an_unused_file_is_closed_without_any_call(void **state)
{
    (void)state;
    shelf *things = shelf_new(10, 20);
    int ends[2];
    assert_int_equal(pipe2(ends, O_NONBLOCK), 0);
    put(things, "a", ends[1], 1);
    close(ends[1]);
    await_true(read(ends[0], &(char){0}, 1) == 0);
    close(ends[0]);
    shelf_free(things);
}

static bool finish_it(void *things)
{
    shelf_put(things, "a", -1, 0);
    return true;
}

static bool drop_it(void *things)
{
    shelf_give_up(things, "a");
    return true;
}

static bool lose_interest(void *things)
{
    (void)things;
    return false;
}

static void others_wait_for_a_claim_and_inherit_one_that_is_given_up(void **state)
{
    (void)state;
    shelf *things = shelf_new(10, LONG_MS);
    bool (*const while_waiting[])(void *) = {NULL, lose_interest, drop_it, finish_it};
    const int results[] = {0, -1, 0, 1};
    for (size_t i = 0; i < PD_COUNT(results); i++) {
        const image_request request = {.still_wanted = while_waiting[i], .user = things};
        assert_int_equal(shelf_take(things, "a", &request, &(int){0}, NULL), results[i]);
    }
    shelf_free(things);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_least_used_makes_room),
        cmocka_unit_test(an_unused_file_is_closed_without_any_call),
        cmocka_unit_test(others_wait_for_a_claim_and_inherit_one_that_is_given_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
