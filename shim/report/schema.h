/* The report's fields as tables, for code that writes, reads or merges all of them.
 * The tables are constant: any thread, no lock. */
#ifndef FEEDSHIM_REPORT_SCHEMA_H
#define FEEDSHIM_REPORT_SCHEMA_H

#include "report/model.h"

enum field_kind {
    FIELD_COUNT,
    FIELD_NS,
    FIELD_LEVEL,
    FIELD_OPTIONAL,
    FIELD_FLAG,
    FIELD_CAUSE,
    FIELD_MODE,
    FIELD_NAME,
    FIELD_WHERE,
    FIELD_REASON,
    FIELD_BINS,   /* an array of REPORT_BINS durations */
    FIELD_RECORD, /* an object of `fields` */
    FIELD_LIST,   /* an array of such objects */
};

/* How a FIELD_COUNT or FIELD_NS behaves over time and between processes; see model.h. */
enum field_nature {
    NATURE_GROWS,
    NATURE_GAUGE,
    NATURE_LEVEL,
};

/* A table ends with a null key. Offsets count from the start of the enclosing record. */
struct field {
    const char *key;
    enum field_kind kind;
    enum field_nature nature;
    size_t offset;
    const struct field *fields;
    size_t item_size, capacity, length_offset; /* of a list */
    /* Of a list's items: the members that say what one describes, so that those of two reports can
     * be matched; and, if the list keeps the costliest items, the one member that is the cost. */
    const struct field *identity, *cost;
    /* Set for a COUNT or NS that is computed from the record: written, but not read or merged. */
    uint64_t (*derive)(const void *record);
};

extern const struct field report_fields[];
extern const struct field report_loader_fields[];

extern const char *const report_cause_keys[CAUSE_COUNT + 1];
extern const char *const report_cause_texts[CAUSE_COUNT + 1];
extern const char *const report_mode_keys[MODE_EAGER + 1];
extern const char *const report_task_texts[TASK_COUNT];
extern const char *const report_pass_texts[PASS_REASON_COUNT];

#endif
