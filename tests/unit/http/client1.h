/* A client of HTTP/1.1 that writes and reads raw text. */
#pragma once

#include "tests/unit/http/bench.h"

#define GET(path) "GET " path " HTTP/1.1\r\nHost: h\r\n\r\n"

/* Connects and queues `request`. */
pd_socket *send_request(struct bench *bench, const char *request);
void queue_filler(pd_socket *client, size_t size);

/* Waits for `text`, and drops the input up to its end. */
void expect_text(struct bench *bench, pd_socket *client, const char *text);

/* Waits until the server closes, and returns the input that is left. */
const char *expect_close(struct bench *bench, pd_socket *client);
