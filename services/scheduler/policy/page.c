#include "services/scheduler/policy/page.h"

#include <inttypes.h>
#include <string.h>

#include "common/base/text.h"

#define VERSION "1."
#define MAX_NAME_LENGTH 63
/* Far ahead, and within what Postgres takes. */
#define MAX_TIME (UINT64_C(1) << 60)

static bool parse_token(const char *token, struct page *page)
{
    const char *time = pd_text_after(token, VERSION);
    const char *dot = time ? strchr(time, '.') : NULL;
    if (!dot || !pd_text_is_name(dot + 1, MAX_NAME_LENGTH))
        return false;
    pd_autofree char *digits = pd_strndup(time, (size_t)(dot - time));
    uint64_t number;
    if (pd_parse_unsigned(digits, MAX_TIME, &number, NULL) < 0)
        return false;
    page->after_time = (int64_t)number;
    page->after_name = dot + 1;
    return true;
}

int page_parse(uint32_t size, const char *token, struct page *page, pd_error *err)
{
    if (size > MAX_PAGE_SIZE)
        return pd_fail(err, PD_INVALID_ARGUMENT, "page_size is %u; the limit is %d", size,
                       MAX_PAGE_SIZE);
    *page = (struct page){.size = size ? size : DEFAULT_PAGE_SIZE};
    if (!pd_text_empty(token) && !parse_token(token, page))
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "page_token is malformed; pass the last page's next_page_token unchanged");
    return 0;
}

char *page_token(int64_t time, const char *name, pd_arena *arena)
{
    return pd_arena_format(arena, VERSION "%" PRId64 ".%s", time, name);
}
