/* A file that is read, and perhaps decoded, before the dataset asks for it. One serves for many
 * paths in turn, so that its memory is reused.
 *
 * One thread owns a file. It may read the members, and call anything but file_wait, file_withdraw
 * and file_free, only while the file's task is idle. In a forked child, the parent's files are good
 * only for file_wait and file_free. No lock of its own. */
#ifndef FEEDSHIM_FETCH_FILE_H
#define FEEDSHIM_FETCH_FILE_H

#include <limits.h>
#include <sys/types.h>

#include "fetch/formats.h"
#include "fetch/render.h"
#include "fetch/tasks.h"

struct buffer {
    uint8_t *start;
    size_t capacity;
};

/* The start of Pillow's ImagingDecoderObject. fetch/decoders.py checks the layout. */
struct pillow_decoder {
    void *object_head[2];
    int (*decode)(void *image, void *state, const uint8_t *bytes, ssize_t size);
    void *cleanup;
    struct {
        int count, state, error, x, y, y_step, width, height;
    } state;
};

/* CPython's functions of these names. */
struct python_calls {
    int (*PyGILState_Ensure)(void);
    void (*PyGILState_Release)(int state);
    void *(*PyObject_CallNoArgs)(void *callable);
    void (*Py_DecRef)(void *object);
    void (*PyErr_Clear)(void);
};

struct file {
    /* Python reads the members up to the task's state: see fetch/native.py. */
    struct buffer bytes, pixels;
    size_t size; /* 0 if it could not be read */
    struct header header;
    int32_t has_succeeded; /* the latest decode, call or render */

    struct task task;
    pid_t process;
    char path[PATH_MAX];
    bool is_kept;
    size_t budget;
    size_t block;
    struct pillow_decoder *decoder;
    void *argument; /* the decoder's image, or Python's callable */
    struct python_calls python;
    struct render render;
    struct decoder_call *calls; /* what the decoder was given, and answered */
    size_t call_count, call_capacity;
};

struct file *file_new(void);
void file_free(struct file *file); /* not with the GIL */

/* Each of these four starts a task. */
/* Reads a regular file. Unless it is kept, that only fills the page cache, with up to `budget`
 * bytes. A kept image also gets `pixels`, if all files of the process stay within `budget`. */
void file_read(struct file *file, const char *path, bool is_kept, size_t budget);
/* Feeds `decoder` as Pillow would, `block` bytes at a time. Its `image` lies in `pixels`. */
void file_decode(struct file *file, struct pillow_decoder *decoder, void *image, size_t block);
/* The callable finds the file's bytes in descriptor 0. It succeeds if it raises nothing, and writes
 * nothing to stderr. */
void file_call(struct file *file, void *callable, const struct python_calls *python);
void file_render(struct file *file, const struct render *job);

bool file_wait(struct file *file, uint64_t most_ns); /* as task_wait */
bool file_withdraw(struct file *file);

/* Whether a decoder's first call would be given these bytes. From file_decode on. */
bool file_starts_with(const struct file *file, const uint8_t *bytes, size_t size);
/* What the decoder answered to its call number `index`: the bytes that it used, or -1 when it had
 * finished. FILE_OTHER_BYTES unless it was given the same. */
#define FILE_OTHER_BYTES (-2)
int file_replay(const struct file *file, size_t index, const uint8_t *bytes, size_t size);
void file_copy_pixels(const struct file *file, uint8_t *const *rows);
/* Whether an open file holds just the bytes that were read ahead. Its position stays. */
bool file_equals(const struct file *file, int descriptor);

#endif
