#include "common/service/service.h"

#include <malloc.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>

#include "common/base/file.h"
#include "common/base/log.h"
#include "common/confine/confine.h"
#include "common/rpc/open_call.h"
#include "common/service/probes.h"
#include "common/service/vitals.h"
#include "common/wipe/wipe.h"

enum { HOUR_MS = 3600000 };

struct shared_settings {
    const char *user;
    int log_level;
    int log_format;
    int logged_calls;
    pd_tls_files tls;
    const char *monitor_address;
    pd_shutdown_settings shutdown;
};

#define AT(member) offsetof(struct shared_settings, member)

static const pd_option shared_options[] = {
    {"user", PD_OPTION_TEXT, AT(user), "The account to run as, when started as root."},
    {"log.level", PD_OPTION_CHOICE, AT(log_level), "The least level that is logged.", "info",
     .choices = (const char *const[]){"debug", "info", "warn", "error", NULL}},
    {"log.format", PD_OPTION_CHOICE, AT(log_format), "The form of each line on stderr.", "text",
     .choices = (const char *const[]){"text", "json", NULL}},
    {"log.calls", PD_OPTION_CHOICE, AT(logged_calls), "Which calls for clients get a line each.",
     "failed", .choices = (const char *const[]){"none", "failed", "all", NULL}},
    {"monitor.listen", PD_OPTION_TEXT, AT(monitor_address),
     "Where it serves /metrics, /healthz and /readyz, as HOST:PORT, in plain HTTP."},
    {"shutdown.delay", PD_OPTION_DURATION, AT(shutdown.delay_ms),
     "After SIGTERM, how long it still takes calls while it says that it is not ready.", "0s",
     .max = HOUR_MS},
    {"shutdown.grace", PD_OPTION_DURATION, AT(shutdown.grace_ms),
     "How long it then waits for the calls that are open.", "10s", .max = HOUR_MS},
    {"tls.ca_file", PD_OPTION_TEXT, AT(tls.ca_file), "The certificate of the fleet's CA.",
     .required = true},
    {"tls.cert_file", PD_OPTION_TEXT, AT(tls.cert_file), "This service's certificate.",
     .required = true},
    {"tls.key_file", PD_OPTION_TEXT, AT(tls.key_file), "This service's private key.",
     .required = true},
    {0},
};

static bool has_flag(int argc, char **argv, const char *flag)
{
    for (int i = 1; i < argc; i++)
        if (strcmp(argv[i], flag) == 0)
            return true;
    return false;
}

static void prepare_process(void)
{
    (void)signal(SIGPIPE, SIG_IGN);
    umask(077);
    pd_raise_file_limit();
}

static bool is_ready(void *readiness)
{
    return pd_readiness_check(readiness, NULL) == 0;
}

static int run(const pd_service_spec *spec, const struct shared_settings *shared, void *settings,
               pd_error *err)
{
    prepare_process();
    if ((spec->prepare && spec->prepare(settings, shared->user, err) < 0) ||
        pd_confine(shared->user, err) < 0)
        return -1;
    pd_auto(pd_loop) pd_loop *loop = pd_loop_new();
    pd_auto(pd_readiness) pd_readiness *readiness = pd_readiness_new();
    pd_auto(pd_rpc) pd_rpc *rpc = pd_rpc_new(loop);
    pd_rpc_set_health(rpc, is_ready, readiness);
    pd_open_calls_log(shared->logged_calls);
    pd_vitals_start(spec->name);

    pd_service service = {
        loop, rpc, shared->tls, readiness, shared->shutdown, shared->monitor_address};
    pd_auto(pd_http_server) pd_http_server *probes = NULL;
    if (service.monitored) {
        if (!(probes = pd_probes_listen(&service, shared->monitor_address, err)))
            return pd_wrap(err, "monitor.listen");
        pd_log_info("serving metrics on port %d", pd_http_server_port(probes));
    }
    return spec->run(&service, settings, err);
}

/* A stream frees and allocates its chunks all the time. By default they would go back to the kernel
 * in between, and be faulted in again. */
static void keep_freed_memory(void)
{
    mallopt(M_MMAP_THRESHOLD, PD_MIB);
    mallopt(M_TRIM_THRESHOLD, 2 * PD_MIB);
}

int pd_service_main(const pd_service_spec *spec, int argc, char **argv)
{
    pd_autoarena pd_arena arena = {0};
    struct shared_settings shared = {0};
    void *settings = pd_arena_alloc(&arena, spec->settings_size);
    static const pd_option none[] = {{0}};
    const pd_option_group groups[] = {
        {spec->options, settings},
        {spec->member_options ? spec->member_options : none,
         (char *)settings + spec->member_offset},
        {shared_options, &shared},
    };

    if (has_flag(argc, argv, "--version")) {
        printf("paddock-%s %s\n", spec->name, PADDOCK_VERSION);
        return 0;
    }
    if (has_flag(argc, argv, "--help") || has_flag(argc, argv, "-h")) {
        printf("%s\n\nExample: paddock-%s --config /etc/paddock/%s.yaml\n\n", spec->summary,
               spec->name, spec->name);
        pd_config_print_help(stdout, groups, PD_COUNT(groups));
        return 0;
    }

    keep_freed_memory();
    if (!spec->skips_wiping)
        pd_wipe_freed_memory();
    pd_error err;
    pd_log_setup(spec->name, PD_LOG_INFO, PD_LOG_TEXT);
    if (pd_config_load(groups, PD_COUNT(groups), argc - 1, argv + 1, &arena, &err) < 0) {
        pd_log_error("%s", err.message);
        return 2;
    }
    pd_log_setup(spec->name, shared.log_level, shared.log_format);
    if (run(spec, &shared, settings, &err) < 0) {
        pd_log_error("%s", err.message);
        return 1;
    }
    return 0;
}

char *pd_service_address(const char *listen, const char *advertise, int port)
{
    const char *colon = strrchr(listen, ':');
    if (advertise || !colon)
        return pd_strdup(advertise ? advertise : listen);
    return pd_format("%.*s:%d", (int)(colon - listen), listen, port);
}
