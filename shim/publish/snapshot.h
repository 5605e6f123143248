/* Reads all the statistics into a report, while the program runs on. Called by the report thread
 * and by the exit's helper; LOCK_PUBLISH keeps the two apart. */
#ifndef FEEDSHIM_PUBLISH_SNAPSHOT_H
#define FEEDSHIM_PUBLISH_SNAPSHOT_H

#include "report/model.h"

/* `complete` marks the exit report. False if the process has not launched, copied or allocated. */
bool snapshot_take(struct report *report, bool complete);

#endif
