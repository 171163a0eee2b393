#include "services/guest-agent/guest/activation.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/random.h"
#include "common/base/text.h"
#include "services/guest-agent/boot/mounts.h"
#include "services/guest-agent/guest/path.h"
#include "services/guest-agent/process/plan.h"

#define FORMAT "1"
#define NAME "activation"
#define NEXT_NAME "activation.next"
enum { ID_BYTES = 16, MODE = 0600 };

static void append_field(pd_buffer *out, const char *text)
{
    pd_buffer_append(out, text, strlen(text) + 1);
}

int activation_describe(const struct defaults *defaults, const char *id, pd_buffer *out,
                        pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    char **variables = plan_shared_environment(defaults, &arena, err);
    if (!variables)
        return -1;
    append_field(out, FORMAT);
    append_field(out, id);
    for (; *variables; variables++)
        append_field(out, *variables);
    return 0;
}

/* Root, if the template's user cannot be looked up without the risk of blocking the loop. */
static uid_t find_reader(const struct defaults *defaults)
{
    pd_autoarena pd_arena arena = {0};
    if (path_check_regular("/etc/passwd", NULL) < 0 || path_check_regular("/etc/group", NULL) < 0)
        return 0;
    const struct accounts accounts = accounts_load(&arena);
    struct user user;
    return accounts_find_user(&accounts, defaults_user(defaults, ""), &user, NULL) < 0 ? 0
                                                                                       : user.uid;
}

/* Kept from the first time, since users can mount over it what the loop itself serves. */
static int run_folder(void)
{
    static int folder = -1;
    if (folder < 0)
        folder = open(RUN_DIR, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return folder;
}

/* Far quicker than a new file. False unless the old one is as the agent left it. */
static bool overwrite(const pd_buffer *contents, uid_t reader)
{
    pd_autoclose int fd =
        openat(run_folder(), NAME, O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct stat old;
    return fd >= 0 && fstat(fd, &old) == 0 && old.st_mode == (S_IFREG | MODE) &&
           old.st_nlink == 1 && fchown(fd, reader, 0) == 0 &&
           pd_write_all(fd, contents->data, contents->length, NULL) == 0 &&
           ((size_t)old.st_size <= contents->length || ftruncate(fd, (off_t)contents->length) == 0);
}

static int replace(const pd_buffer *contents, uid_t reader, pd_error *err)
{
    int folder = run_folder();
    unlinkat(folder, NEXT_NAME, 0);
    pd_autoclose int fd = openat(folder, NEXT_NAME, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, MODE);
    if (fd < 0 || pd_write_all(fd, contents->data, contents->length, NULL) < 0 ||
        fchown(fd, reader, 0) < 0 || renameat(folder, NEXT_NAME, folder, NAME) < 0)
        return pd_fail_errno(err, errno, "cannot write " RUN_DIR "/" NAME);
    return 0;
}

void activation_publish(const struct defaults *defaults, bool unobserved)
{
    uint8_t random[ID_BYTES];
    char id[2 * ID_BYTES + 1];
    pd_random_bytes(random, sizeof random);
    pd_hex_encode(id, random, sizeof random);
    pd_autobuffer pd_buffer contents = {0};
    pd_error err;
    uid_t reader = find_reader(defaults);
    if (activation_describe(defaults, id, &contents, &err) < 0 ||
        (!(unobserved && overwrite(&contents, reader)) && replace(&contents, reader, &err) < 0))
        pd_log_warn("running programs may miss the sandbox's variables: %s", err.message);
}
