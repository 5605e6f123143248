#include "common/safe_write.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/numbers.h"

#define READER_PATIENCE_NS (2 * NS_PER_S)
#define DESCRIPTORS_SEARCHED 256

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
    /* POLLOUT promises room for PIPE_BUF bytes; a longer write would wait for the reader. */
    struct stat status;
    size_t most = fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode) ? size : PIPE_BUF;
    uint64_t limit_ns = clock_now_ns() + READER_PATIENCE_NS;
    while (size) {
        struct pollfd target = {.fd = descriptor, .events = POLLOUT};
        int ready = poll(&target, 1, (int)(excess_u64(limit_ns, clock_now_ns()) / NS_PER_MS));
        if (ready == 0)
            return EAGAIN;
        if (ready < 0 && errno == EINTR)
            continue;
        ssize_t written = write(descriptor, data, min_u64(size, most));
        if (written > 0) {
            limit_ns = clock_now_ns() + READER_PATIENCE_NS;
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

static bool is_same_file(const struct stat *one, const struct stat *other)
{
    return one->st_dev == other->st_dev && one->st_ino == other->st_ino;
}

static bool is_inheritable(int descriptor)
{
    return fcntl(descriptor, F_GETFD) == 0;
}

/* A new pipe's reading end comes first, so its writing end gets the number 2 only in a program that
 * has closed stdin or stdout too. */
static bool is_loggers_pipe(void)
{
    struct statfs system;
    return fstatfs(STDERR_FILENO, &system) == 0 && system.f_type == PIPEFS_MAGIC &&
           is_inheritable(STDIN_FILENO) && is_inheritable(STDOUT_FILENO);
}

/* A duplicate shares its flags and its offset, which a second open of the file does not. */
static bool is_duplicate(int descriptor, const struct stat *now)
{
    struct stat other;
    return fstat(descriptor, &other) == 0 && is_same_file(now, &other) &&
           fcntl(descriptor, F_GETFL) == fcntl(STDERR_FILENO, F_GETFL) &&
           lseek(descriptor, 0, SEEK_CUR) == lseek(STDERR_FILENO, 0, SEEK_CUR);
}

/* Tells a logger's dup2 from a file that merely got the free number. dup2 clears FD_CLOEXEC, and
 * the descriptor that it copied is usually still open. */
static bool is_redirected(const struct stat *now)
{
    if (!is_inheritable(STDERR_FILENO) || (fcntl(STDERR_FILENO, F_GETFL) & O_ACCMODE) == O_RDONLY)
        return false;
    if (is_loggers_pipe())
        return true;
    for (int descriptor = 0; descriptor < DESCRIPTORS_SEARCHED; descriptor++)
        if (descriptor != STDERR_FILENO && is_duplicate(descriptor, now))
            return true;
    return false;
}

int safe_write_stderr(const void *data, size_t size)
{
    note_stderr_once();
    int saved_errno = errno;
    struct stat now;
    bool is_stderr = fstat(STDERR_FILENO, &now) == 0 &&
                     ((had_stderr && is_same_file(&now, &first_stderr)) || is_redirected(&now));
    errno = saved_errno;
    return is_stderr ? safe_write(STDERR_FILENO, data, size) : EBADF;
}
