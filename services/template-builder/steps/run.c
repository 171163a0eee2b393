#include "services/template-builder/steps/run.h"

#include <string.h>

#include "common/message/message.h"
#include "services/template-builder/steps/files.h"
#include "services/template-builder/steps/mounts.h"

/* In memory, so it is never on the disk that is saved. */
#define SCRIPT_PATH "/dev/shm/paddock-build-script"

struct running {
    struct bench *bench;
    const char *script;
    const char *directory; /* to make first, or NULL */
    Paddock__V1__Command command;
    struct mounts *mounts;
};

static int run(struct guest *guest, void *user, pd_error *err)
{
    const struct running *running = user;
    if (mounts_enter(running->mounts, guest, err) < 0 ||
        (running->directory && guest_make_directory(guest, running->directory, "root", err) < 0) ||
        (running->script && guest_write_text(guest, SCRIPT_PATH, 0755, running->script, err) < 0) ||
        guest_run(guest, &running->command, bench_output, running->bench, err) < 0 ||
        mounts_leave(running->mounts, guest, err) < 0)
        return -1;
    return running->script ? guest_remove_file(guest, SCRIPT_PATH, false, err) : 0;
}

/* ENV goes before an ARG of the same name. */
static void add_variables(const struct scope *scope, Paddock__V1__Command *command, pd_arena *arena)
{
    pd_string_map env = PD_STRING_MAP(scope->disk.config, env);
    pd_message_put_all(&command->base, "env", env, arena);
    for (size_t i = 0; i < scope->arguments.count; i++) {
        const char *setting = scope->arguments.items[i];
        size_t length = strcspn(setting, "=");
        const char *name = pd_arena_copy(arena, setting, length);
        if (!pd_string_map_get(env, name))
            pd_message_put(&command->base, "env", name, setting + length + 1, arena);
    }
}

/* As in Docker, these need no ARG, and then do not count for the cache. */
static void add_proxies(const struct scope *scope, Paddock__V1__Command *command, pd_arena *arena)
{
    static const char *const names[] = {"HTTP_PROXY", "HTTPS_PROXY", "FTP_PROXY",   "NO_PROXY",
                                        "ALL_PROXY",  "http_proxy",  "https_proxy", "ftp_proxy",
                                        "no_proxy",   "all_proxy"};
    for (size_t i = 0; i < PD_COUNT(names); i++) {
        const char *value = pd_string_map_get(PD_STRING_MAP(scope->recipe->given, args), names[i]);
        if (value && !pd_string_map_get(PD_STRING_MAP(command, env), names[i]))
            pd_message_put(&command->base, "env", names[i], value, arena);
    }
}

static void add_command(struct key *key, const Paddock__V1__Command *command)
{
    key_add(key, command->user);
    key_add(key, (const char *)command->cwd.data);
    key_add_number(key, command->n_argv);
    for (size_t i = 0; i < command->n_argv; i++)
        key_add(key, (const char *)command->argv[i].data);
    for (size_t i = 0; i < command->n_env; i++) {
        key_add(key, command->env[i]->key);
        key_add(key, command->env[i]->value);
    }
}

int step_run(struct bench *bench, struct scope *scope, const char *const *source_ids, pd_error *err)
{
    const struct step *step = scope->step;
    pd_cleanup(mounts_done) struct mounts mounts = {0};
    pd_autoarena pd_arena arena = {0};
    const char *workdir = scope->disk.config->workdir;
    struct running running = {bench, step->script, *workdir ? scope_locate(scope, ".") : NULL,
                              PADDOCK__V1__COMMAND__INIT, &mounts};
    Paddock__V1__Command *command = &running.command;
    struct words argv = scope_argv(scope, step);
    command->n_argv = step->script ? 1 : argv.count;
    command->argv = pd_arena_array(&arena, command->n_argv, sizeof *command->argv);
    for (size_t i = 0; i < command->n_argv; i++)
        command->argv[i] = pd_bytes_of(step->script ? SCRIPT_PATH : argv.items[i]);
    command->user = (char *)scope_runner(scope);
    command->cwd = pd_bytes_of(running.directory ? running.directory : step->line ? "/" : "~");
    add_variables(scope, command, &arena);

    struct key key;
    key_begin(&key, scope->disk.id, "run");
    key_add(&key, step->script);
    if (mounts_prepare(&mounts, bench, scope, source_ids, &key, err) < 0)
        return -1;
    add_command(&key, command);
    add_proxies(scope, command, &arena);
    return bench_change_disk(bench, scope, &key, run, &running, err);
}
