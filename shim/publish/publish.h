/* Writes the report: every few seconds to its files, on the thread feedshim-report, and once more
 * on the thread that exits. LOCK_PUBLISH is held while files are written, so no hooked call takes
 * it. */
#ifndef FEEDSHIM_PUBLISH_PUBLISH_H
#define FEEDSHIM_PUBLISH_PUBLISH_H

/* Once, after process_start. Fixes the files' paths, starts the trace if one is wanted, and
 * registers the exit handler that writes the final report. */
void publish_open(void);

/* Once, after that. Starts the thread that rewrites the files while the program runs. */
void publish_start_thread(void);

#endif
