/* A real builder on real Postgres and gRPC, beside a mock fleet. Messages are JSON with ' for ". */
#pragma once

#include "common/base/clock.h"
#include "paddock/internal/v1/builder.methods.h"
#include "paddock/v1/templates.methods.h"
#include "services/template-builder/builder.h"
#include "services/template-builder/tables/builds.h"
#include "tests/unit/builder/mock_fleet.h"
#include "tests/unit/db/postgres.h"

typedef Paddock__V1__Build Build;

extern peers *around;
extern struct builder_settings settings;
extern struct builder builder; /* the replica that serves the API */
extern const char *tenant;     /* who calls */
extern pd_error status;        /* of the last call */

int fixture_setup(void **state);
int fixture_teardown(void **state);
#define builder_test(test) cmocka_unit_test_setup_teardown(test, fixture_setup, fixture_teardown)

void replica_start(struct builder *replica);

/* The last response, or NULL on failure. */
void *try_call(const pd_method *method, const char *format, ...) PD_PRINTF(2, 3);
#define call(...) must(try_call(__VA_ARGS__))
void *must(void *response) __attribute__((returns_nonnull));

#define assert_refused(response, expected_code, words)                                             \
    do {                                                                                           \
        assert_null(response);                                                                     \
        assert_contains(status.message, words);                                                    \
        assert_int_equal(status.code, expected_code);                                              \
    } while (0)

/* Turns the loop until then. Only a test that hangs reaches the deadline. */
#define await(condition)                                                                           \
    for (int64_t end_ms = pd_monotonic_ms() + 60000; !(condition); peers_turn(around))             \
    assert_true(pd_monotonic_ms() < end_ms)

int64_t count(const char *format, ...) PD_PRINTF(1, 2);
void sql(const char *format, ...) PD_PRINTF(1, 2);

/* `recipe` is the inside of its JSON object. The first gives the build's id. */
const char *begin_build(const char *name, const char *recipe);
Build *await_end(const char *id);
Build *build(const char *name, const char *recipe);
/* Returns once its first step is cached and its second hangs. */
const char *begin_hanging(const char *name);
#define RUN(command) "{'run': {'command': '" command "'}}"
#define STEPS(steps) "'steps': [" steps "]"

void assert_succeeded(const Build *ended);
void assert_failed(const Build *ended, const char *reason, const char *words);

/* Its entries so far from `offset` on, with a newline after each and ">" before output. */
const char *log_of(const char *id, unsigned offset);

/* The id of the build that a name stands for, or "". */
const char *tagged(const char *name);
