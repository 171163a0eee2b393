/* The sandbox in which a stdio server runs. */
#pragma once

#include "paddock/internal/v1/directory.pb-c.h"
#include "paddock/v1/processes.pb-c.h"
#include "services/tool-gateway/links/errand.h"
#include "services/tool-gateway/tables/berths.h"

/* How much of a process's last output an error shows. */
#define LAST_WORDS 600

/* The way to a sandbox's processes, for one errand. It is in that errand's arena. */
struct way {
    struct berth berth;
    const Paddock__Internal__V1__Route *route;
};

/* Finds the errand's sandbox, or makes it and runs its setup. */
int sandbox_find(struct errand *errand, struct way *way, pd_error *err);

/* Keeps it for another while, and sets the route. `is_gone` says that it never will run again. */
int sandbox_renew(struct errand *errand, struct way *way, bool *is_gone, pd_error *err);

/* Deletes the sandboxes of a version of a server. Those that it cannot are left to time out. */
void sandboxes_delete(struct gateway *gateway, const struct tables *tables, const char *server,
                      const char *version);

/* A connection to the route's host. The caller frees it. */
pd_rpc_channel *sandbox_connect(const struct gateway *gateway, const struct way *way,
                                pd_error *err);

/* On the loop: sends a StartProcess, and returns its stream. */
pd_stream *sandbox_start(pd_rpc_channel *host, const struct way *way,
                         const Paddock__V1__StartProcessRequest *request);

/* A request for a command with the server's variables, in the errand's arena. */
Paddock__V1__StartProcessRequest *sandbox_command(const struct errand *errand,
                                                  const struct way *way, char *const *argv,
                                                  size_t count);

/* Adds to `tail`, of which it keeps LAST_WORDS bytes. */
void keep_last_words(pd_buffer *tail, ProtobufCBinaryData output);
/* Sets the errand's, as one line. */
void tell_last_words(struct errand *errand, const pd_buffer *tail);
