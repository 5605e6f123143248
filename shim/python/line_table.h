/* Decodes the table in which a Python code object maps its instructions to lines. Any thread, no
 * lock; changes errno. */
#ifndef FEEDSHIM_PYTHON_LINE_TABLE_H
#define FEEDSHIM_PYTHON_LINE_TABLE_H

#include <stddef.h>
#include <stdint.h>

/* How many lines after the code's first the instruction at `offset` bytes is, in Python 3.`minor`.
 * The table is read with safe_read, and may hold anything. */
int64_t line_table_find(unsigned minor, uintptr_t table, size_t size, intptr_t offset);

#endif
