/* Lists that have no pages with E2B. The tenant's limit on their items bounds them. */
#pragma once

#include "services/api-gateway/e2b/call.h"

struct e2b_gathered {
    const pd_method *method;
    ProtobufCMessage *request;                      /* for the first page; in the call's arena */
    char **page_token;                              /* that request's */
    json_t *(*describe_page)(const void *response); /* as an array */
};

/* Asks for each native page in turn, and answers with one array. It uses `call->kept`. */
void e2b_gather_reply(struct e2b_call *call, struct e2b_gathered list);
