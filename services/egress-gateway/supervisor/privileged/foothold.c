#include "services/egress-gateway/supervisor/privileged/foothold.h"

#include <errno.h>
#include <pwd.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "services/egress-gateway/proxy/launch.h"

#define SOCKET_NAME "egress.sock"
#define LOCK_NAME "egress.lock"
#define LOG_FOLDER "egress-log"

enum { LOCK_WAIT_MS = 5000, LOCK_RETRY_MS = 10 };

static int find_worker(const gateway_settings *settings, uid_t *uid, pd_error *err)
{
    const struct passwd *account = getpwnam(settings->worker_user);
    if (!account)
        return pd_fail(err, PD_NOT_FOUND,
                       "worker_user: there is no user '%s'; make it with useradd --system",
                       settings->worker_user);
    *uid = account->pw_uid;
    return 0;
}

static int check_uids(const gateway_settings *settings, pd_error *err)
{
    const struct passwd *account;
    setpwent();
    while ((account = getpwent()) && account->pw_uid - settings->first_uid >= settings->uid_count)
        continue;
    if (account)
        pd_error_set(err, PD_INVALID_ARGUMENT, "",
                     "the uid of the user '%s' is one of the proxies'; change proxy.first_uid",
                     account->pw_name);
    endpwent();
    return account ? -1 : 0;
}

static int open_host_dir(const char *path, pd_error *err)
{
    mode_t mask = umask(022);
    int made = pd_directory_make(path, 0755, err);
    umask(mask);
    if (made < 0)
        return -1;
    pd_autoclose int dir = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct stat status;
    if (dir < 0 || fstat(dir, &status) < 0)
        return pd_fail_errno(err, errno, "cannot open %s", path);
    if (status.st_uid != 0 || (status.st_mode & 022))
        return pd_fail(err, PD_FAILED_PRECONDITION,
                       "%s must belong to root, and be writable by nobody else", path);
    return pd_take_fd(&dir);
}

/* After a crash the last gateway's spawner holds it for a moment, until its proxies are gone. */
static int take_lock(int dir, const char *path, pd_error *err)
{
    pd_autoclose int lock = openat(dir, LOCK_NAME, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (lock < 0)
        return pd_fail_errno(err, errno, "cannot open %s/" LOCK_NAME, path);
    for (int64_t end = pd_monotonic_ms() + LOCK_WAIT_MS; flock(lock, LOCK_EX | LOCK_NB) < 0;) {
        if (pd_monotonic_ms() > end)
            return pd_fail(err, PD_FAILED_PRECONDITION,
                           "another egress-gateway uses %s; stop it, or set another host_dir",
                           path);
        pd_sleep_ms(LOCK_RETRY_MS);
    }
    return pd_take_fd(&lock);
}

static int listen_for_worker(int dir, uid_t worker, pd_error *err)
{
    /* By the descriptor, since the folder's path may be too long for an address. */
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    pd_text_format(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/" SOCKET_NAME, dir);
    pd_autoclose int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    unlinkat(dir, SOCKET_NAME, 0);
    if (listener < 0 || bind(listener, (struct sockaddr *)&address, sizeof address) < 0 ||
        fchownat(dir, SOCKET_NAME, worker, 0, 0) < 0 || fchmodat(dir, SOCKET_NAME, 0600, 0) < 0 ||
        listen(listener, SOMAXCONN) < 0)
        return pd_fail_errno(err, errno, "cannot listen on " SOCKET_NAME);
    return pd_take_fd(&listener);
}

static int open_log_folder(int dir, const char *user, pd_error *err)
{
    const struct passwd *account = user ? getpwnam(user) : NULL;
    mkdirat(dir, LOG_FOLDER, 0700);
    pd_autoclose int folder =
        openat(dir, LOG_FOLDER, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder < 0 || (account && fchown(folder, account->pw_uid, account->pw_gid) < 0))
        return pd_fail_errno(err, errno, "cannot make the folder " LOG_FOLDER);
    return pd_take_fd(&folder);
}

int foothold_take(const gateway_settings *settings, const char *user, foothold *taken,
                  pd_error *err)
{
    if (geteuid() != 0)
        return pd_fail(err, PD_PERMISSION_DENIED,
                       "start the egress-gateway as root, so that it can give each proxy a user "
                       "of its own; it then becomes the account in 'user'");
    if (find_worker(settings, &taken->worker_uid, err) < 0 || check_uids(settings, err) < 0)
        return -1;
    pd_autoclose int dir = open_host_dir(settings->host_dir, err);
    pd_autoclose int lock = dir < 0 ? -1 : take_lock(dir, settings->host_dir, err);
    pd_autoclose int listener = lock < 0 ? -1 : listen_for_worker(dir, taken->worker_uid, err);
    if (listener < 0)
        return -1;
    pd_autofree char *program = pd_sibling_program(PROXY_PROGRAM);
    const spawner_plan plan = {
        .cell = {program, settings->host_dir, settings->proxy_memory_mib * PD_MIB},
        .first_uid = (uid_t)settings->first_uid,
        .uid_count = (uid_t)settings->uid_count,
        .lock_fd = lock,
    };
    if (spawner_start(&plan, &taken->proxies, err) < 0)
        return -1;
    if ((taken->log_folder = open_log_folder(dir, user, err)) < 0) {
        spawner_stop(&taken->proxies);
        return -1;
    }
    taken->listener = pd_take_fd(&listener);
    return 0;
}

void foothold_release(foothold *taken)
{
    pd_close(&taken->listener);
    pd_close(&taken->log_folder);
    spawner_stop(&taken->proxies);
}
