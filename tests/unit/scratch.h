/* An empty folder for each test, as cmocka's state: cmocka_unit_test_in_scratch(test). */
#pragma once

#include <stdlib.h>

#include "common/base/file.h"
#include "tests/unit/unit.h"

static inline int scratch_setup(void **state)
{
    *state = mkdtemp(pd_strdup("/tmp/paddock-test-XXXXXX"));
    return *state ? 0 : -1;
}

static inline int scratch_teardown(void **state)
{
    pd_autofree char *folder = *state;
    return pd_tree_remove(AT_FDCWD, folder, NULL);
}

#define cmocka_unit_test_in_scratch(test)                                                          \
    cmocka_unit_test_setup_teardown(test, scratch_setup, scratch_teardown)

/* Writes a file in the folder, and returns its path in `arena`. */
static inline char *scratch_write(const char *folder, const char *name, const char *text,
                                  pd_arena *arena)
{
    char *path = pd_arena_format(arena, "%s/%s", folder, name);
    pd_error err;
    assert_ok(pd_file_replace(AT_FDCWD, path, text, strlen(text), 0600, false, &err), &err);
    return path;
}
