/* The report at exit. Any file, stderr too, may be on a file system that hangs, so helper threads
 * (feedshim-exit) do the work, and the thread that exits waits for each only so long. No lock of
 * its own. */
#ifndef FEEDSHIM_PUBLISH_FINAL_H
#define FEEDSHIM_PUBLISH_FINAL_H

/* Writes it once, though both Python and the C library may call this. */
void final_publish(void);

#endif
