#include "services/governor/effects/tally.h"

#include <stdlib.h>
#include <string.h>

#include "common/audit/event.h"
#include "common/base/text.h"
#include "common/message/enum.h"
#include "common/message/message.h"
#include "common/message/time.h"
#include "common/policy/tools.h"

#define KIND(name) PADDOCK__V1__EFFECT_KIND__EFFECT_KIND_##name
#define PROTOCOL(name) PADDOCK__V1__PROTOCOL__PROTOCOL_##name
#define VERDICT(name) PADDOCK__V1__VERDICT__VERDICT_##name

static void add_secret(Paddock__V1__Effect *effect, const char *name, pd_arena *arena)
{
    for (size_t i = 0; i < effect->n_secrets; i++)
        if (pd_text_equal(effect->secrets[i], name))
            return;
    char **names = pd_arena_array(arena, effect->n_secrets + 1, sizeof *names);
    for (size_t i = 0; i < effect->n_secrets; i++)
        names[i] = effect->secrets[i];
    names[effect->n_secrets++] = pd_arena_strdup(arena, name);
    effect->secrets = names;
}

static Paddock__V1__Effect *note(struct tally *tally, Paddock__V1__EffectKind kind,
                                 const char *target, const pd_audit_event *event)
{
    pd_arena *arena = tally->arena;
    int64_t time_us = pd_timestamp_us(event->time);
    Paddock__V1__Effect *effect = pd_map_get(&tally->by_target, target);
    if (!effect) {
        effect = pd_message_new(arena, &paddock__v1__effect__descriptor);
        effect->kind = kind;
        effect->target = pd_arena_strdup(arena, target);
        effect->first_time = effect->last_time = pd_timestamp_new(arena, time_us);
        pd_map_put(&tally->by_target, target, effect);
    }
    if (time_us < pd_timestamp_us(effect->first_time))
        effect->first_time = pd_timestamp_new(arena, time_us);
    if (time_us > pd_timestamp_us(effect->last_time))
        effect->last_time = pd_timestamp_new(arena, time_us);
    for (size_t i = 0; i < event->n_secrets; i++)
        add_secret(effect, event->secrets[i], arena);
    return effect;
}

/* A refusal can come after bytes have left, as when the policy changes. Requests for tools are
 * listed as the calls that they carry. */
static bool got_out(const pd_audit_event *event)
{
    const Paddock__V1__EgressLogEntry *entry = event->egress;
    if (entry->protocol == PROTOCOL(DNS) || pd_text_equal(entry->host, PD_TOOLS_HOST))
        return false;
    return entry->sent_bytes > 0 || pd_text_equal(event->outcome, "unknown") ||
           (entry->protocol != PROTOCOL(HTTP) && entry->verdict == VERDICT(ALLOWED));
}

static bool is_safe(const char *method)
{
    return pd_text_equal(method, "GET") || pd_text_equal(method, "HEAD") ||
           pd_text_equal(method, "OPTIONS");
}

static void add_traffic(struct tally *tally, const pd_audit_event *event)
{
    const Paddock__V1__EgressLogEntry *entry = event->egress;
    if (entry->verdict == VERDICT(UNSPECIFIED) && !*entry->host) {
        tally->gap = "the gateway dropped some entries of the sandbox's log";
        return;
    }
    if (!got_out(event))
        return;
    bool is_request = entry->protocol == PROTOCOL(HTTP);
    pd_enum_word protocol = pd_enum_word_of(&paddock__v1__protocol__descriptor, entry->protocol);
    pd_autofree char *target = pd_format("%s %s:%u%s", is_request ? entry->method : protocol.text,
                                         entry->host, entry->port, entry->path);
    Paddock__V1__Effect *effect =
        note(tally, is_request ? KIND(REQUEST) : KIND(CONNECTION), target, event);
    /* A WebSocket begins as a GET. */
    bool reads = is_request && is_safe(entry->method) && entry->status != 101;
    effect->read_only = reads && (effect->read_only || effect->count == 0);
    effect->count += PD_MAX(entry->count, 1);
    effect->sent_bytes += entry->sent_bytes;
}

static void add_tool_call(struct tally *tally, const pd_audit_event *event)
{
    const char *server = pd_string_map_get(PD_STRING_MAP(event, details), "server");
    const char *tool = pd_string_map_get(PD_STRING_MAP(event, details), "tool");
    /* A long call has a record of its beginning too. */
    if (!pd_text_equal(event->outcome, "begun"))
        pd_map_put(&tally->ended_calls, event->request_id, tally);
    else if (*event->request_id && pd_map_get(&tally->ended_calls, event->request_id))
        return;
    if (!pd_text_equal(event->action, "called") || pd_text_equal(event->outcome, "denied") ||
        pd_text_equal(event->outcome, "not_sent") || !server || !tool)
        return;
    pd_autofree char *target = pd_format("%.128s/%.256s", server, tool);
    note(tally, KIND(TOOL_CALL), target, event)->count++;
}

/* What does not say when it ended was recorded soon after. */
void tally_add(struct tally *tally, const Paddock__V1__AuditRecord *record)
{
    const pd_audit_event *event = record->event;
    const Paddock__V1__EgressLogEntry *entry = event->egress;
    if (pd_timestamp_us(entry && entry->end_time ? entry->end_time : record->arrive_time) <
        tally->since_us)
        return;
    if (record->purged)
        tally->gap = "some of the sandbox's records have been purged";
    else if (entry)
        add_traffic(tally, event);
    else if (event->kind == PD_AUDIT_KIND(TOOL))
        add_tool_call(tally, event);
}

static int by_weight(const void *a, const void *b)
{
    const Paddock__V1__Effect *first = *(Paddock__V1__Effect *const *)a;
    const Paddock__V1__Effect *second = *(Paddock__V1__Effect *const *)b;
    if (first->read_only != second->read_only)
        return first->read_only ? 1 : -1;
    int64_t later_us = pd_timestamp_us(first->first_time) - pd_timestamp_us(second->first_time);
    return later_us ? (later_us > 0 ? 1 : -1) : strcmp(first->target, second->target);
}

Paddock__V1__Effects *tally_finish(struct tally *tally)
{
    Paddock__V1__Effects *effects = pd_message_new(tally->arena, &paddock__v1__effects__descriptor);
    pd_autofree void **all = pd_map_values(&tally->by_target);
    size_t count = tally->by_target.count;
    qsort(all, count, sizeof *all, by_weight);
    effects->since_time = pd_timestamp_new(tally->arena, tally->since_us);
    effects->n_effects = PD_MIN(count, MAX_LISTED_EFFECTS);
    effects->effects = (void *)pd_arena_copy(tally->arena, all, effects->n_effects * sizeof *all);
    effects->omitted_count = count - effects->n_effects;
    if (tally->gap)
        effects->gap = (char *)tally->gap;
    pd_map_done(&tally->by_target, NULL);
    pd_map_done(&tally->ended_calls, NULL);
    return effects;
}
