#include "services/guest-agent/agent.h"

#include <string.h>

#include "paddock/internal/v1/guest.methods.h"
#include "paddock/internal/v1/monitor.methods.h"
#include "paddock/internal/v1/trees.methods.h"
#include "paddock/v1/files.methods.h"
#include "paddock/v1/ports.methods.h"
#include "paddock/v1/processes.methods.h"
#include "services/guest-agent/egress/trust.h"
#include "services/guest-agent/file/service.h"
#include "services/guest-agent/guest/service.h"
#include "services/guest-agent/monitor/kernel_log.h"
#include "services/guest-agent/monitor/outbox.h"
#include "services/guest-agent/port/service.h"
#include "services/guest-agent/process/service.h"
#include "services/guest-agent/process/table.h"
#include "services/guest-agent/volume/volumes.h"

enum { FILE_THREADS = 32 };

static const struct route routes[] = {
    {&pd_method_ping, serve_ping},
    {&pd_method_warm, serve_warm},
    {&pd_method_activate, serve_activate},
    {&pd_method_install_trust, serve_install_trust},
    {&pd_method_set_clock, serve_set_clock},
    {&pd_method_flush, serve_flush},
    {&pd_method_monitor_guest, serve_monitor_guest},
    {&pd_method_relay_volumes, serve_relay_volumes},

    {&pd_method_start_process, serve_start_process, .repeat = repeat_start_process},
    {&pd_method_attach_process, serve_attach_process},
    {&pd_method_list_processes, serve_list_processes},
    {&pd_method_write_input, serve_write_input},
    {&pd_method_stream_input, serve_stream_input},
    {&pd_method_resize_terminal, serve_resize_terminal},
    {&pd_method_signal_process, serve_signal_process},

    {&pd_method_read_file, serve_read_file},
    {&pd_method_write_file, serve_write_file, .key = key_of_write_file},
    {&pd_method_stat_file, serve_stat_file},
    {&pd_method_list_files, serve_list_files},
    {&pd_method_make_directory, serve_make_directory},
    {&pd_method_move_file, serve_move_file},
    {&pd_method_remove_file, serve_remove_file},
    {&pd_method_watch_files, serve_watch_files},
    {&pd_method_create_watcher, serve_create_watcher},
    {&pd_method_poll_watcher, serve_poll_watcher},
    {&pd_method_delete_watcher, serve_delete_watcher},

    {&pd_method_read_tree, serve_read_tree},
    {&pd_method_write_tree, serve_write_tree},

    {&pd_method_connect_port, serve_connect_port},
    {&pd_method_get_ssh_server, serve_get_ssh_server},
};

int agent_init(struct agent *agent, pd_error *err)
{
    agent->loop = pd_loop_new();
    agent->file_pool = pd_pool_new(agent->loop, FILE_THREADS);
    agent->defaults = defaults_new(&(ActivateRequest)PADDOCK__INTERNAL__V1__ACTIVATE_REQUEST__INIT,
                                   trust_is_installed());
    agent->settling.timer = pd_timer_new(agent->loop, settle_activation, agent);
    receipts_init(&agent->receipts);
    pd_list_init(&agent->repeats);
    agent->volumes = volumes_new(agent->loop);
    agent->outbox = outbox_new(agent->loop);
    agent->processes = process_table_new(agent->loop, err);
    return agent->processes ? kernel_log_start(agent, err) : -1;
}

void agent_serve(struct agent *agent, const char *path, pd_stream *stream, bool internal)
{
    settle_activation(agent);
    for (size_t i = 0; i < PD_COUNT(routes); i++) {
        if (strcmp(routes[i].method->path, path) == 0) {
            call_accept(agent, &routes[i], stream, internal);
            return;
        }
    }
    pd_error err;
    pd_error_set(&err, PD_UNIMPLEMENTED, "",
                 "this sandbox's agent is too old for %s; create a new sandbox", path);
    pd_stream_close(stream, &err);
}
