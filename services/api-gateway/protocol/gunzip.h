/* Undoes gzip a bounded piece at a time. */
#pragma once

#include "common/base/buffer.h"

struct gunzip;

struct gunzip *gunzip_new(void);
/* Accepts NULL. */
void gunzip_free(struct gunzip *gunzip);

/* Consumes from `in`, and appends at most `limit` bytes to `out`. It appends nothing only once it
 * needs more input. */
int gunzip_run(struct gunzip *gunzip, pd_buffer *in, size_t limit, pd_buffer *out, pd_error *err);

/* Fails unless the input so far ends where gzip data may end. */
int gunzip_check_end(const struct gunzip *gunzip, pd_error *err);
