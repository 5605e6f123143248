/* Turns a parsed JSON document into a struct report, checking each value's type and range. */
#ifndef FEEDSHIM_JOB_DECODE_H
#define FEEDSHIM_JOB_DECODE_H

#include <jansson.h>

#include "report/model.h"

/* Fills the model from a document of our schema, or prints what is wrong with the file at `path`.
 * Unknown keys are ignored and most missing ones read as zero, so a schema can gain keys. */
bool decode_report(const char *path, const json_t *root, struct report *report);

#endif
