/* Objects that the program names by pointer. Their memory is never freed, so a stale handle is
 * recognised, and the one destroyed last is handed out next, as on a real driver. */
#ifndef FEEDSHIM_TESTS_FAKECUDA_HANDLE_H
#define FEEDSHIM_TESTS_FAKECUDA_HANDLE_H

#include "call.h"

/* The first member of each such object. */
struct handle {
    struct handles *kind; /* NULL once destroyed */
    struct handle *next, *next_free;
};

struct handles {
    size_t object_size;
    const char *stale_message;
    size_t live;
    struct handle *all, *free;
};

/* A zeroed object. */
void *handle_create(struct handles *kind);
void handle_destroy(void *object);
/* CUDA_ERROR_INVALID_HANDLE for NULL; aborts for a destroyed object. */
CUresult handle_check(const struct handles *kind, const void *object);
/* The live object after this one; the first after NULL. */
void *handle_next(const struct handles *kind, const void *object);

#define FOR_EACH_HANDLE(type, name, kind)                                                          \
    for (type name = handle_next(kind, NULL); name; (name) = handle_next(kind, name))

#endif
