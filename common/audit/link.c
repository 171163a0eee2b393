#include "common/audit/link.h"

#include <ctype.h>
#include <inttypes.h>
#include <openssl/sha.h>
#include <string.h>

#include "common/base/text.h"
#include "common/json/forms.h"

static pd_audit_hash hash_of(const pd_buffer *text)
{
    uint8_t bytes[SHA256_DIGEST_LENGTH];
    pd_assert(SHA256(text->data, text->length, bytes));
    pd_audit_hash hash;
    pd_hex_encode(hash.text, bytes, sizeof bytes);
    return hash;
}

pd_audit_hash pd_audit_hash_of_text(const char *text)
{
    pd_audit_hash hash;
    return text && pd_text_copy(hash.text, sizeof hash.text, text) ? hash : (pd_audit_hash){""};
}

bool pd_audit_marks_equal(const pd_audit_mark *a, const pd_audit_mark *b)
{
    return a->position == b->position && pd_text_equal(a->hash.text, b->hash.text);
}

pd_audit_mark pd_audit_origin(const char *tenant_id)
{
    pd_autobuffer pd_buffer text = {0};
    pd_buffer_printf(&text, PD_AUDIT_FORMAT "\n%s", tenant_id);
    return (pd_audit_mark){0, hash_of(&text)};
}

/* No real field holds a newline, so no other fields can give a real link's text. */
pd_audit_hash pd_audit_link_hash(const pd_audit_hash *previous, const pd_audit_link *link)
{
    pd_autobuffer pd_buffer text = {0};
    pd_buffer_printf(&text, "%s\n%" PRId64 "\n%s\n%s\n%s\n%s", previous->text, link->position,
                     link->arrive_time, link->kind, link->sandbox_id, link->digest);
    return hash_of(&text);
}

void pd_audit_canonicalize(const json_t *event, pd_buffer *out)
{
    pd_autofree char *text = json_dumps(event, JSON_COMPACT | JSON_SORT_KEYS | JSON_ENCODE_ANY);
    pd_assert(text);
    /* jansson writes a control character as \u001B, and only its last digit can be a letter. */
    for (char *escape = text; (escape = strchr(escape, '\\')); escape += 2)
        if (escape[1] == 'u')
            escape[5] = (char)tolower((unsigned char)escape[5]);
    pd_buffer_append_text(out, text);
}

pd_audit_hash pd_audit_digest(const char *salt, const pd_buffer *canonical)
{
    pd_autobuffer pd_buffer text = {0};
    pd_buffer_printf(&text, "%s\n", salt);
    pd_buffer_append(&text, canonical->data, canonical->length);
    return hash_of(&text);
}

char *pd_audit_time(int64_t unix_us, pd_arena *arena)
{
    char *text = pd_arena_alloc(arena, PD_TIME_TEXT_SIZE);
    pd_timestamp_format(pd_timestamp_new(arena, unix_us), text);
    return text;
}
