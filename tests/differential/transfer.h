/* One copy between two of an actor's buffers. */
#ifndef FEEDSHIM_TESTS_DIFFERENTIAL_TRANSFER_H
#define FEEDSHIM_TESTS_DIFFERENTIAL_TRANSFER_H

#include "actor.h"

enum transfer_form {
    FORM_DIRECTED,
    FORM_INFERRED,
    FORM_2D,
    FORM_3D,
};

/* The copied box lies at x, y, z in a larger one that takes up the buffer from start to end. */
struct transfer_side {
    struct buffer *buffer;
    size_t start, end;
    size_t x, y, z, pitch, rows;
};

struct transfer {
    struct transfer_side to, from;
    size_t width, height, depth;
    enum transfer_form form;
    bool async; /* else the lane is a default stream */
    struct lane *lane;
};

/* A random shape and place, of at most `limit` bytes. The caller then sets `lane` and `async`. */
struct transfer transfer_plan(struct actor *actor, struct buffer *to, struct buffer *from,
                              enum transfer_form form, size_t limit);
/* Only the driver call. */
CUresult transfer_call(struct actor *actor, const struct transfer *transfer);
/* Only the change to the expected bytes. */
void transfer_expect(const struct transfer *transfer);
/* Both, with the ordering before and the checks after. */
void transfer_run(struct actor *actor, const struct transfer *transfer);

#endif
