#include "watch/textfile.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/cli.h"
#include "common/file_access.h"
#include "job/prometheus.h"

/* The file is overwritten and at last removed, so with FILE forgotten a report would be lost. */
bool textfile_is_usable(const char *path)
{
    const char *extension = strrchr(path, '.');
    if (extension && strcmp(extension, ".prom") == 0)
        return true;
    cli_message("--prometheus takes a file whose name ends in .prom, as node_exporter reads no "
                "other; not '%s'",
                path);
    return false;
}

static bool write_draft(const char *draft, const char *path, const struct board *board)
{
    int descriptor = file_access_create_draft(draft, path);
    if (descriptor < 0)
        return false;
    FILE *file = fdopen(descriptor, "w");
    if (!file) {
        close(descriptor);
        return false;
    }
    struct report **running = cli_allocate(board->row_count, sizeof(struct report *));
    size_t count = 0;
    for (size_t i = 0; i < board->row_count; i++)
        if (track_is_live(board->rows[i].track))
            running[count++] = board->rows[i].track->latest;
    prometheus_print(running, count, file);
    free(running);
    bool failed = ferror(file);
    return fclose(file) == 0 && !failed;
}

bool textfile_write(const char *path, const struct board *board)
{
    char *draft = cli_format("%s.%d.tmp", path, (int)getpid());
    bool is_written = write_draft(draft, path, board) && rename(draft, path) == 0;
    if (!is_written) {
        cli_message("cannot write %s: %s", path, strerror(errno));
        unlink(draft);
    }
    free(draft);
    return is_written;
}
