/* Walks any record of a report by its table in report/schema.h. */
#ifndef FEEDSHIM_JOB_FIELDS_H
#define FEEDSHIM_JOB_FIELDS_H

#include "report/schema.h"

/* The most that a merged report holds in one count or time, so that the few sums within one report
 * cannot overflow. Larger ones lose digits: see struct report_scale. */
#define FIELDS_LARGEST UINT64_C(1000000000000000000)
#define FIELDS_MOST_DIGITS_LOST 8

uint64_t fields_power_of_ten(int digits);

/* The row with this key, or NULL. */
const struct field *fields_find(const struct field *fields, const char *key);

/* Calls `visit` for each stored count and time, those in lists and bins too. */
typedef void fields_visitor(const struct field *field, uint64_t *value, void *context);
void fields_each_number(const struct field *fields, void *record, fields_visitor *visit,
                        void *context);

size_t fields_list_length(const struct field *list, const void *record);
void *fields_list_item(const struct field *list, const void *record, size_t index);

/* Orders two items of a list by their identity; 0 for the same line, function, loader or GPU. */
int fields_item_order(const struct field *list, const void *a, const void *b);

/* The index of the first item that is like `item` and not yet taken, which it then is; or the
 * list's length. Two items of one report may look alike, so the nth of a kind goes with the nth. */
size_t fields_take_match(const struct field *list, const void *record, const void *item,
                         bool *is_taken);

#endif
