/* Single values: numbers, times, base64 and the like. Each must read back as it is written, or as
 * the C library reads it. */
#include <stdlib.h>

#include "common/budget/budget.h"
#include "common/call/page.h"
#include "common/chain/chain.h"
#include "common/enrolment/invitation.h"
#include "common/json/forms.h"
#include "common/platform/labels.h"
#include "common/port/ssh.h"
#include "common/token/base64url.h"
#include "paddock/v1/sandboxes.pb-c.h"
#include "tests/fuzz/support/messages.h"

static bool number(fuzz_bytes input, pd_arena *arena)
{
    const char *text = fuzz_text(input, arena);
    uint64_t value, mebibytes;
    int64_t milliseconds;
    pd_error err = {0};
    bool is_duration = pd_parse_duration(text, &milliseconds, NULL) == 0;
    require(!is_duration || milliseconds >= 0);
    bool is_size = pd_parse_mebibytes(text, &mebibytes, NULL) == 0;
    if (pd_parse_unsigned(text, UINT64_MAX, &value, &err) < 0)
        return fuzz_refused(&err) || is_duration || is_size;
    require(value == strtoull(text, NULL, 10) && !text[strspn(text, "0123456789")]);
    require(!is_size || mebibytes == value);
    require(!is_duration || (uint64_t)milliseconds / 1000 == value);
    return true;
}

static bool utf8(fuzz_bytes input, pd_arena *arena)
{
    char *text = fuzz_text(input, arena);
    bool valid = pd_utf8_valid(text, strlen(text));
    pd_auto(json_t) json_t *theirs = json_string(text);
    require(valid == (theirs != NULL));
    pd_utf8_repair(text);
    require(pd_utf8_valid(text, strlen(text)));
    require(valid == (strcmp(text, fuzz_text(input, arena)) == 0));
    return valid;
}

static bool timestamp(fuzz_bytes input, pd_arena *arena)
{
    Google__Protobuf__Timestamp first, second;
    char text[PD_TIME_TEXT_SIZE];
    pd_error err = {0};
    if (pd_timestamp_parse(fuzz_text(input, arena), &first, &err) < 0)
        return fuzz_refused(&err);
    pd_timestamp_format(&first, text);
    require(pd_timestamp_parse(text, &second, NULL) == 0);
    require(first.seconds == second.seconds && first.nanos == second.nanos);
    return true;
}

static bool duration(fuzz_bytes input, pd_arena *arena)
{
    Google__Protobuf__Duration first, second;
    char text[PD_TIME_TEXT_SIZE];
    pd_error err = {0};
    if (pd_duration_parse(fuzz_text(input, arena), &first, &err) < 0)
        return fuzz_refused(&err);
    pd_duration_format(&first, text);
    require(pd_duration_parse(text, &second, NULL) == 0);
    require(first.seconds == second.seconds && first.nanos == second.nanos);
    return true;
}

static bool base64(fuzz_bytes input, pd_arena *arena)
{
    char *text = fuzz_text(input, arena);
    ProtobufCBinaryData bytes;
    pd_error err = {0};
    if (pd_base64_decode(text, arena, &bytes, &err) < 0)
        return fuzz_refused(&err);
    for (char *at = text; (at = strpbrk(at, "-_"));)
        *at = *at == '-' ? '+' : '/';
    pd_autofree char *again = pd_base64_encode(bytes.data, bytes.len);
    const char *padding = pd_text_after(again, text);
    require(padding && !padding[strspn(padding, "=")]);
    return true;
}

/* Tokens are compared by their text, so any bytes must have one spelling. */
static bool base64url(fuzz_bytes input, pd_arena *arena)
{
    (void)arena;
    pd_autobuffer pd_buffer bytes = {0}, again = {0};
    if (!pd_base64url_decode(&bytes, (const char *)input.data, input.length))
        return false;
    pd_base64url_encode(&again, bytes.data, bytes.length);
    require(fuzz_equal(input, fuzz_view(&again)));
    return true;
}

static bool page(fuzz_bytes input, pd_arena *arena)
{
    pd_page first, second;
    pd_error err = {0};
    if (pd_page_parse(0, fuzz_text(input, arena), &first, &err) < 0)
        return fuzz_refused(&err);
    if (!first.after_name)
        return true;
    require(pd_utf8_valid(first.after_name, strlen(first.after_name)));
    const char *token = pd_page_token(first.after_time, first.after_name, arena);
    require(pd_page_parse(0, token, &second, NULL) == 0);
    require(first.after_time == second.after_time &&
            pd_text_equal(first.after_name, second.after_name));
    return true;
}

static bool chain(fuzz_bytes input, pd_arena *arena)
{
    pd_error err = {0};
    const pd_chain *links = pd_chain_unpack(fuzz_text(input, arena), arena, &err);
    if (!links)
        return fuzz_refused(&err);
    require(fuzz_same_message(links, pd_chain_unpack(pd_chain_pack(links, arena), arena, NULL)));
    const char *text = pd_chain_text(links, arena);
    require(pd_utf8_valid(text, strlen(text)));
    require(links->n_links == 0 || pd_is_own_spiffe_id(pd_chain_spiffe_id(links, "tenant", arena)));
    return true;
}

static bool budget(fuzz_bytes input, pd_arena *arena)
{
    pd_budget first, second;
    pd_error err = {0};
    if (pd_budget_from_claim(fuzz_text(input, arena), &first, arena, &err) < 0)
        return fuzz_refused(&err);
    require(pd_budget_from_claim(pd_budget_to_claim(&first, arena), &second, arena, NULL) == 0);
    require(pd_text_equal(first.tree_id, second.tree_id) &&
            memcmp(&first.limits, &second.limits, sizeof first.limits) == 0);
    return true;
}

/* A host's, as in "zone=a, disk=ssd". */
static bool labels(fuzz_bytes input, pd_arena *arena)
{
    Paddock__V1__CreateSandboxRequest holder = PADDOCK__V1__CREATE_SANDBOX_REQUEST__INIT;
    pd_host_labels_put(&holder.base, fuzz_text(input, arena), arena);
    pd_error err = {0};
    if (pd_host_labels_check(PD_STRING_MAP(&holder, labels), &err) < 0)
        return fuzz_refused(&err);
    fuzz_require_sendable(&holder);
    return true;
}

static bool invitation(fuzz_bytes input, pd_arena *arena)
{
    pd_invitation *first, *second;
    pd_error err = {0};
    if (pd_invitation_decode(fuzz_text(input, arena), &first, arena, &err) < 0)
        return fuzz_refused(&err);
    require(pd_invitation_decode(pd_invitation_encode(first, arena), &second, arena, NULL) == 0);
    require(fuzz_same_message(first, second));
    return true;
}

/* Both go into OpenSSH's files, and the user onto command lines. */
static bool ssh(fuzz_bytes input, pd_arena *arena)
{
    const char *text = fuzz_text(input, arena);
    const char *key = pd_arena_copy(arena, text, pd_ssh_key_length(text));
    require(fuzz_is_one_line(key) && !strpbrk(key, "\"'\\,") &&
            strchr(key, ' ') == strrchr(key, ' '));
    bool is_user = pd_ssh_check_user(text, NULL) == 0;
    require(!is_user ||
            (fuzz_is_one_line(text) && *text != '-' && !strpbrk(text, " \t\"'\\`*?!,;%")));
    return *key || is_user;
}

static bool fuzz_one(fuzz_bytes input, pd_arena *arena)
{
    static const fuzz_mode modes[] = {
        {"number", number},
        {"utf8", utf8},
        {"timestamp", timestamp},
        {"duration", duration},
        {"base64", base64},
        {"base64url", base64url},
        {"page", page},
        {"chain", chain},
        {"budget", budget},
        {"labels", labels},
        {"invitation", invitation},
        {"ssh", ssh},
        {0},
    };
    return fuzz_choose(modes, input, arena);
}

FUZZ_PART("words", fuzz_one)
