/* One piece of business with a tool server: listing its tools, calling one, or both. It blocks. */
#pragma once

#include "common/mcp/message.h"
#include "services/tool-gateway/catalogue/listing.h"
#include "services/tool-gateway/gateway.h"
#include "services/tool-gateway/tables/servers.h"

/* Set the first group of members in a zeroed one. */
struct errand {
    struct gateway *gateway;
    struct tables tables;
    struct server server;
    const char *sandbox_id; /* these two are the caller's, or "" for an admin's errand */
    const char *owner;
    const _Atomic bool *cancelled; /* may be NULL */
    /* May be NULL. It borrows the `params` of a progress notification. */
    void (*progress)(void *user, json_t *params);
    void *user;

    bool call_sent;   /* the call may have reached the server */
    bool call_ended;  /* and it has answered */
    char *last_words; /* of a process that has failed, or NULL; they are not for sandboxes */

    /* The rest is private. */
    shelved *taken;
    int64_t deadline_ms;
    struct access *access;
};

shelf *links_new(void);

/* Connects to the server, or starts it, unless there is a link to it already. A start goes on even
 * if the errand is cancelled, so that the next finds it done. */
int errand_begin(struct errand *errand, pd_error *err);
void errand_done(struct errand *errand);
#define scoped_errand pd_cleanup(errand_done)

/* Whether the server has been started anew, or has said that its tools have changed, since it last
 * listed them. */
bool errand_suspects_change(const struct errand *errand);
/* Makes that true, for one who could not store a list. */
void errand_doubt(struct errand *errand);

int errand_list(struct errand *errand, struct listing *listing, pd_error *err);

/* Returns the result, with only the members that sandboxes get. It is sent at most once, unless the
 * server says that it has not acted on it. */
json_t *errand_call(struct errand *errand, const Paddock__V1__Tool *tool, json_t *arguments,
                    pd_error *err);
