/* Pages of a list. A token holds the sort key of the last item, so pages stay right while items
 * come and go. */
#pragma once

#include <stdint.h>

#include "common/base/arena.h"

#define DEFAULT_PAGE_SIZE 100
#define MAX_PAGE_SIZE 1000

struct page {
    size_t size;
    int64_t after_time;     /* 0 in a list that is not sorted by time */
    const char *after_name; /* NULL on the first page */
};

/* `page` borrows from `token`. */
int page_parse(uint32_t size, const char *token, struct page *page, pd_error *err);

/* The token of the page that follows the item with this time and name. */
char *page_token(int64_t time, const char *name, pd_arena *arena);
