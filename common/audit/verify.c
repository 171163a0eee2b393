#include "common/audit/verify.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/audit/event.h"
#include "common/audit/lines.h"
#include "common/audit/walk.h"
#include "common/base/map.h"
#include "common/base/text.h"

/* The records of one sandbox that lack their events, and that no purge has accounted for yet. */
struct blanks {
    int64_t *positions;
    size_t count;
};

struct pd_audit_verifier {
    pd_arena arena;
    pd_audit_walk walk; /* has no tenant before the heading */
    int64_t start;
    int64_t line_count;
    int64_t checkpoint_count;
    pd_map blanks; /* by sandbox id */
    pd_audit_statement pin;
    bool pin_is_met;
    pd_audit_summary summary;
};

pd_audit_verifier *pd_audit_verifier_new(const pd_audit_keys *keys)
{
    pd_audit_verifier *self = pd_new(pd_audit_verifier);
    self->walk.keys = keys;
    return self;
}

static void blanks_free(void *value)
{
    struct blanks *blanks = value;
    if (blanks)
        free(blanks->positions);
    free(blanks);
}

void pd_audit_verifier_free(pd_audit_verifier *verifier)
{
    pd_map_done(&verifier->blanks, blanks_free);
    pd_arena_done(&verifier->arena);
    free(verifier);
}

static int parse(const char *text, size_t length, json_t **line, pd_error *err)
{
    pd_error cause;
    if (pd_json_parse(text, length, line, &cause) < 0)
        return pd_fail(err, PD_DATA_LOSS, "it is cut short or damaged (%s)", cause.message);
    return 0;
}

int pd_audit_verifier_pin(pd_audit_verifier *verifier, const char *line, size_t length,
                          pd_error *err)
{
    pd_auto(json_t) json_t *value = NULL;
    pd_audit_claim claim;
    if (parse(line, length, &value, err) < 0)
        return -1;
    const char *token = pd_audit_find_statement(value, &claim);
    if (!token)
        return pd_fail(err, PD_DATA_LOSS, "it does not end with a checkpoint or a seal");
    return pd_audit_read_statement(verifier->walk.keys, claim, token, &verifier->pin,
                                   &verifier->arena, err);
}

static void note_blank(pd_audit_verifier *self, const pd_audit_link *link)
{
    struct blanks *blanks = pd_map_get(&self->blanks, link->sandbox_id);
    if (!blanks) {
        blanks = pd_new(struct blanks);
        pd_map_put(&self->blanks, link->sandbox_id, blanks);
    }
    if ((blanks->count & (blanks->count - 1)) == 0)
        blanks->positions = pd_resize(blanks->positions, 2 * blanks->count + 1, sizeof(int64_t));
    blanks->positions[blanks->count++] = link->position;
    self->summary.purged_count++;
}

static void note_purge(pd_audit_verifier *self, const pd_audit_record *purge)
{
    struct blanks *blanks = pd_map_get(&self->blanks, purge->link.sandbox_id);
    const char *only = json_string_value(
        json_object_get(json_object_get(purge->event, "details"), PD_AUDIT_PURGE_DETAIL));
    if (!blanks)
        return;
    int64_t position = only ? strtoll(only, NULL, 10) : 0;
    size_t left = 0;
    for (size_t i = 0; only && i < blanks->count; i++)
        if (blanks->positions[i] != position)
            blanks->positions[left++] = blanks->positions[i];
    blanks->count = left;
    if (left == 0)
        blanks_free(pd_map_remove(&self->blanks, purge->link.sandbox_id));
}

static int check_event(const pd_audit_record *record, pd_error *err)
{
    pd_autobuffer pd_buffer canonical = {0};
    pd_audit_canonicalize(record->event, &canonical);
    if (!pd_text_equal(pd_audit_digest(record->salt, &canonical).text, record->link.digest))
        return pd_fail(err, PD_DATA_LOSS, "the event of record %" PRId64 " was changed",
                       record->link.position);
    return 0;
}

static int take_record(pd_audit_verifier *self, json_t *line, pd_error *err)
{
    pd_audit_record record;
    if (pd_audit_read_record(line, &record, err) < 0 ||
        pd_audit_walk_link(&self->walk, &record.link, record.hash, err) < 0)
        return -1;
    self->summary.record_count++;
    bool is_of_log = pd_text_equal(record.link.kind, "log");
    if (!record.event && is_of_log)
        return pd_fail(err, PD_DATA_LOSS, "record %" PRId64 " lacks an event that is never purged",
                       record.link.position);
    if (!record.event) {
        note_blank(self, &record.link);
        return 0;
    }
    const char *action = json_string_value(json_object_get(record.event, "action"));
    if (is_of_log && pd_text_equal(action, PD_AUDIT_PURGE_ACTION))
        note_purge(self, &record);
    return check_event(&record, err);
}

static int take_statement(pd_audit_verifier *self, pd_audit_claim claim, const char *token,
                          pd_error *err)
{
    pd_autoarena pd_arena scratch = {0};
    pd_audit_statement statement;
    if (pd_audit_walk_statement(&self->walk, claim, token, &statement,
                                claim == PD_AUDIT_SEAL ? &self->arena : &scratch, err) < 0)
        return -1;
    if (claim == PD_AUDIT_CHECKPOINT)
        self->checkpoint_count++;
    else if (claim == PD_AUDIT_EXPIRED)
        self->summary.expired_count += statement.end.position - statement.start.position;
    else
        self->summary.seal = statement;
    return 0;
}

static int take_heading(pd_audit_verifier *self, json_t *line, pd_error *err)
{
    const char *tenant_id;
    if (pd_audit_read_heading(line, &tenant_id, &self->walk.at, err) < 0)
        return -1;
    self->walk.tenant_id = pd_arena_strdup(&self->arena, tenant_id);
    self->start = self->walk.at.position;
    return 0;
}

static int take_line(pd_audit_verifier *self, json_t *line, pd_error *err)
{
    if (self->summary.seal.tenant_id)
        return pd_fail(err, PD_DATA_LOSS, "it comes after the seal, which ends an export");
    if (!self->walk.tenant_id)
        return take_heading(self, line, err);
    pd_audit_claim claim;
    const char *token = pd_audit_find_statement(line, &claim);
    return token ? take_statement(self, claim, token, err) : take_record(self, line, err);
}

static int meet_pin(pd_audit_verifier *self, pd_error *err)
{
    if (!self->pin.tenant_id || self->pin.end.position != self->walk.at.position)
        return 0;
    if (!pd_audit_marks_equal(&self->pin.end, &self->walk.at))
        return pd_fail(err, PD_DATA_LOSS,
                       "up to record %" PRId64 ", this is not the log that was signed at %s",
                       self->pin.end.position, self->pin.time);
    self->pin_is_met = true;
    return 0;
}

static bool is_blank(const char *text, size_t length)
{
    while (length > 0 && text[length - 1] && strchr(" \t\r\n", text[length - 1]))
        length--;
    size_t mark = strlen(PD_BYTE_ORDER_MARK);
    return length == 0 || (length == mark && memcmp(text, PD_BYTE_ORDER_MARK, mark) == 0);
}

int pd_audit_verifier_feed(pd_audit_verifier *verifier, const char *line, size_t length,
                           pd_error *err)
{
    verifier->line_count++;
    pd_auto(json_t) json_t *value = NULL;
    if (!is_blank(line, length) && (parse(line, length, &value, err) < 0 ||
                                    take_line(verifier, value, err) < 0 || meet_pin(verifier, err)))
        return pd_wrap(err, "line %" PRId64, verifier->line_count);
    return 0;
}

static int check_seal(const pd_audit_verifier *self, pd_error *err)
{
    const pd_audit_statement *seal = &self->summary.seal;
    if (!self->walk.tenant_id)
        return pd_fail(err, PD_DATA_LOSS, "it is empty");
    if (!seal->tenant_id)
        return pd_fail(err, PD_DATA_LOSS,
                       "it ends after record %" PRId64 " without a seal, so it was cut short",
                       self->walk.at.position);
    if (seal->start.position != self->start)
        return pd_fail(err, PD_DATA_LOSS,
                       "it begins after record %" PRId64 ", and was sealed to begin after %" PRId64,
                       self->start, seal->start.position);
    if (seal->checkpoint_count != self->checkpoint_count)
        return pd_fail(err, PD_DATA_LOSS,
                       "it has %" PRId64 " checkpoints, and was sealed with %" PRId64,
                       self->checkpoint_count, seal->checkpoint_count);
    return 0;
}

static int check_pin(const pd_audit_verifier *self, pd_error *err)
{
    const pd_audit_statement *pin = &self->pin;
    if (!pin->tenant_id || self->pin_is_met)
        return 0;
    if (!pd_text_equal(pin->tenant_id, self->walk.tenant_id))
        return pd_fail(err, PD_DATA_LOSS, "the checkpoint is of another tenant's log");
    if (pin->end.position > self->walk.at.position)
        return pd_fail(err, PD_DATA_LOSS,
                       "it ends with record %" PRId64 ", and the log had reached %" PRId64 " at %s",
                       self->walk.at.position, pin->end.position, pin->time);
    return pd_fail(err, PD_DATA_LOSS,
                   "it cannot be compared with the checkpoint: record %" PRId64
                   " has expired, or is from before its start",
                   pin->end.position);
}

int pd_audit_verifier_finish(pd_audit_verifier *verifier, pd_audit_summary *summary, pd_error *err)
{
    if (check_seal(verifier, err) < 0 || check_pin(verifier, err) < 0)
        return -1;
    pd_autofree struct blanks **left = (struct blanks **)pd_map_values(&verifier->blanks);
    if (*left)
        return pd_fail(err, PD_DATA_LOSS,
                       "record %" PRId64 " lacks its event, and no later record tells of a purge",
                       (*left)->positions[0]);
    *summary = verifier->summary;
    return 0;
}
