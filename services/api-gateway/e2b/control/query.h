/* Reading the control plane's queries, in which no parameter is ever ignored. Errors name it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/http/url.h"

/* Refuses a parameter that is repeated, or is not among `names`, which ends with NULL. */
int e2b_check_query(const pd_url_query *query, const char *const *names, pd_error *err);

/* The words between a parameter's commas, but for empty ones. NULL if it is absent. */
char **e2b_read_words(const pd_url_query *query, const char *name, pd_arena *arena, size_t *count);

/* Each of these leaves `value` as it is if the parameter is absent. */

int e2b_read_number(const pd_url_query *query, const char *name, uint64_t max, uint64_t *value,
                    pd_error *err);

/* One of `words`, which ends with NULL, in any letter case. `value` is its index. */
int e2b_read_word(const pd_url_query *query, const char *name, const char *const *words,
                  size_t *value, pd_error *err);

int e2b_read_flag(const pd_url_query *query, const char *name, bool *value, pd_error *err);

/* `limit` and `nextToken`, which is borrowed from the query. */
int e2b_read_page(const pd_url_query *query, uint32_t *page_size, char **page_token, pd_error *err);
