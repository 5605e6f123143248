/* The file of metrics that node_exporter's textfile collector serves. */
#ifndef FEEDSHIM_WATCH_TEXTFILE_H
#define FEEDSHIM_WATCH_TEXTFILE_H

#include "watch/board.h"

/* Whether `path` may be replaced. If not, says why. */
bool textfile_is_usable(const char *path);

/* Replaces the file, atomically, with the metrics of the running processes. False after a message.
 */
bool textfile_write(const char *path, const struct board *board);

#endif
