#include "cli/budget/limits.h"

#include <string.h>
#include <strings.h>

#include "common/base/text.h"
#include "common/message/message.h"
#include "common/message/time.h"

typedef int amount_parser(const char *text, uint64_t *amount, pd_error *err);

static int parse_count(const char *text, uint64_t *count, pd_error *err)
{
    return pd_parse_unsigned(text, UINT64_MAX, count, err);
}

/* Other sizes here are in MiB without a unit, and a limit must not be a million times off. */
static int parse_bytes(const char *text, uint64_t *bytes, pd_error *err)
{
    static const char units[] = "bkmgt";
    size_t digits = strspn(text, "0123456789");
    const char *unit = text[digits] ? strchr(units, text[digits] | ' ') : NULL;
    const char *rest = unit ? text + digits + 1 : "";
    bool known = !*rest || (unit != units && (!strcasecmp(rest, "b") || !strcasecmp(rest, "ib")));
    pd_autofree char *number = pd_format("%.*s", (int)digits, text);
    if (parse_count(number, bytes, NULL) < 0 || !known || (!unit && (text[digits] || *bytes)))
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "'%.40s' is no size with a unit, as in 500B, 64K, 10M or 2G", text);
    if (unit && __builtin_mul_overflow(*bytes, UINT64_C(1) << 10 * (unit - units), bytes))
        return pd_fail(err, PD_INVALID_ARGUMENT, "'%.40s' is too large", text);
    return 0;
}

static const struct kind {
    const char *name;
    char *field;
    size_t offset;
    amount_parser *parse; /* NULL for a duration */
} kinds[] = {
#define FIELD(name) #name, offsetof(Paddock__V1__Budget, name)
    {"requests", FIELD(requests), parse_count},
    {"sent", FIELD(sent_bytes), parse_bytes},
    {"received", FIELD(received_bytes), parse_bytes},
    {"secret-uses", FIELD(secret_uses), parse_count},
    {"compute", FIELD(compute_time)},
};

static void *limit_of(const struct kind *kind, const char *text, pd_arena *arena, pd_error *err)
{
    int64_t milliseconds;
    if (!kind->parse)
        return pd_parse_duration(text, &milliseconds, err) < 0
                   ? NULL
                   : pd_duration_new(arena, milliseconds);
    Google__Protobuf__UInt64Value *limit =
        pd_message_new(arena, &google__protobuf__uint64_value__descriptor);
    return kind->parse(text, &limit->value, err) < 0 ? NULL : limit;
}

/* `seen` has a bit for each kind. */
static int describe_limit(char *word, unsigned *seen, Paddock__V1__UpdateBudgetRequest *request,
                          pd_arena *arena, pd_error *err)
{
    const char *name = strsep(&word, "=");
    size_t index = 0;
    while (index < PD_COUNT(kinds) && strcasecmp(name, kinds[index].name) != 0)
        index++;
    if (index == PD_COUNT(kinds) || !word)
        return pd_fail(err, PD_INVALID_ARGUMENT, "'%.40s' is no limit; write " LIMITS_HELP, name);
    const struct kind *kind = &kinds[index];
    if (*seen & 1U << index)
        return pd_fail(err, PD_INVALID_ARGUMENT, "%s is given twice", kind->name);
    *seen |= 1U << index;
    if (strcasecmp(word, "none") == 0) {
        request->lift[request->n_lift++] = kind->field;
        return 0;
    }
    void *limit = limit_of(kind, word, arena, err);
    memcpy((char *)request->budget + kind->offset, &limit, sizeof limit);
    return limit ? 0 : pd_wrap(err, "%s", kind->name);
}

int describe_limits(cli_list words, Paddock__V1__UpdateBudgetRequest *request, pd_arena *arena,
                    pd_error *err)
{
    request->budget = pd_message_new(arena, &paddock__v1__budget__descriptor);
    request->lift = pd_arena_array(arena, PD_COUNT(kinds), sizeof *request->lift);
    unsigned seen = 0;
    for (size_t i = 0; i < words.count; i++) {
        char *rest = pd_arena_strdup(arena, words.items[i]);
        for (char *word; (word = strsep(&rest, ","));)
            if (describe_limit(word + strspn(word, " "), &seen, request, arena, err) < 0)
                return -1;
    }
    return 0;
}

int describe_budget(cli_list words, Paddock__V1__Budget **budget, pd_arena *arena, pd_error *err)
{
    Paddock__V1__UpdateBudgetRequest limits = PADDOCK__V1__UPDATE_BUDGET_REQUEST__INIT;
    if (words.count == 0)
        return 0;
    if (describe_limits(words, &limits, arena, err) < 0)
        return pd_wrap(err, "--budget");
    *budget = limits.budget;
    return 0;
}
