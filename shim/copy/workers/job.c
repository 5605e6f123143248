#include "copy/workers/job.h"

#include "common/invariant.h"
#include "copy/workers/pages.h"

static bool is_accessible(const struct job *job, size_t start, const char *slot, size_t bytes)
{
    struct layout ring = layout_linear((uintptr_t)slot, bytes);
    if (job->direction == DIRECTION_UPLOAD)
        return !job->checks_pages || pages_check_read(&job->host, start, bytes);
    /* The source first, since the second check reads it. */
    return (!job->checks_ring || pages_check_read(&ring, 0, bytes)) &&
           (!job->checks_pages || pages_check_write(&job->host, start, bytes, slot));
}

bool job_do_item(const struct job *job, size_t item)
{
    size_t begin = item * job->item_size;
    INVARIANT(begin < job->bytes);
    size_t start = job->start + begin;
    char *first = as_pointer(layout_address(&job->host, start));
    if (!job->move) {
        pages_populate(first, 1, ACCESS_WRITE);
        return true;
    }
    char *slot = job->ring + item % job->slots * job->item_size;
    size_t bytes = min_u64(job->item_size, job->bytes - begin);
    if (job->is_fresh)
        pages_populate(first, bytes, ACCESS_WRITE);
    if (!is_accessible(job, start, slot, bytes))
        return false;
    bool is_upload = job->direction == DIRECTION_UPLOAD;
    for (size_t done = 0; done < bytes;) {
        char *host = as_pointer(layout_address(&job->host, start + done));
        size_t run = min_u64(bytes - done, layout_run(&job->host, start + done));
        job->move(is_upload ? slot + done : host, is_upload ? host : slot + done, run);
        done += run;
    }
    memcpy_fence();
    return true;
}
