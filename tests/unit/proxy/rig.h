/* The real proxy in the world of world.h, with one sandbox attached. A thread plays its gateway and
 * the outside's DNS server, which knows:
 *   a.test and *.wild.test at ADDRESS_A, with a TXT record; b.test at ADDRESS_B;
 *   inner.test at ADDRESS_CLOSED; many.test at ADDRESS_CLOSED, ADDRESS_B and ADDRESS_A. */
#pragma once

#include "common/base/lock.h"
#include "common/budget/budget.h"
#include "common/local/link.h"
#include "common/pki/pki.h"
#include "paddock/internal/v1/proxy.pb-c.h"
#include "tests/unit/proxy/world.h"

#define ADDRESS_A "203.0.113.10"
#define ADDRESS_B "203.0.113.11"
#define ADDRESS_CLOSED "10.9.0.2"

#define RULES(rules) "{'policy': {'rules': [" rules "]}}"
#define OPEN_BUT(rules) "{'policy': {'defaultAction': 'ACTION_ALLOW', 'rules': [" rules "]}}"

struct rig {
    pd_credential root;       /* which guests trust */
    pd_credential outside_ca; /* which the proxy trusts */
    /* The rest is private. */
    pid_t proxy;
    pthread_t thread;
    pd_loop *loop;
    pd_link *link;
    int dns_fd;
    pd_watch *dns;
    pd_monitor monitor; /* for all below */
    uint64_t updates;
    uint64_t confirmed;
    bool broker_is_down;
    int64_t next_life_s; /* of the next certificate only; 0 for a day */
    size_t certificates;
    pd_amounts limits, spent;
    pd_buffer queries;
    pd_buffer log;
};

int rig_start(void **state);
/* Fails unless the proxy ends cleanly, which under the sanitizers means without a leak too. */
int rig_stop(void **state);
#define rig_test(test) cmocka_unit_test_setup_teardown(test, rig_start, rig_stop)

/* Skips the test if there can be no rig. */
struct rig *rig_of(void **state);

/* Each returns once the proxy has confirmed it. */

/* Adds the fields in `json` to the usual settings. */
void rig_configure(struct rig *rig, const char *json);
/* `json` is an EffectivePolicy, or NULL. */
void rig_update(struct rig *rig, const char *json, int64_t lease_ms);
void rig_policy(struct rig *rig, const char *json);
/* With new sockets, as after a resume. */
void rig_attach(struct rig *rig);
void rig_detach(struct rig *rig);

void rig_set_broker_down(struct rig *rig, bool down);
void rig_shorten_next_certificate(struct rig *rig, int64_t seconds);
size_t rig_certificates(struct rig *rig);

/* How many queries for names with `part` in them the DNS server has had. */
size_t rig_queries(struct rig *rig, const char *part);
/* Waits for a line "VERDICT_DENIED PROTOCOL_TCP host:port address sent/received detail" that fits
 * the shell pattern. */
void rig_expect_log(struct rig *rig, const char *pattern);
