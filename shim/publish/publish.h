/* Starts the reporting: the thread feedshim-report, which rewrites the files every few seconds, and
 * the exit handler. No lock of its own. */
#ifndef FEEDSHIM_PUBLISH_PUBLISH_H
#define FEEDSHIM_PUBLISH_PUBLISH_H

/* Once, after process_start. Fixes the files' paths, starts the trace if one is wanted, and
 * registers the exit handler that writes the final report. */
void publish_open(void);

/* Once, after that. Starts the thread that rewrites the files while the program runs. */
void publish_start_thread(void);

#endif
