#include "job/live.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/numbers.h"

bool live_is_held(const char *path)
{
    struct stat named;
    if (stat(path, &named) != 0 || !S_ISREG(named.st_mode))
        return false;
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    bool is_held = flock(file, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    close(file);
    /* The process may have just replaced the file, and let go of the one that we opened. */
    struct stat again;
    return is_held || (stat(path, &again) == 0 && again.st_ino != named.st_ino);
}

void live_count_on(struct report *report)
{
    uint64_t now_ms = clock_read_ns(CLOCK_REALTIME) / NS_PER_MS;
    uint64_t quiet_ns = excess_u64(now_ms, report->now.last_work_unix_ms) * NS_PER_MS;
    if (report->now.last_work_unix_ms > 0 && quiet_ns > LIVE_OVERDUE_NS)
        report->now.quiet_ns = max_u64(report->now.quiet_ns, quiet_ns);
}
