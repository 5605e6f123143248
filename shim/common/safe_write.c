#include "common/safe_write.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/stat.h>
#include <unistd.h>

#define READER_PATIENCE_MS 2000

/* The device and inode of stderr at start-up. Keeping a dup() instead would hold a pipe open, and
 * hang a parent that waits for the program to close it. */
static struct stat first_stderr;
static bool had_stderr;
static pthread_once_t stderr_noted = PTHREAD_ONCE_INIT;

static void note_stderr(void)
{
    int saved_errno = errno;
    had_stderr = fstat(STDERR_FILENO, &first_stderr) == 0;
    errno = saved_errno;
}

/* Also called on use, as another library's constructor can reach CUDA before ours has run. */
__attribute__((constructor)) static void note_stderr_once(void)
{
    pthread_once(&stderr_noted, note_stderr);
}

static int write_all(int descriptor, const char *data, size_t size)
{
    while (size) {
        struct pollfd target = {.fd = descriptor, .events = POLLOUT};
        if (poll(&target, 1, READER_PATIENCE_MS) == 0)
            return EAGAIN;
        ssize_t written = write(descriptor, data, size);
        if (written > 0) {
            data += written;
            size -= (size_t)written;
        } else if (written == 0) {
            return EIO;
        } else if (errno != EINTR && errno != EAGAIN) {
            return errno;
        }
    }
    return 0;
}

/* Consumes the blocked signal that our write raised, unless the program had one pending already. */
static void discard_signal(int number, const sigset_t *pending_before)
{
    if (sigismember(pending_before, number))
        return;
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    sigtimedwait(&only, NULL, &(struct timespec){0});
}

int safe_write(int descriptor, const void *data, size_t size)
{
    if (descriptor < 0)
        return EBADF;
    int saved_errno = errno;
    int cancel_state;
    sigset_t raised_by_write;
    sigset_t previous;
    sigset_t pending;
    sigemptyset(&raised_by_write);
    sigaddset(&raised_by_write, SIGPIPE);
    sigaddset(&raised_by_write, SIGXFSZ);
    sigaddset(&raised_by_write, SIGTTOU); /* not raised at all while blocked */
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_sigmask(SIG_BLOCK, &raised_by_write, &previous);
    sigpending(&pending);

    int error = write_all(descriptor, data, size);
    if (error == EPIPE || error == EFBIG)
        discard_signal(error == EPIPE ? SIGPIPE : SIGXFSZ, &pending);

    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved_errno;
    return error;
}

int safe_write_stderr(const void *data, size_t size)
{
    note_stderr_once();
    int saved_errno = errno;
    struct stat now;
    bool unchanged = had_stderr && fstat(STDERR_FILENO, &now) == 0 &&
                     now.st_dev == first_stderr.st_dev && now.st_ino == first_stderr.st_ino;
    errno = saved_errno;
    return unchanged ? safe_write(STDERR_FILENO, data, size) : EBADF;
}
