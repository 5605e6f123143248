#include "common/sysfs.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "common/units.h"

#define LIST_MEMBER_MAX 65535

static size_t read_file(const char *path, char *text, size_t capacity)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return 0;
    size_t length = 0;
    while (length < capacity) {
        ssize_t got = read(file, text + length, capacity - length);
        if (got > 0)
            length += (size_t)got;
        else if (got == 0 || errno != EINTR)
            break;
    }
    close(file);
    return length;
}

bool sysfs_read(char *text, size_t size, const char *path_format, ...)
{
    int saved_errno = errno;
    char path[SYSFS_PATH_SIZE];
    va_list arguments;
    va_start(arguments, path_format);
    bool fits = (size_t)vsnprintf(path, sizeof path, path_format, arguments) < sizeof path;
    va_end(arguments);

    /* open and read are cancellation points. The caller may be one of the program's threads,
     * holding a lock of ours that cancellation would leave locked. */
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    size_t length = fits ? read_file(path, text, size - 1) : 0;
    pthread_setcancelstate(cancel_state, NULL);
    text[length] = '\0';
    errno = saved_errno;
    return length > 0;
}

unsigned sysfs_parse_list(const char *text, cpu_set_t *members)
{
    if (members)
        CPU_ZERO(members);
    for (unsigned count = 0;; text++) {
        uint64_t first;
        if (!units_read_digits(&text, &first))
            return 0;
        uint64_t last = first;
        if (*text == '-') {
            text++;
            if (!units_read_digits(&text, &last))
                return 0;
        }
        if (last < first || last > LIST_MEMBER_MAX)
            return 0;
        count += (unsigned)(last - first + 1);
        for (uint64_t i = first; members && i <= last && i < CPU_SETSIZE; i++)
            CPU_SET(i, members);
        if (*text != ',')
            return !*text || *text == '\n' ? count : 0;
    }
}
