#include "common/audit/lines.h"

#include "common/base/text.h"

#define HEADING "{s:s,s:s,s:I,s:s"
#define LINK "{s:I,s:s,s:s,s:s,s:s,s:s"

static void write_line(pd_buffer *out, json_t *given)
{
    pd_auto(json_t) json_t *line = given;
    pd_json_print(line, 0, out);
    pd_buffer_append_text(out, "\n");
}

void pd_audit_write_heading(pd_buffer *out, const char *tenant_id, const pd_audit_mark *start)
{
    write_line(out, json_pack(HEADING "}", "format", PD_AUDIT_FORMAT, "tenantId", tenant_id,
                              "after", (json_int_t)start->position, "hash", start->hash.text));
}

void pd_audit_write_record(pd_buffer *out, const pd_audit_link *link, const char *hash,
                           const char *salt, const char *event)
{
    write_line(out, json_pack(LINK ",s:s*}", "position", (json_int_t)link->position, "arriveTime",
                              link->arrive_time, "kind", link->kind, "sandboxId", link->sandbox_id,
                              "digest", link->digest, "hash", hash, "salt", salt));
    if (!event)
        return;
    pd_buffer_truncate(out, out->length - sizeof "}\n" + 1);
    pd_buffer_printf(out, ",\"event\":%s}\n", event);
}

void pd_audit_write_statement(pd_buffer *out, pd_audit_claim claim, const char *token)
{
    write_line(out, json_pack("{s:s}", pd_audit_claim_names[claim], token));
}

int pd_audit_read_heading(json_t *line, const char **tenant_id, pd_audit_mark *start, pd_error *err)
{
    const char *format = json_string_value(json_object_get(line, "format")), *hash;
    if (format && !pd_text_equal(format, PD_AUDIT_FORMAT))
        return pd_fail(err, PD_DATA_LOSS, "its format is '%.32s', and this program reads only %s",
                       format, PD_AUDIT_FORMAT);
    json_int_t after;
    if (json_unpack(line, HEADING "!}", "format", &format, "tenantId", tenant_id, "after", &after,
                    "hash", &hash) < 0 ||
        after < 0 || after == INT64_MAX)
        return pd_fail(err, PD_DATA_LOSS, "this is not the heading of an export of the audit log");
    *start = (pd_audit_mark){after, pd_audit_hash_of_text(hash)};
    return 0;
}

int pd_audit_read_record(json_t *line, pd_audit_record *record, pd_error *err)
{
    *record = (pd_audit_record){0};
    pd_audit_link *link = &record->link;
    json_int_t position;
    if (json_unpack(line, LINK ",s?s,s?o!}", "position", &position, "arriveTime",
                    &link->arrive_time, "kind", &link->kind, "sandboxId", &link->sandbox_id,
                    "digest", &link->digest, "hash", &record->hash, "salt", &record->salt, "event",
                    &record->event) < 0 ||
        !record->salt != !record->event)
        return pd_fail(err, PD_DATA_LOSS, "it is neither a record nor a signed statement");
    link->position = position;
    return 0;
}

const char *pd_audit_find_statement(const json_t *line, pd_audit_claim *claim)
{
    if (json_object_size(line) != 1)
        return NULL;
    for (*claim = 0; *claim < PD_AUDIT_CLAIM_COUNT; (*claim)++) {
        const char *token = json_string_value(json_object_get(line, pd_audit_claim_names[*claim]));
        if (token)
            return token;
    }
    return NULL;
}
