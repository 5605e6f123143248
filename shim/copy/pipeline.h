/* Moves a transfer through the pinned ring, item by item: the workers copy between the program's
 * memory and the ring, while the program's thread queues the DMAs in order and makes every CUDA
 * call. That thread must hold the pinned pool. */
#ifndef FEEDSHIM_COPY_PIPELINE_H
#define FEEDSHIM_COPY_PIPELINE_H

#include "copy/overlap.h"
#include "copy/request.h"

/* In place of a driver's code: a page of the host side would run the program's fault handler, so
 * the driver must make the whole copy. */
#define PIPELINE_REFUSED ((CUresult)INT32_MAX)

/* Both copy from offset `start` on. When they return, with success or not, no worker
 * touches the program's memory any more. */

/* Waits until the data has left the ring, unless `leaves_last_dma`. While `overlap` is open the
 * bytes go there; it is closed on return. If it filled up, nothing beyond its bytes was sent. */
CUresult pipeline_upload(const struct transfer *transfer, size_t start, struct overlap *overlap,
                         bool leaves_last_dma);
CUresult pipeline_download(const struct transfer *transfer, size_t start);

#endif
