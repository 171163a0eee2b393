/* Counts what is in progress under each name, for any number of threads. */
#pragma once

#include <stddef.h>

#include "common/base/memory.h"

typedef struct tally tally;

tally *tally_new(void);
void tally_free(tally *counts);
PD_DEFINE_CLEANUP(tally, tally_free)

/* A zeroed one counts nothing. */
typedef struct tally_mark {
    tally *counts;
    char *name;
} tally_mark;

/* Fails with reason RATE_LIMITED, and says "<holder> may have <limit> <what> at once". */
int tally_add(tally *counts, const char *name, size_t limit, const char *holder, const char *what,
              tally_mark *mark, pd_error *err);
void tally_remove(tally_mark *mark);
#define scoped_mark pd_cleanup(tally_remove)
