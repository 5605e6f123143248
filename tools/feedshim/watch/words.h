/* What `watch` says about one process, and about all of them. */
#ifndef FEEDSHIM_WATCH_WORDS_H
#define FEEDSHIM_WATCH_WORDS_H

#include "report/format.h"
#include "report/screen.h"
#include "report/sentence.h"
#include "watch/board.h"

/* Why the GPU idles, or what has become of the process; `is_brief` leaves out where. */
struct sentence words_cause(const struct track *track, bool is_brief);
/* Where the thread that feeds the GPU is now; empty if unknown. */
struct sentence words_whereabouts(const struct track *track);
/* The first advice for the last seconds; empty if there is none. */
struct sentence words_advice(const struct track *track);
/* The mean time of a step in the last seconds, or "-". */
struct formatted words_step(const struct track *track);

/* A copy of the rows, ordered by how much they need attention. The caller frees it. */
struct row *words_worst_first(const struct board *board);

/* The state of all processes, as items of the screen's current line. */
void words_summary(struct screen *screen, const struct board *board);
/* The same, followed by the cause and the advice of the worst process. Ends the line. */
void words_one_line(struct screen *screen, const struct board *board);

#endif
