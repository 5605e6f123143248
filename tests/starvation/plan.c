#include "plan.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PLAN_DEFAULT(name, initial) .name = (initial),
#define PLAN_ROW(name, initial) {#name "=", &plan.name},

struct plan plan_read(char **arguments)
{
    struct plan plan = {PLAN_FIELDS(PLAN_DEFAULT)};
    const struct row {
        const char *prefix;
        uint64_t *value;
    } rows[] = {PLAN_FIELDS(PLAN_ROW){NULL, NULL}};

    for (; *arguments; arguments++) {
        const struct row *row = rows;
        while (row->prefix && strncmp(*arguments, row->prefix, strlen(row->prefix)) != 0)
            row++;
        if (!row->prefix) {
            (void)fprintf(stderr, "loop: unknown argument %s\n", *arguments);
            exit(2);
        }
        *row->value = strtoull(*arguments + strlen(row->prefix), NULL, 10);
    }
    return plan;
}
