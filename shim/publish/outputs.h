/* The files that the report goes to. Written by the report thread and by the exit's helper, under
 * LOCK_REPORT_FILES, which is therefore held for as long as a file system hangs. */
#ifndef FEEDSHIM_PUBLISH_OUTPUTS_H
#define FEEDSHIM_PUBLISH_OUTPUTS_H

#include "report/model.h"

struct outputs_result {
    bool is_collected; /* `feedshim run` has the report, and will print it */
    bool any_failed;
    char problem[1024]; /* the first, for a warning; empty if that was given at start-up */
};

/* Once, before the rest. Fixes the paths, and starts the trace if one is wanted. */
void outputs_open(void);
bool outputs_are_rewritten(void);
bool outputs_go_to_run(void);
bool outputs_any(void);

/* Writes the JSON if `is_news`, and now and then the trace. Does nothing once exit has begun. False
 * if the JSON could not be written. */
bool outputs_write_interim(const struct report *report, bool is_news);
void outputs_write_final(const struct report *report, struct outputs_result *result);

/* From any thread: what is being written, by its variable's name. */
const char *outputs_in_progress(void);

#endif
