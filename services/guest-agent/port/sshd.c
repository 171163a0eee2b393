#include "services/guest-agent/port/sshd.h"

#include <stdlib.h>

#include "common/base/file.h"
#include "common/base/reason.h"
#include "common/base/text.h"
#include "services/guest-agent/boot/mounts.h"
#include "services/guest-agent/port/program.h"
#include "services/guest-agent/port/sshd_options.h"

#define MAX_SHADOW_SIZE (4 * PD_MIB)

/* The host key is in memory, so no disk and no template has it, and under the sandbox's id, so a
 * fork makes its own. Of two that make one at once, the first link wins. */
static const char script[] =
    "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin\n"
    "sshd=$(command -v sshd) || exit 127\n"
    "keys=" RUN_DIR "/ssh own=" RUN_DIR "/ssh/$1; shift\n"
    "if [ ! -s \"$own/key\" ]; then\n"
    "  for old in \"$keys\"/*; do\n"
    "    case $old in \"$own\" | \"$own\".* | *'*') ;; *) rm -rf \"$old\" ;; esac\n"
    "  done\n"
    "  mkdir -p \"$own.$$\" && ssh-keygen -q -t ed25519 -N '' -C '' -f \"$own.$$/key\" || exit\n"
    "  ln -sn \"$own.$$\" \"$own\" 2>/dev/null || rm -r \"$own.$$\"\n"
    "fi </dev/null >&2\n"
    "if [ $# = 0 ]; then read -r key <\"$own/key.pub\" && echo \"$key\"; exit; fi\n"
    "[ -d /run/sshd ] || mkdir -p /run/sshd\n"
    "exec \"$sshd\" -i -e -f /dev/null -h \"$own/key\" \"$@\"\n";

static void explain(int code, const char *complaint, pd_error *err)
{
    if (code == EXIT_NOT_FOUND)
        pd_error_set(err, PD_FAILED_PRECONDITION, PD_REASON_SSH_NOT_INSTALLED,
                     "the sandbox has no OpenSSH server; install openssh-server in it, or use "
                     "'paddock sandbox shell'");
    else
        pd_error_set(err, PD_FAILED_PRECONDITION, "",
                     "the sandbox's OpenSSH server ended with code %d: %s", code, complaint);
}

static void run_script(struct agent *agent, char *const *options, pd_stream *tunnel)
{
    const char *const start[] = {"/bin/sh", "-c", script, "sshd", agent->defaults->given->hostname};
    pd_autobuffer pd_buffer words = {0};
    for (size_t i = 0; i < PD_COUNT(start); i++)
        pd_buffer_append(&words, (ProtobufCBinaryData[]){pd_bytes_of(start[i])},
                         sizeof(ProtobufCBinaryData));
    for (; *options; options++) {
        const ProtobufCBinaryData pair[] = {pd_bytes_of("-o"), pd_bytes_of(*options)};
        pd_buffer_append(&words, pair, sizeof pair);
    }
    Command command = PADDOCK__V1__COMMAND__INIT;
    command.argv = (ProtobufCBinaryData *)words.data;
    command.n_argv = words.length / sizeof *command.argv;
    command.user = "root";
    command.cwd = pd_bytes_of("/");
    command.open_stdin = true;
    program_serve(agent, &command, tunnel, explain);
}

pd_stream *sshd_print_host_key(struct agent *agent)
{
    pd_stream *client, *server;
    pd_stream_pair(agent->loop, &client, &server);
    run_script(agent, (char *[]){NULL}, server);
    return client;
}

const char *sshd_default_user(const struct defaults *defaults, pd_arena *arena)
{
    struct accounts accounts = accounts_load(arena);
    struct user user = {.name = defaults_user(defaults, "")};
    accounts_find_user(&accounts, user.name, &user, NULL);
    char *name = pd_arena_strdup(arena, user.name);
    pd_utf8_repair(name);
    return name;
}

/* Finding the user reads the disk, so a thread does it. */
struct preparation {
    struct agent *agent;
    struct defaults *defaults;
    pd_stream *tunnel;
    pd_arena arena;
    const Paddock__V1__SshLogin *login;
    char **options; /* NULL if it has failed */
    pd_error err;
};

static int check_listed(const struct accounts *accounts, const char *name, pd_error *err)
{
    for (const struct account *account = accounts->users; account; account = account->next)
        if (pd_text_equal(account->name, name))
            return 0;
    return pd_fail_reason(err, PD_NOT_FOUND, PD_REASON_USER_NOT_FOUND,
                          "SSH needs a line for the user '%s' in the sandbox's /etc/passwd", name);
}

static void prepare(void *user)
{
    struct preparation *job = user;
    struct accounts accounts = accounts_load(&job->arena);
    Command session = PADDOCK__V1__COMMAND__INIT;
    session.argv = (ProtobufCBinaryData[]){pd_bytes_of("sh")};
    session.n_argv = 1;
    session.user = job->login->user;
    struct plan plan;
    if (plan_command(&session, job->defaults, &accounts, &job->arena, &plan, &job->err) < 0 ||
        check_listed(&accounts, plan.user.name, &job->err) < 0)
        return;
    pd_autobuffer pd_buffer shadow = {0};
    pd_file_read(AT_FDCWD, "/etc/shadow", MAX_SHADOW_SIZE, &shadow, NULL);
    job->options = sshd_options(job->login->public_key, &plan, pd_buffer_text(&shadow), &job->arena,
                                &job->err);
}

static void start_server(void *user)
{
    pd_autofree struct preparation *job = user;
    if (job->options)
        run_script(job->agent, job->options, job->tunnel);
    else
        pd_stream_close(job->tunnel, &job->err);
    defaults_unref(job->defaults);
    pd_arena_done(&job->arena);
}

pd_stream *sshd_serve(struct agent *agent, const Paddock__V1__SshLogin *login)
{
    struct preparation *job = pd_new(struct preparation);
    *job = (struct preparation){.agent = agent, .defaults = defaults_ref(agent->defaults)};
    job->login = pd_message_copy(&job->arena, &login->base);
    pd_stream *client;
    pd_stream_pair(agent->loop, &client, &job->tunnel);
    pd_pool_submit(agent->file_pool, prepare, start_server, job);
    return client;
}
