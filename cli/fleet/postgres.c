#include "cli/fleet/postgres.h"

#include <ctype.h>
#include <errno.h>
#include <glob.h>
#include <libgen.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base/file.h"

#define DATA_DIR "postgres/data"
#define CONNECTIONS_PER_REPLICA 120

const char *postgres_programs(const fleet *f, pd_error *err)
{
    pd_autobuffer pd_buffer recorded = {0};
    pd_file_read(AT_FDCWD, fleet_path(f, DATA_DIR "/PG_VERSION"), PD_KIB, &recorded, NULL);
    long major = strtol(pd_buffer_text(&recorded), NULL, 10);
    const char *version = major ? pd_arena_format(f->arena, "%ld", major) : "*";

    glob_t found = {0};
    glob(pd_arena_format(f->arena, "/usr/lib/postgresql/%s/bin/initdb", version), 0, NULL, &found);
    const char *newest = NULL;
    for (size_t i = 0; i < found.gl_pathc; i++)
        if (!newest || strverscmp(found.gl_pathv[i], newest) > 0)
            newest = found.gl_pathv[i];
    newest = newest ? dirname(pd_arena_strdup(f->arena, newest)) : NULL;
    globfree(&found);
    if (!newest)
        pd_error_set(err, PD_FAILED_PRECONDITION, "",
                     "Postgres is not in /usr/lib/postgresql/%s/bin; install the package "
                     "'postgresql%s%s'",
                     version, major ? "-" : "", major ? version : "");
    return newest;
}

static const char *socket_dir(const member *owner)
{
    return fleet_path(owner->fleet, "postgres/%s", owner->kind->database);
}

const char *postgres_url(const member *owner)
{
    pd_autobuffer pd_buffer host = {0};
    for (const char *c = socket_dir(owner); *c; c++) {
        if (isalnum((unsigned char)*c) || strchr("/-._", *c))
            pd_buffer_append(&host, c, 1);
        else
            pd_buffer_printf(&host, "%%%02X", (unsigned char)*c);
    }
    return pd_arena_format(owner->fleet->arena, "postgresql:///%s?host=%s&user=%s",
                           owner->kind->database, pd_buffer_text(&host), owner->user);
}

/* In single-user mode, a line is a statement. */
/* A database's socket folder is made after it, and so stands for it. */
static bool lacks_database(const member *m)
{
    return m->kind->database && !m->replica && access(socket_dir(m), F_OK) < 0;
}

bool postgres_lacks_database(const fleet *f)
{
    member_list members = fleet_members(f);
    for (const member *m = members.items; m < members.items + members.count; m++)
        if (lacks_database(m))
            return true;
    return false;
}

static void write_statements(const fleet *f, pd_buffer *sql)
{
    member_list members = fleet_members(f);
    for (const member *m = members.items; m < members.items + members.count; m++)
        if (m->kind->database && !m->replica)
            pd_buffer_printf(sql,
                             "CREATE ROLE \"%s\" LOGIN\n"
                             "CREATE DATABASE %s OWNER \"%s\"\n"
                             "REVOKE ALL ON DATABASE %s FROM PUBLIC\n",
                             m->user, m->kind->database, m->user, m->kind->database);
}

/* Lists them in `list`, with commas between. */
static int make_socket_dirs(const fleet *f, uid_t server, pd_buffer *list, pd_error *err)
{
    member_list members = fleet_members(f);
    for (const member *m = members.items; m < members.items + members.count; m++) {
        account client;
        if (!m->kind->database || m->replica)
            continue;
        if (account_ensure(m->user, &client, err) < 0 ||
            make_owned_directory(socket_dir(m), (account){server, client.gid}, 0750, err) < 0)
            return -1;
        pd_buffer_printf(list, "%s%s", list->length ? "," : "", socket_dir(m));
    }
    return 0;
}

/* Unless the data is new, some of them are there already, and their errors mean nothing. */
static int add_databases(const fleet *f, const char *programs, const char *data, bool is_new,
                         const account *owner, pd_error *err)
{
    const char *single_user[] = {pd_arena_format(f->arena, "%s/postgres", programs),
                                 "--single",
                                 is_new ? "--exit-on-error=on" : "--exit-on-error=off",
                                 "-D",
                                 data,
                                 "postgres",
                                 NULL};
    pd_autobuffer pd_buffer statements = {0};
    write_statements(f, &statements);
    return process_run(&(launch){single_user, owner}, pd_buffer_text(&statements), err);
}

/* The data gets its real name last, so a start that was cut short is done again from nothing. */
static int create_databases(const fleet *f, const char *programs, const account *owner,
                            pd_error *err)
{
    const char *draft = fleet_path(f, DATA_DIR ".new");
    const char *initdb[] = {pd_arena_format(f->arena, "%s/initdb", programs),
                            "--auth-local=peer",
                            "--auth-host=reject",
                            "--encoding=UTF8",
                            "--locale=C",
                            draft,
                            NULL};
    if (pd_tree_remove(AT_FDCWD, draft, err) < 0 ||
        make_owned_directory(draft, *owner, 0700, err) < 0 ||
        process_run(&(launch){initdb, owner}, NULL, err) < 0 ||
        add_databases(f, programs, draft, true, owner, err) < 0)
        return -1;
    if (rename(draft, fleet_path(f, DATA_DIR)) < 0)
        return pd_fail_errno(err, errno, "cannot rename %s", draft);
    return 0;
}

static int prepare(const member *m, launch *how, pd_error *err)
{
    const fleet *f = m->fleet;
    account *owner = pd_arena_new(f->arena, account);
    const char *programs = postgres_programs(f, err);
    if (!programs || account_ensure(m->user, owner, err) < 0)
        return -1;

    const char *data = fleet_path(f, DATA_DIR);
    pd_autobuffer pd_buffer sockets = {0};
    bool is_new = access(data, F_OK) < 0;
    if ((!is_new && postgres_lacks_database(f) &&
         add_databases(f, programs, data, false, owner, err) < 0) ||
        make_socket_dirs(f, owner->uid, &sockets, err) < 0 ||
        (is_new && create_databases(f, programs, owner, err) < 0))
        return -1;
    const char *argv[] = {pd_arena_format(f->arena, "%s/postgres", programs), "--listen-addresses=",
                          pd_arena_format(f->arena, "--max-connections=%d",
                                          CONNECTIONS_PER_REPLICA * f->settings.replicas),
                          "--shared-buffers=512MB",
                          /* Each of the databases gets a new process this often, needed or not. */
                          "--autovacuum-naptime=3min", "--bgwriter-delay=1s", "-D", data, "-k",
                          pd_arena_strdup(f->arena, pd_buffer_text(&sockets)), NULL};
    *how = (launch){join_words(f->arena, argv, NULL), owner};
    return 0;
}

/* As pg_ctl does it: the server's pid file starts with its pid and ends with its state. */
static bool is_ready(const member *m)
{
    pd_autobuffer pd_buffer text = {0};
    pd_file_read(AT_FDCWD, fleet_path(m->fleet, DATA_DIR "/postmaster.pid"), PD_KIB, &text, NULL);
    return strstr(pd_buffer_text(&text), "\nready") &&
           strtol(pd_buffer_text(&text), NULL, 10) == member_pid(m);
}

const member_kind postgres_kind = {
    .name = "postgres",
    .user = "paddock-postgres",
    .port_index = NO_PORT,
    .stop_signal = SIGINT, /* SIGTERM would wait for every client to leave */
    .prepare = prepare,
    .is_ready = is_ready,
};
