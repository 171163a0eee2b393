#include "services/guest-agent/boot/modules.h"

#include <errno.h>
#include <fnmatch.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/text.h"

#define MAX_INDEX_SIZE (8 * PD_MIB)
enum { MAX_SOFT_DEPTH = 4 };

struct resolution {
    const struct module_index *index;
    pd_arena *arena;
    struct module_file *files;
};

static const char *next_line(const char *line)
{
    const char *end = strchrnul(line, '\n');
    return *end ? end + 1 : end;
}

/* NULL at the end of the line. */
static char *take_word(const char **rest, pd_arena *arena)
{
    const char *word = *rest + strspn(*rest, " ");
    size_t length = strcspn(word, " \n");
    *rest = word + length;
    return length ? pd_arena_copy(arena, word, length) : NULL;
}

/* Hyphens and underscores are the same in names, but for the ranges of a pattern. */
static char *normalize(char *name)
{
    bool in_range = false;
    for (char *at = name; *at; at++) {
        in_range = *at == '[' || (in_range && *at != ']');
        if (*at == '-' && !in_range)
            *at = '_';
    }
    return name;
}

static char *name_of_file(const char *path, pd_arena *arena)
{
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    return normalize(pd_arena_copy(arena, name, strcspn(name, ".")));
}

/* "kernel/a.ko: kernel/b.ko kernel/c.ko", where a needs b, and b may need c. */
static const char *find_dependencies(const struct resolution *job, const char *name)
{
    for (const char *line = job->index->dependencies; *line; line = next_line(line)) {
        const char *colon = line + strcspn(line, ":\n");
        const char *slash = memrchr(line, '/', (size_t)(colon - line));
        if (slash && slash[1] == name[0] &&
            pd_text_equal(
                name_of_file(pd_arena_copy(job->arena, line, (size_t)(colon - line)), job->arena),
                name))
            return line;
    }
    return NULL;
}

static void add_file(struct resolution *job, const char *path, bool asked_for)
{
    struct module_file **at = &job->files;
    while (*at && strcmp((*at)->path, path) != 0)
        at = &(*at)->next;
    if (!*at)
        *at = pd_arena_new(job->arena, struct module_file);
    (*at)->path = path;
    (*at)->asked_for |= asked_for;
}

/* NOLINTBEGIN(misc-no-recursion): MAX_SOFT_DEPTH and the length of a line bound it. */
static void add_name(struct resolution *job, const char *name, int depth);

/* "softdep a pre: b post: c". Those after "post:" are not needed for it to work. */
static void add_soft_dependencies(struct resolution *job, const char *name, int depth)
{
    pd_autofree char *start = pd_format("\nsoftdep %s pre:", name);
    for (const char *rest = job->index->soft_dependencies; (rest = strstr(rest, start));) {
        rest += strlen(start);
        for (char *word; (word = take_word(&rest, job->arena)) && strcmp(word, "post:") != 0;)
            add_name(job, normalize(word), depth + 1);
    }
}

/* Adds the files of a line, from its end. */
static void add_files(struct resolution *job, const char *rest, int depth)
{
    char *path = take_word(&rest, job->arena);
    if (!path)
        return;
    char *colon = strchr(path, ':');
    if (colon)
        *colon = '\0';
    add_files(job, rest, depth);
    if (depth < MAX_SOFT_DEPTH)
        add_soft_dependencies(job, name_of_file(path, job->arena), depth);
    add_file(job, path, colon && depth == 0);
}

static bool add_module(struct resolution *job, const char *name, int depth)
{
    const char *line = find_dependencies(job, name);
    if (line)
        add_files(job, line, depth);
    return line != NULL;
}

/* "alias fs-overlay overlay" */
static void add_name(struct resolution *job, const char *name, int depth)
{
    if (add_module(job, name, depth))
        return;
    for (const char *line = job->index->aliases; *line; line = next_line(line)) {
        const char *rest = pd_text_after(line, "alias ");
        if (!rest || (*rest != name[0] && *rest != '*'))
            continue;
        char *pattern = take_word(&rest, job->arena);
        char *module = take_word(&rest, job->arena);
        if (module && fnmatch(normalize(pattern), name, 0) == 0)
            add_module(job, normalize(module), depth);
    }
}
/* NOLINTEND(misc-no-recursion) */

struct module_file *modules_resolve(const struct module_index *index, const char *name,
                                    pd_arena *arena)
{
    struct resolution job = {index, arena};
    if (name[0])
        add_name(&job, normalize(pd_arena_strdup(arena, name)), 0);
    return job.files;
}

/* A file that cannot be read counts as empty. */
static const char *read_index(const char *name, pd_arena *arena)
{
    pd_autobuffer pd_buffer text = {0};
    pd_file_read(AT_FDCWD, pd_arena_format(arena, MODULES_DIR "/modules.%s", name), MAX_INDEX_SIZE,
                 &text, NULL);
    return pd_arena_strdup(arena, pd_buffer_text(&text));
}

/* An alias may name several modules, of which one is enough. */
static int load(const struct module_index *index, const char *name, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    int result = pd_fail(err, PD_NOT_FOUND, "there is no module '%s'; it may be built in", name);
    for (struct module_file *file = modules_resolve(index, name, &arena); file; file = file->next) {
        pd_autoclose int fd =
            open(pd_arena_format(&arena, MODULES_DIR "/%s", file->path), O_RDONLY | O_CLOEXEC);
        bool loaded = fd >= 0 && (syscall(SYS_finit_module, fd, "", 0) == 0 || errno == EEXIST);
        if (file->asked_for && result < 0)
            result = loaded ? 0 : pd_fail_errno(err, errno, "cannot load %s", file->path);
    }
    return result;
}

/* The kernel runs it as "modprobe -q -- NAME". */
int modprobe_main(char **argv)
{
    pd_autoarena pd_arena arena = {0};
    struct module_index index = {read_index("dep", &arena), read_index("alias", &arena),
                                 read_index("softdep", &arena)};
    int code = 0;
    for (argv++; *argv; argv++) {
        pd_error err;
        if (**argv != '-' && load(&index, *argv, &err) < 0) {
            (void)fprintf(stderr, "modprobe: %s\n", err.message);
            code = 1;
        }
    }
    return code;
}

/* "tun net/tun c10:200" */
static int make_device(const char *line, pd_arena *arena, pd_error *err)
{
    const char *module = take_word(&line, arena);
    const char *name = take_word(&line, arena);
    char *numbers = take_word(&line, arena);
    if (!numbers || module[0] == '#')
        return 0;
    mode_t type = numbers[0] == 'b' ? S_IFBLK : S_IFCHR;
    unsigned major = (unsigned)strtoul(numbers + 1, &numbers, 10);
    unsigned minor = (unsigned)strtoul(numbers + (*numbers == ':'), NULL, 10);
    char *path = pd_arena_format(arena, "/dev/%s", name);
    if (pd_directory_make(dirname(pd_arena_strdup(arena, path)), 0755, err) < 0)
        return -1;
    if (mknod(path, type | 0600, makedev(major, minor)) < 0 && errno != EEXIST)
        return pd_fail_errno(err, errno, "cannot make %s", path);
    return 0;
}

int modules_enable(pd_error *err)
{
    if (pd_file_put(AT_FDCWD, "/proc/sys/kernel/modprobe", MODPROBE, err) < 0)
        return -1;
    pd_autoarena pd_arena arena = {0};
    for (const char *line = read_index("devname", &arena); *line; line = next_line(line))
        if (make_device(line, &arena, err) < 0)
            return -1;
    return 0;
}
