/* Gathers the report and hands it out: every few seconds to its files, and once at the end. */
#ifndef FEEDSHIM_PUBLISH_PUBLISH_H
#define FEEDSHIM_PUBLISH_PUBLISH_H

/* The exit report. Only the first call in the process that called stats_start does anything. */
void publish_final(void);

#endif
