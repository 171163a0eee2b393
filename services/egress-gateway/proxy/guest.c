#include "services/egress-gateway/proxy/guest.h"

#include <stdlib.h>
#include <time.h>

#include "common/message/time.h"
#include "common/policy/match.h"
#include "services/egress-gateway/base/logbook.h"
#include "services/egress-gateway/base/meters.h"
#include "services/egress-gateway/base/purse.h"
#include "services/egress-gateway/credentials/keyring.h"

enum { REMEMBERED_NAMES = 4096 };

static void review_passages(void *user)
{
    guest *from = user;
    PD_LIST_EACH (node, &from->passages) {
        passage *open = PD_CONTAINER(node, passage, link);
        if (open->review)
            open->review(open);
    }
}

void guest_init(guest *from, const commons *shared, const char *id)
{
    *from = (guest){.shared = shared};
    from->self =
        (sandbox){.loop = shared->loop,
                  .id = id,
                  .dialer = shared->outside,
                  .gateway = shared->gateway,
                  .purse = purse_new(shared->loop, id, shared->gateway, review_passages, from),
                  .logbook = logbook_new(shared->loop, id, shared->gateway, shared->notes)};
    from->self.meters = meters_new(from->self.purse);
    from->self.secrets = keyring_new(&from->self, shared->gateway);
    cache_init(&from->given_names, REMEMBERED_NAMES, free);
    pd_list_init(&from->passages);
}

void guest_done(guest *from)
{
    guest_cut_all(from, NULL);
    keyring_free(from->self.secrets);
    logbook_free(from->self.logbook);
    meters_free(from->self.meters);
    purse_free(from->self.purse);
    cache_clear(&from->given_names);
}

void guest_review(guest *from)
{
    keyring_review(from->self.secrets);
    review_passages(from);
}

void guest_cut_all(guest *from, const char *cause)
{
    for (pd_list *node; (node = pd_list_shift(&from->passages));) {
        passage *open = PD_CONTAINER(node, passage, link);
        open->cut(open, cause);
    }
}

int64_t guest_lease_left_ms(const guest *from)
{
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return from->lease_end_ms - ((int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000);
}

void guest_remember_name(guest *from, uint32_t address, const char *name)
{
    cache_put(&from->given_names, dotted(address).text, pd_strdup(name));
}

static const char *find_in_rules(const Paddock__V1__NetworkPolicy *policy, uint32_t stand_in)
{
    for (size_t i = 0; policy && i < policy->n_rules; i++) {
        const Paddock__V1__NetworkRule *rule = policy->rules[i];
        for (size_t j = 0; j < rule->n_hosts; j++)
            if (*rule->hosts[j] != '*' && pd_stand_in_address(rule->hosts[j]) == stand_in)
                return rule->hosts[j];
    }
    return NULL;
}

/* A guest keeps its addresses through a pause, a fork or a restart of this process. */
const char *guest_recall_name(guest *from, uint32_t address)
{
    const char *name = cache_get(&from->given_names, dotted(address).text);
    if (name || !pd_is_stand_in(address))
        return name ? name : "";
    const Paddock__V1__EffectivePolicy *source = pd_policy_source(from->self.policy);
    name = find_in_rules(source->policy, address);
    for (size_t i = 0; !name && i < source->n_ceilings; i++)
        name = find_in_rules(source->ceilings[i]->policy, address);
    if (name)
        guest_remember_name(from, address, name);
    return name ? name : "";
}

static Paddock__V1__EgressLogEntry entry_of(const outcome *event, pd_arena *arena)
{
    Paddock__V1__EgressLogEntry entry = PADDOCK__V1__EGRESS_LOG_ENTRY__INIT;
    entry.time = event->began_us ? pd_timestamp_new(arena, event->began_us) : NULL;
    entry.protocol = event->protocol;
    entry.host =
        event->host ? (char *)event->host : pd_address_text(event->destination.address, arena);
    entry.port = event->destination.port;
    entry.address = event->reached ? pd_address_text(event->reached, arena) : "";
    entry.verdict = event->verdict;
    entry.rule = (char *)event->rule;
    entry.detail = (char *)event->detail;
    entry.sent_bytes = event->sent;
    entry.received_bytes = event->received;
    return entry;
}

void guest_log(guest *from, const outcome *event)
{
    pd_autoarena pd_arena arena = {0};
    Paddock__V1__EgressLogEntry entry = entry_of(event, &arena);
    sandbox_log(&from->self, &entry);
}

void guest_note(guest *from, const outcome *event, slate_note *note)
{
    pd_autoarena pd_arena arena = {0};
    Paddock__V1__EgressLogEntry entry = entry_of(event, &arena);
    sandbox_note(&from->self, &entry, note);
}
