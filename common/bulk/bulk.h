/* Filler to and from a guest's file, as fast as a call takes it. A benchmark and its floor both use
 * this, so that they differ only in what carries the call. */
#pragma once

#include "common/stream/stream.h"

typedef struct pd_bulk {
    const char *sandbox_id; /* empty for a call straight to an agent */
    const char *path;
    uint64_t bytes;
    /* Asked before each wait; its failure ends the transfer. */
    int (*check)(void *user, pd_error *err);
    void *user;
} pd_bulk;

/* Each takes a new call of WriteFile or ReadFile, and turns its loop until that is over. It fails
 * unless all the bytes have moved. */
int pd_bulk_write(pd_stream *call, const pd_bulk *job, pd_error *err);
int pd_bulk_read(pd_stream *call, const pd_bulk *job, pd_error *err);
