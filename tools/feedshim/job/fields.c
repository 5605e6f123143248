#include "job/fields.h"

#include <string.h>

uint64_t fields_power_of_ten(int digits)
{
    uint64_t power = 1;
    while (digits-- > 0)
        power *= 10;
    return power;
}

const struct field *fields_find(const struct field *fields, const char *key)
{
    for (const struct field *field = fields; field->key; field++)
        if (strcmp(field->key, key) == 0)
            return field;
    return NULL;
}

size_t fields_list_length(const struct field *list, const void *record)
{
    return *(const size_t *)((const char *)record + list->length_offset);
}

void *fields_list_item(const struct field *list, const void *record, size_t index)
{
    return (char *)record + list->offset + index * list->item_size;
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the tables are nested
void fields_each_number(const struct field *fields, void *record, fields_visitor *visit,
                        void *context)
{
    for (const struct field *field = fields; field->key; field++) {
        void *value = (char *)record + field->offset;
        if ((field->kind == FIELD_COUNT || field->kind == FIELD_NS) && !field->derive)
            visit(field, value, context);
        if (field->kind == FIELD_RECORD)
            fields_each_number(field->fields, value, visit, context);
        for (size_t i = 0; field->kind == FIELD_BINS && i < REPORT_BINS; i++)
            visit(field, (uint64_t *)value + i, context);
        for (size_t i = 0; field->kind == FIELD_LIST && i < fields_list_length(field, record); i++)
            fields_each_number(field->fields, fields_list_item(field, record, i), visit, context);
    }
}

int fields_item_order(const struct field *list, const void *a, const void *b)
{
    int order = 0;
    for (const struct field *field = list->identity; field->key && order == 0; field++) {
        const char *left = (const char *)a + field->offset;
        const char *right = (const char *)b + field->offset;
        if (field->kind == FIELD_CAUSE)
            order = memcmp(left, right, sizeof(report_CAUSE));
        else if (field->kind == FIELD_LEVEL)
            order = memcmp(left, right, sizeof(report_LEVEL));
        else
            order = strcmp(left, right);
    }
    return order;
}

size_t fields_take_match(const struct field *list, const void *record, const void *item,
                         bool *is_taken)
{
    size_t length = fields_list_length(list, record);
    size_t index = 0;
    while (index < length && (is_taken[index] ||
                              fields_item_order(list, fields_list_item(list, record, index), item)))
        index++;
    if (index < length)
        is_taken[index] = true;
    return index;
}
