/* The spawner, and the proxies that it pretends to start. */
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "common/message/message.h"
#include "services/egress-gateway/supervisor/privileged/spawner.h"
#include "tests/unit/supervisor/stage.h"

#define KIND(name) PADDOCK__INTERNAL__V1__GATEWAY_TO_PROXY__KIND_##name

static void free_sockets(void *sockets)
{
    if (sockets)
        pd_fds_close(sockets);
    free(sockets);
}

bool proxy_heard(fake_proxy *proxy, const char *text)
{
    return strstr(pd_buffer_text(&proxy->heard), text) != NULL;
}

void proxy_confirm(fake_proxy *proxy)
{
    Paddock__Internal__V1__ProxyToGateway__Done done =
        PADDOCK__INTERNAL__V1__PROXY_TO_GATEWAY__DONE__INIT;
    from_proxy message = PADDOCK__INTERNAL__V1__PROXY_TO_GATEWAY__INIT;
    message.id = proxy->update_id;
    message.kind_case = PADDOCK__INTERNAL__V1__PROXY_TO_GATEWAY__KIND_DONE;
    message.done = &done;
    proxy->silent = false;
    pd_link_send(proxy->link, &message.base, NULL, 0);
}

void proxy_end(fake_proxy *proxy, int wait_status)
{
    pd_link_free(pd_take(proxy->link));
    slate_free(pd_take(proxy->notes));
    pd_map_done(&proxy->sockets, free_sockets);
    pd_watch_free(pd_take(proxy->leash_watch));
    send(proxy->leash, &wait_status, sizeof wait_status, MSG_NOSIGNAL);
    pd_close(&proxy->leash);
    pd_close(&proxy->output);
}

static void take_update(fake_proxy *proxy, const to_proxy *message)
{
    const Paddock__Internal__V1__GatewayToProxy__Update *update = message->update;
    assert_non_null(proxy->configuration);
    for (size_t i = 0; i < update->n_sandboxes; i++) {
        const Paddock__Internal__V1__GatewayToProxy__Update__Sandbox *item = update->sandboxes[i];
        assert_non_null(pd_map_get(&proxy->sockets, item->sandbox_id));
        if (item->policy)
            pd_buffer_printf(&proxy->heard, "policy %s %s;", item->sandbox_id,
                             item->policy->policy->secrets[0]);
        proxy->lease_end_ms = update->lease_end_ms;
    }
    proxy->update_id = message->id;
    if (!proxy->silent)
        proxy_confirm(proxy);
}

static void take_sockets(fake_proxy *proxy, const char *sandbox_id, int *fds, size_t fd_count)
{
    assert_int_equal(fd_count, 3);
    pd_fds *sockets = pd_new(pd_fds);
    for (; sockets->count < fd_count; sockets->count++)
        sockets->items[sockets->count] = pd_take_fd(&fds[sockets->count]);
    assert_null(pd_map_put(&proxy->sockets, sandbox_id, sockets));
    pd_buffer_printf(&proxy->heard, "attach %s;", sandbox_id);
}

static void received(void *user, ProtobufCMessage *received_message, int *fds, size_t fd_count)
{
    fake_proxy *proxy = user;
    const to_proxy *message = (void *)received_message;
    pd_buffer *heard = &proxy->heard;
    int id = (int)message->id;
    switch (message->kind_case) {
    case KIND(CONFIGURE):
        proxy->configuration = pd_message_copy(proxy->stage->arena, &message->configure->base);
        break;
    case KIND(SLATE):
        assert_non_null(proxy->notes = slate_map(fds[0], NULL));
        break;
    case KIND(ATTACH):
        take_sockets(proxy, message->attach->sandbox_id, fds, fd_count);
        break;
    case KIND(DETACH):
        free_sockets(pd_map_remove(&proxy->sockets, message->detach->sandbox_id));
        pd_buffer_printf(heard, "detach %s;", message->detach->sandbox_id);
        break;
    case KIND(UPDATE):
        take_update(proxy, message);
        break;
    case KIND(FAILURE):
        pd_buffer_printf(heard, "%d %s: %s;", id, pd_code_name((pd_code)message->failure->code),
                         message->failure->message);
        break;
    case KIND(SECRETS):
        pd_buffer_printf(heard, "%d secrets %s;", id, message->secrets->secrets[0]->secret->name);
        break;
    case KIND(HOLD):
        pd_buffer_printf(heard, "%d hold;", id);
        break;
    case KIND(CERTIFICATE):
        pd_buffer_printf(heard, "%d certificate %s;", id, message->certificate->certificate);
        break;
    default:
        pd_buffer_printf(heard, "%d permit;", id);
    }
}

static void pulled(void *user)
{
    fake_proxy *proxy = user;
    proxy->was_killed = true;
    pd_watch_want(proxy->leash_watch, false, false);
    if (!proxy->dies_slowly)
        proxy_end(proxy, SIGKILL);
}

static void closed(void *user, const pd_error *cause)
{
    (void)cause;
    fake_proxy *proxy = user;
    proxy->was_dismissed = true;
    if (!proxy->dies_slowly)
        proxy_end(proxy, 0);
}

static void spawn(void *user)
{
    static const pd_link_handlers handlers = {&paddock__internal__v1__gateway_to_proxy__descriptor,
                                              received, closed};
    stage *self = user;
    pd_fds fds;
    assert_int_equal(pd_receive_with_fds(self->spawner[1], &(char){0}, 1, &fds), 1);
    assert_int_equal(fds.count, SPAWN_FD_COUNT);
    assert_true(self->proxy_count < MAX_PROXIES);
    fake_proxy *proxy = &self->proxies[self->proxy_count++];
    pd_loop *loop = self->peers->loop;
    proxy->stage = self;
    proxy->link = pd_link_new(loop, fds.items[SPAWN_LINK], &handlers, proxy, NULL);
    proxy->output = fds.items[SPAWN_OUTPUT];
    proxy->leash = fds.items[SPAWN_LEASH];
    proxy->leash_watch = pd_watch_new(loop, proxy->leash, pulled, proxy, NULL);
    pd_watch_want(proxy->leash_watch, true, false);
}

void proxies_start(stage *self)
{
    assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, self->spawner), 0);
    self->spawner_watch = pd_watch_new(self->peers->loop, self->spawner[1], spawn, self, NULL);
    pd_watch_want(self->spawner_watch, true, false);
}

void proxies_stop(stage *self)
{
    for (size_t i = 0; i < self->proxy_count; i++) {
        proxy_end(&self->proxies[i], 0);
        pd_buffer_done(&self->proxies[i].heard);
    }
    pd_watch_free(self->spawner_watch);
    pd_close(&self->spawner[0]);
    pd_close(&self->spawner[1]);
}
