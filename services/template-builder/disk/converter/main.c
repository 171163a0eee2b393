/* Parses images for the template-builder, which starts it once and may run no program afterwards.
 * It holds no key, and forks a process for each job, so an image meets no other's bytes. */
#include <errno.h>
#include <pwd.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include <ext2fs/ext2fs.h>

#include "common/confine/confine.h"
#include "common/local/descriptors.h"
#include "services/template-builder/disk/converter/job.h"
#include "services/template-builder/disk/converter/lockdown.h"

enum { CONTROL = STDIN_FILENO };

static int settle(uid_t uid, pd_error *err)
{
    const struct passwd *account = geteuid() == 0 ? getpwuid(uid) : NULL;
    if (pd_confine(account ? account->pw_name : NULL, err) < 0)
        return -1;
    /* It ends when the builder has, whatever was sent to their group. */
    static const int ignored[] = {SIGCHLD, SIGINT, SIGTERM, SIGPIPE};
    for (size_t i = 0; i < PD_COUNT(ignored); i++)
        (void)signal(ignored[i], SIG_IGN);
    initialize_ext2_error_table();
    digest_of("", 0); /* OpenSSL reads its files on first use */
    return 0;
}

static void start_job(int socket, int lifeline)
{
    converter_reply refusal = {0};
    pid_t pid = fork();
    if (pid < 0) {
        pd_error_set_errno(&refusal.status, errno, "cannot start a converter");
        job_reply(socket, &refusal);
    }
    if (pid != 0)
        return;
    close(CONTROL);
    if (converter_lockdown(lifeline, &refusal.status) < 0)
        job_reply(socket, &refusal);
    else
        job_serve(socket);
    _exit(0);
}

int main(void)
{
    uid_t uid;
    ssize_t count = recv(CONTROL, &uid, sizeof uid, 0);
    if (count < 0)
        (void)fputs("Only paddock-template-builder runs this program.\n", stderr);
    if (count != sizeof uid)
        return count < 0 ? 2 : 0;
    converter_reply reply = {0};
    int result = settle(uid, &reply.status);
    job_reply(CONTROL, &reply);
    while (result == 0) {
        pd_cleanup(pd_fds_close) pd_fds fds = {0};
        if (pd_receive_with_fds(CONTROL, &(char){0}, 1, &fds) <= 0)
            break;
        if (fds.count == 2)
            start_job(fds.items[0], fds.items[1]);
    }
    /* LeakSanitizer cannot look into a process that hides its memory. */
    _exit(result < 0);
}
