/* Two network namespaces with no way out. This process lives in the outside one, where all of
 * 203.0.113.0/24 and 10.9.0.0/24 is local. In the other, everything is captured as a guest's is.
 * Sockets block, for 30 seconds at most. */
#pragma once

#include "common/base/buffer.h"
#include "tests/unit/unit.h"

/* A cmocka group setup. */
int world_make(void **state);
bool world_exists(void);

/* What a worker attaches. */
void world_open_capture(int fds[3]);

/* `to` is an address, or a name that the guest then looks up. */
int guest_connect(const char *to, int port);
int guest_datagrams(const char *to, int port);
/* Sends one query to the guest's resolver, and returns the reply. */
pd_buffer guest_ask(const char *name, int type);
uint32_t guest_lookup(const char *name);

int outside_listen(const char *address, int port);
int outside_datagrams(const char *address, int port);
int take_caller(int listener);
bool is_readable(int fd);

void say(int fd, const char *text);
/* Reads just as many bytes. */
void hear(int fd, const void *data, size_t length);
void hear_text(int fd, const char *text);
/* Reads until it has seen `text`. */
void hear_until(int fd, const char *text);
void hear_end(int fd);
void hear_reset(int fd);
