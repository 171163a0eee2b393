/* Pages of a list. A token holds the sort key of the last item, so pages stay right while items
 * come and go. */
#pragma once

#include <stdint.h>

#include "common/base/arena.h"

#define PD_DEFAULT_PAGE_SIZE 100
#define PD_MAX_PAGE_SIZE 1000
/* Large items end a page early at this size, so that it stays well within a message. */
#define PD_MAX_PAGE_BYTES (2 * PD_MIB)

typedef struct pd_page {
    size_t size;
    int64_t after_time;     /* 0 in a list that is not sorted by time */
    const char *after_name; /* NULL on the first page */
} pd_page;

/* `page` borrows from `token`. */
int pd_page_parse(uint32_t size, const char *token, pd_page *page, pd_error *err);

/* The token of the page that follows the item with this time and name. The time may be any
 * position from 0 to 2^60; the name is 1 to 128 letters, digits, hyphens and underscores. */
char *pd_page_token(int64_t time, const char *name, pd_arena *arena);
