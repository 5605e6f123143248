/* Moves a transfer through the pinned ring: the crew copies items while the leader, the program's
 * thread, queues their DMA in order and makes every CUDA call. */
#ifndef FEEDSHIM_COPY_PIPELINE_H
#define FEEDSHIM_COPY_PIPELINE_H

#include "copy/overlap.h"
#include "copy/request.h"

/* For the pool's holder; from offset `start` on. When they return, with success or not, no worker
 * touches the program's memory any more. */

/* Waits until the data has left the ring, unless `leave_tail`. The detour may be closed already; it
 * is closed on return. If it filled up, nothing but its bytes was sent. */
CUresult pipeline_upload(const struct transfer *transfer, size_t start, struct overlap *overlap,
                         bool leave_tail);
CUresult pipeline_download(const struct transfer *transfer, size_t start);

#endif
