#include "fetch/file.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/numbers.h"

#define BUFFER_STEP (64 * KIB)
#define PIECE_BYTES (128 * KIB)

_Static_assert(offsetof(struct file, task.state) == 64 && sizeof(struct render) == 128,
               "fetch/native.py has these layouts");

struct decoder_call {
    size_t start, end;
    int answer;
};

/* Of this process. A forked child has none of its parent's. */
static atomic_size_t file_count, mapped_bytes;
static _Atomic pid_t counting_process;

static struct file *file_of(struct task *task)
{
    return (struct file *)((char *)task - offsetof(struct file, task));
}

static void buffer_free(struct buffer *buffer)
{
    if (buffer->start)
        munmap(buffer->start, buffer->capacity);
    mapped_bytes -= buffer->capacity;
    *buffer = (struct buffer){0};
}

/* Mapped, since malloc would keep what each thread has freed, and a fork would copy it. */
static bool buffer_fit(struct buffer *buffer, size_t size, size_t budget)
{
    if (size <= buffer->capacity && buffer->capacity <= 4 * size + MIB)
        return true;
    buffer_free(buffer);
    size_t capacity = (size + size / 8) / BUFFER_STEP * BUFFER_STEP + BUFFER_STEP;
    void *start = MAP_FAILED;
    if (atomic_fetch_add(&mapped_bytes, capacity) + capacity <= budget)
        start = mmap(NULL, capacity, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) {
        mapped_bytes -= capacity;
        return false;
    }
    madvise(start, capacity, MADV_DONTFORK);
    *buffer = (struct buffer){start, capacity};
    return true;
}

struct file *file_new(void)
{
    pid_t process = getpid();
    if (atomic_exchange(&counting_process, process) != process)
        file_count = mapped_bytes = 0;
    struct file *file = calloc(1, sizeof *file);
    if (file) {
        file->process = process;
        file_count++;
    }
    return file;
}

static void release(struct task *task)
{
    struct file *file = file_of(task);
    buffer_free(&file->bytes);
    buffer_free(&file->pixels);
    free(file->calls);
    free(file);
}

void file_free(struct file *file)
{
    if (file->process != getpid())
        return;
    task_drop(&file->task, release);
    if (atomic_fetch_sub(&file_count, 1) == 1)
        tasks_end_threads();
}

static size_t row_bytes(const struct header *header)
{
    return (size_t)header->width * (header->channels == 1 ? 1 : 4);
}

/* While libjpeg decodes a progressive file, it holds two bytes for each value. Pages of the buffer
 * that are never touched stand for those in the budget. */
static size_t decoding_bytes(const struct header *header)
{
    size_t held = header->is_progressive ? 2 * (size_t)header->channels * header->width : 0;
    return (row_bytes(header) + held) * header->height;
}

static bool read_all(struct file *file, int descriptor, size_t size)
{
    if (!buffer_fit(&file->bytes, size, file->budget))
        return false;
    for (size_t done = 0; done < size;) {
        ssize_t count = read(descriptor, file->bytes.start + done, size - done);
        if (count <= 0)
            return false;
        done += (size_t)count;
    }
    return true;
}

/* The piece is not on the stack, since a thread of the program's may run this. */
static void fill_page_cache(int descriptor, size_t size)
{
    void *piece = malloc(PIECE_BYTES);
    ssize_t count;
    for (size_t done = 0; piece && done < size; done += (size_t)count)
        if ((count = read(descriptor, piece, PIECE_BYTES)) <= 0)
            break;
    free(piece);
}

static void run_read(struct task *task)
{
    struct file *file = file_of(task);
    /* Just opening a pipe or a device has effects. */
    struct stat status;
    if (stat(file->path, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0)
        return;
    int descriptor = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (descriptor < 0)
        return;
    size_t size = (size_t)status.st_size;
    if (!file->is_kept)
        fill_page_cache(descriptor, min_u64(size, file->budget));
    if (!file->is_kept || read_all(file, descriptor, size))
        file->size = size;
    close(descriptor);
    if (file->size && file->is_kept)
        file->header = formats_read_header(file->bytes.start, size);
    if (file->header.format &&
        !buffer_fit(&file->pixels, decoding_bytes(&file->header), file->budget))
        file->header.format = FORMAT_OTHER;
}

void file_read(struct file *file, const char *path, bool is_kept, size_t budget)
{
    file->size = file->call_count = 0;
    file->header = (struct header){0};
    file->has_succeeded = false;
    file->is_kept = is_kept;
    file->budget = budget;
    if (memccpy(file->path, path, 0, sizeof file->path))
        task_submit(&file->task, TASK_READ, run_read, false);
}

static bool note_call(struct file *file, struct decoder_call call)
{
    if (file->call_count == file->call_capacity) {
        size_t capacity = 2 * file->call_capacity + 16;
        struct decoder_call *calls = realloc(file->calls, capacity * sizeof *calls);
        if (!calls)
            return false;
        file->calls = calls;
        file->call_capacity = capacity;
    }
    file->calls[file->call_count++] = call;
    return true;
}

static void run_decode(struct task *task)
{
    struct file *file = file_of(task);
    struct pillow_decoder *decoder = file->decoder;
    struct piece piece = {0};
    size_t unused = 0; /* of the last call's bytes; they lie just before the next piece */
    while (formats_next_piece(file->bytes.start, file->size, (enum format)file->header.format,
                              file->block, &piece)) {
        size_t start = piece.start - unused, size = piece.end - start;
        int answer = decoder->decode(file->argument, &decoder->state, file->bytes.start + start,
                                     (ssize_t)size);
        if (!note_call(file, (struct decoder_call){start, piece.end, answer}))
            return;
        if (answer < 0 || decoder->state.error) {
            /* A PNG may end early with no error, and leave the last rows as they were. */
            file->has_succeeded = !decoder->state.error && decoder->state.y == file->header.height;
            return;
        }
        unused = size - (size_t)answer;
        if (unused > file->block) /* as in a run of fill bytes, which would take quadratic time */
            return;
    }
}

void file_decode(struct file *file, struct pillow_decoder *decoder, void *image, size_t block)
{
    file->decoder = decoder;
    file->argument = image;
    file->block = block;
    task_submit(&file->task, TASK_COMPUTE, run_decode, false);
}

static void run_call(struct task *task)
{
    struct file *file = file_of(task);
    const struct python_calls *python = &file->python;
    if (pwrite(STDIN_FILENO, file->bytes.start, file->size, 0) != (ssize_t)file->size ||
        ftruncate(STDIN_FILENO, (off_t)file->size) != 0 || lseek(STDERR_FILENO, 0, SEEK_SET) != 0)
        return;
    int state = python->PyGILState_Ensure();
    void *result = python->PyObject_CallNoArgs(file->argument);
    python->Py_DecRef(result);
    python->PyErr_Clear();
    python->PyGILState_Release(state);
    file->has_succeeded = result && lseek(STDERR_FILENO, 0, SEEK_CUR) == 0;
}

void file_call(struct file *file, void *callable, const struct python_calls *python)
{
    file->argument = callable;
    file->python = *python;
    task_submit(&file->task, TASK_PYTHON, run_call, false);
}

static void run_render(struct task *task)
{
    struct file *file = file_of(task);
    file->has_succeeded = render(&file->render);
}

void file_render(struct file *file, const struct render *job)
{
    file->has_succeeded = false;
    file->render = *job;
    task_submit(&file->task, TASK_COMPUTE, run_render, true);
}

bool file_wait(struct file *file, uint64_t most_ns)
{
    return file->task.state == TASK_IDLE || file->process != getpid() ||
           task_wait(&file->task, most_ns);
}

bool file_withdraw(struct file *file)
{
    return task_withdraw(&file->task);
}

static bool holds(const struct file *file, size_t start, size_t end, const void *bytes, size_t size)
{
    return end - start == size && memcmp(file->bytes.start + start, bytes, size) == 0;
}

bool file_starts_with(const struct file *file, const uint8_t *bytes, size_t size)
{
    struct piece piece = {0};
    return formats_next_piece(file->bytes.start, file->size, (enum format)file->header.format,
                              file->block, &piece) &&
           holds(file, piece.start, piece.end, bytes, size);
}

int file_replay(const struct file *file, size_t index, const uint8_t *bytes, size_t size)
{
    if (!file->has_succeeded || index >= file->call_count)
        return FILE_OTHER_BYTES;
    const struct decoder_call *call = &file->calls[index];
    return holds(file, call->start, call->end, bytes, size) ? call->answer : FILE_OTHER_BYTES;
}

void file_copy_pixels(const struct file *file, uint8_t *const *rows)
{
    size_t size = row_bytes(&file->header);
    /* Pillow's rows mostly follow each other, and one long copy is faster than many short ones. */
    for (int y = 0, end = 1; y < file->header.height; y = end++) {
        while (end < file->header.height && rows[end] == rows[end - 1] + size)
            end++;
        memcpy(rows[y], file->pixels.start + y * size, (size_t)(end - y) * size);
    }
}

bool file_equals(const struct file *file, int descriptor)
{
    size_t size = min_u64(file->size + 1, PIECE_BYTES), done = 0;
    uint8_t *bytes = malloc(size);
    ssize_t count = -1;
    while (bytes && (count = pread(descriptor, bytes, size, (off_t)done)) > 0 &&
           (size_t)count <= file->size - done &&
           memcmp(file->bytes.start + done, bytes, (size_t)count) == 0)
        done += (size_t)count;
    free(bytes);
    return count == 0 && done == file->size;
}
