/* The parts of the driver API that the fake needs beyond those that the library declares. */
#ifndef FEEDSHIM_TESTS_FAKECUDA_API_H
#define FEEDSHIM_TESTS_FAKECUDA_API_H

#include "driver/types.h"

typedef struct CUmod_st *CUmodule;

/* Named without the driver's prefixes, so that the library's own list may grow. */
#define FAKE_ERRORS(X)                                                                             \
    X(INVALID_VALUE, 1)                                                                            \
    X(OUT_OF_MEMORY, 2)                                                                            \
    X(NOT_INITIALIZED, 3)                                                                          \
    X(NO_DEVICE, 100)                                                                              \
    X(INVALID_DEVICE, 101)                                                                         \
    X(INVALID_CONTEXT, 201)                                                                        \
    X(PEER_ACCESS_UNSUPPORTED, 217)                                                                \
    X(INVALID_HANDLE, 400)                                                                         \
    X(ILLEGAL_STATE, 401)                                                                          \
    X(NOT_FOUND, 500)                                                                              \
    X(NOT_READY, 600)                                                                              \
    X(ILLEGAL_ADDRESS, 700)                                                                        \
    X(CONTEXT_IS_DESTROYED, 709)                                                                   \
    X(HOST_MEMORY_ALREADY_REGISTERED, 712)                                                         \
    X(HOST_MEMORY_NOT_REGISTERED, 713)                                                             \
    X(NOT_PERMITTED, 800)                                                                          \
    X(NOT_SUPPORTED, 801)                                                                          \
    X(STREAM_CAPTURE_UNSUPPORTED, 900)                                                             \
    X(STREAM_CAPTURE_INVALIDATED, 901)                                                             \
    X(STREAM_CAPTURE_MERGE, 902)                                                                   \
    X(STREAM_CAPTURE_UNMATCHED, 903)                                                               \
    X(STREAM_CAPTURE_ISOLATION, 905)                                                               \
    X(STREAM_CAPTURE_IMPLICIT, 906)                                                                \
    X(CAPTURED_EVENT, 907)                                                                         \
    X(STREAM_CAPTURE_WRONG_THREAD, 908)

#define FAKE_ERROR(name, value) ERROR_##name = (value),
enum {
    FAKE_ERRORS(FAKE_ERROR)
};
#undef FAKE_ERROR

enum capture_mode {
    CAPTURE_GLOBAL,
    CAPTURE_THREAD_LOCAL,
    CAPTURE_RELAXED,
};

enum {
    KIB = 1024,
    MIB = 1024 * KIB,
    MAX_DEVICES = 8,
    MAX_PITCH = INT32_MAX,
    GRANULARITY = 2 * MIB,
    LOCATION_HOST = 2,
    LOCATION_HOST_NUMA = 3,
};

static inline int location_is_host(const CUmemLocation *location)
{
    return location->type == LOCATION_HOST || location->type == LOCATION_HOST_NUMA;
}

struct access_description {
    CUmemLocation location;
    unsigned flags;
};

#endif
