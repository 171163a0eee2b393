#include "common/call/page.h"

#include <inttypes.h>
#include <string.h>

#include "common/base/text.h"

#define VERSION "1."
#define MAX_NAME_LENGTH 128
/* Far ahead, and within what Postgres takes. */
#define MAX_TIME (UINT64_C(1) << 60)

static bool is_name(const char *text)
{
    return pd_text_is_made_of(text, PD_LETTERS_AND_DIGITS "-_", MAX_NAME_LENGTH);
}

static bool parse_token(const char *token, pd_page *page)
{
    const char *time = pd_text_after(token, VERSION);
    const char *dot = time ? strchr(time, '.') : NULL;
    if (!dot || !is_name(dot + 1))
        return false;
    pd_autofree char *digits = pd_strndup(time, (size_t)(dot - time));
    uint64_t number;
    if (pd_parse_unsigned(digits, MAX_TIME, &number, NULL) < 0)
        return false;
    page->after_time = (int64_t)number;
    page->after_name = dot + 1;
    return true;
}

int pd_page_parse(uint32_t size, const char *token, pd_page *page, pd_error *err)
{
    if (size > PD_MAX_PAGE_SIZE)
        return pd_fail(err, PD_INVALID_ARGUMENT, "page_size is %u; the limit is %d", size,
                       PD_MAX_PAGE_SIZE);
    *page = (pd_page){.size = size ? size : PD_DEFAULT_PAGE_SIZE};
    if (!pd_text_empty(token) && !parse_token(token, page))
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "page_token is malformed; pass the last page's next_page_token unchanged");
    return 0;
}

char *pd_page_token(int64_t time, const char *name, pd_arena *arena)
{
    return pd_arena_format(arena, VERSION "%" PRId64 ".%s", time, name);
}
