#include "copy/workers/job.h"

#include "common/invariant.h"
#include "copy/workers/pages.h"

static bool copy_run(const struct job *job, char *host, char *slot, size_t bytes)
{
    bool is_upload = job->direction == DIRECTION_UPLOAD;
    if (job->is_fresh)
        pages_populate(host, bytes, ACCESS_WRITE);
    char *to = is_upload ? slot : host;
    const char *from = is_upload ? host : slot;
    if ((is_upload ? job->checks_pages : job->checks_ring) && !pages_check_read(from, bytes))
        return false;
    if ((is_upload ? job->checks_ring : job->checks_pages) && !pages_check_write(to, bytes, from))
        return false;
    job->move(to, from, bytes);
    return true;
}

bool job_do_item(const struct job *job, size_t item)
{
    size_t begin = item * job->item_size;
    INVARIANT(begin < job->bytes);
    if (!job->move) {
        pages_populate(as_pointer(layout_address(&job->host, job->start + begin)), 1, ACCESS_WRITE);
        return true;
    }
    char *slot = job->ring + item % job->slots * job->item_size;
    size_t bytes = min_u64(job->item_size, job->bytes - begin);
    size_t done = 0;
    while (done < bytes) {
        size_t offset = job->start + begin + done;
        size_t run = min_u64(bytes - done, layout_run(&job->host, offset));
        if (!copy_run(job, as_pointer(layout_address(&job->host, offset)), slot + done, run))
            break;
        done += run;
    }
    memcpy_fence();
    return done == bytes;
}
