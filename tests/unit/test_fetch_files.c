/* Files read and decoded ahead, with stand-ins for Pillow's decoder and for Python. */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/numbers.h"
#include "common/thread.h"
#include "fetch/file.h"
#include "fetch/memory.h"
#include "unit.h"

/* 3 x 2 pixels of three channels. */
#define FRAME "\xff\xc0\0\x08\x08\0\2\0\3\3"
#define SCAN "\xff\xda\0\2twenty bytes of data\xff\xd9"
#define JPEG "\xff\xd8\xff\xfe\0\4hi" FRAME SCAN
#define PNG                                                                                        \
    "\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\3\0\0\0\2\x08\3\0\0\0csum"                                \
    "\0\0\0\1PLTEpcsum\0\0\0\5IDAT12345csum\0\0\0\0IDATcsum\0\0\0\2IDAT67csum"                     \
    "\0\0\0\0IEND\xae\x42\x60\x82"
#define BYTES(text) (const uint8_t *)(text), sizeof(text) - 1
#define BLOCK 16

static const char *path_of(const char *name)
{
    static char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", unit_folder(), name);
    return path;
}

static int write_file(const uint8_t *bytes, size_t size)
{
    int descriptor = open(path_of("image"), O_RDWR | O_CREAT | O_TRUNC, 0600);
    ck_assert(write(descriptor, bytes, size) == (ssize_t)size);
    return descriptor;
}

static void finish(struct file *file)
{
    while (!file_wait(file, 1000000))
        ;
}

static struct file *read_ahead(const char *name, size_t budget)
{
    struct file *file = file_new();
    file_read(file, path_of(name), true, budget);
    finish(file);
    return file;
}

static struct file *read_jpeg(void)
{
    close(write_file(BYTES(JPEG)));
    return read_ahead("image", 64 * MIB);
}

START_TEST(headers_give_the_size_and_only_regular_ones_count)
{
    struct header jpeg = formats_read_header(BYTES(JPEG)), png = formats_read_header(BYTES(PNG));
    ck_assert_mem_eq(&jpeg, (&(struct header){FORMAT_JPEG, 3, 2, 3, 0, 0}), sizeof jpeg);
    ck_assert_mem_eq(&png, (&(struct header){FORMAT_PNG, 3, 2, 1, 1, 0}), sizeof png);
    ck_assert(!formats_read_header(BYTES("\xff\xd8" FRAME FRAME SCAN)).format);
    ck_assert(!formats_read_header(BYTES("\xff\xd8" FRAME "\xff\xd9\0\2" SCAN)).format);
    ck_assert(!formats_read_header(BYTES("\xff\xd8\xff\xfe\0\4hi" SCAN)).format);
}

START_TEST(a_png_is_cut_as_pillow_reads_it)
{
    char seen[32] = "";
    for (struct piece piece = {0}; formats_next_piece(BYTES(PNG), FORMAT_PNG, 3, &piece);)
        sprintf(seen + strlen(seen), "%.*s|", (int)(piece.end - piece.start), &PNG[piece.start]);
    ck_assert_msg(strcmp(seen, "123|45|67|") == 0, "%s", seen);
}

START_TEST(no_damage_leads_outside_the_file)
{
    unsigned seed = 1;
    for (int round = 0; round < 20000; round++) {
        size_t size = 1 + rand_r(&seed) % (round % 2 ? sizeof JPEG : sizeof PNG);
        uint8_t *bytes = memcpy(malloc(size), round % 2 ? JPEG : PNG, size);
        for (int flips = rand_r(&seed) % 3; flips > 0; flips--)
            bytes[rand_r(&seed) % size] = (uint8_t)rand_r(&seed);
        enum format format = formats_read_header(bytes, size).format;
        for (struct piece piece = {0}; formats_next_piece(bytes, size, format, 7, &piece);)
            if (piece.start >= piece.end || piece.end > size)
                ck_assert_msg(false, "round %d", round);
        free(bytes);
    }
}

START_TEST(only_regular_files_within_the_budget_are_read)
{
    close(write_file(BYTES(JPEG)));
    ck_assert(mkfifo(path_of("pipe"), 0600) == 0);
    const char *names[] = {"pipe", "missing", ".", "image"};
    for (int i = 0; i < COUNT_OF(names); i++) {
        struct file *file = read_ahead(names[i], i < 3 ? MIB : KIB);
        ck_assert_msg(file->size == 0, "%s", names[i]);
        file_free(file);
    }
    struct file *file = read_ahead("image", 100 * KIB); /* enough for the bytes alone */
    ck_assert(file->size == sizeof JPEG - 1 && file->header.format == FORMAT_OTHER);
    file_free(file);
}

START_TEST(a_progressive_jpeg_needs_room_for_libjpegs_own_memory)
{
    uint8_t jpeg[] = "\xff\xd8\xff\xc0\0\x08\x08\4\0\4\0\3" SCAN; /* 4 MiB of pixels */
    jpeg[3] += 2 * _i;
    close(write_file(jpeg, sizeof jpeg));
    struct file *file = read_ahead("image", 8 * MIB);
    ck_assert(file->header.format == (_i ? FORMAT_OTHER : FORMAT_JPEG));
    file_free(file);
}

static void *fill_page_cache(void *file)
{
    file_read(file, path_of("image"), false, MIB);
    finish(file);
    return NULL;
}

START_TEST(a_thread_with_a_small_stack_may_read)
{
    close(write_file(BYTES(JPEG)));
    tasks_set_limits(0, 0);
    struct file *file = file_new();
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 128 * KIB);
    pthread_attr_setguardsize(&attributes, MIB);
    ck_assert(pthread_create(&thread, &attributes, fill_page_cache, file) == 0);
    pthread_join(thread, NULL);
    pthread_attr_destroy(&attributes);
    ck_assert(file->size == sizeof JPEG - 1);
    file_free(file);
}

START_TEST(a_file_equals_only_the_same_bytes)
{
    struct file *file = read_jpeg();
    const char *texts[] = {JPEG, JPEG, JPEG, "\xff\xd8\xff\xfe\0\4ho" FRAME SCAN};
    const size_t sizes[] = {sizeof JPEG - 1, sizeof JPEG, sizeof JPEG - 2, sizeof JPEG - 1};
    for (int i = 0; i < COUNT_OF(texts); i++) {
        int descriptor = write_file((const uint8_t *)texts[i], sizes[i]);
        ck_assert_msg(file_equals(file, descriptor) == (i == 0), "text %d", i);
        close(descriptor);
    }
    file_free(file);
}

static atomic_int decoding, most_decoding;
static atomic_bool is_held;

/* Leaves two bytes of each call for the next, and ends with the third. */
static int decode(void *image, void *state, const uint8_t *bytes, ssize_t size)
{
    int others = decoding++, *numbers = state;
    if (others >= most_decoding)
        most_decoding = others + 1;
    do
        thread_nap();
    while (is_held);
    decoding--;
    if (++numbers[0] < 3)
        return (int)size - 2;
    memset(image, bytes[0], 24);
    numbers[4] = 2; /* rows */
    return -1;
}

START_TEST(a_decode_is_replayed_for_the_same_bytes)
{
    tasks_set_limits(_i, 8);
    struct file *file = read_jpeg();
    struct pillow_decoder decoder = {.decode = decode};
    file_decode(file, &decoder, file->pixels.start, BLOCK);
    const uint8_t *jpeg = (const uint8_t *)JPEG;
    ck_assert(file_starts_with(file, jpeg, BLOCK) && !file_starts_with(file, jpeg + 1, BLOCK));
    finish(file);
    ck_assert(file_replay(file, 0, jpeg, BLOCK) == BLOCK - 2);
    ck_assert(file_replay(file, 1, jpeg + BLOCK - 2, BLOCK + 2) == BLOCK);
    ck_assert(file_replay(file, 1, jpeg + BLOCK, BLOCK + 2) == FILE_OTHER_BYTES);
    ck_assert(file_replay(file, 2, jpeg + 30, sizeof JPEG - 31) == -1);
    ck_assert(file_replay(file, 3, jpeg, 0) == FILE_OTHER_BYTES);
    uint8_t rows[3][12] = {0};
    file_copy_pixels(file, (uint8_t *[]){rows[2], rows[0]});
    ck_assert(rows[0][11] == jpeg[30] && rows[1][0] == 0 && rows[2][0] == jpeg[30]);
    file_free(file);
}

static int use_nothing(void *calls, void *state, const uint8_t *bytes, ssize_t size)
{
    (void)state, (void)bytes, (void)size;
    ++*(int *)calls;
    return 0;
}

START_TEST(a_decoder_that_gets_no_further_is_left_to_pillow)
{
    tasks_set_limits(1, 8);
    struct file *file = read_jpeg();
    int calls = 0;
    file_decode(file, &(struct pillow_decoder){.decode = use_nothing}, &calls, 4);
    finish(file);
    ck_assert(calls == 2);
    ck_assert(file_replay(file, 0, (const uint8_t *)JPEG, 4) == FILE_OTHER_BYTES);
    file_free(file);
}

START_TEST(decodes_keep_to_their_cpus_and_stop_for_a_fork)
{
    enum {
        COUNT = 24
    };
    struct file *files[COUNT];
    struct pillow_decoder decoders[COUNT];
    for (int i = 0; i < COUNT; i++)
        files[i] = read_jpeg();
    tasks_set_limits(3, 8);
    is_held = true;
    most_decoding = 0;
    for (int i = 0; i < COUNT; i++) {
        decoders[i] = (struct pillow_decoder){.decode = decode};
        file_decode(files[i], &decoders[i], files[i]->pixels.start, BLOCK);
    }
    while (decoding < 3)
        thread_nap();
    ck_assert(!file_withdraw(files[0]) && file_withdraw(files[COUNT - 1]));
    is_held = false;
    tasks_pause();
    ck_assert(decoding == 0);
    pid_t child = fork();
    if (child == 0) {
        file_free(files[0]);
        _exit(read_ahead("image", MIB)->size != sizeof JPEG - 1);
    }
    tasks_resume();
    int status;
    ck_assert(waitpid(child, &status, 0) == child && status == 0);
    for (int i = 0; i < COUNT; i++) {
        while (files[i]->task.state != TASK_IDLE)
            thread_nap();
        ck_assert(files[i]->has_succeeded == (i < COUNT - 1));
        file_free(files[i]);
    }
    ck_assert(most_decoding <= 3);
}

START_TEST(files_may_be_freed_at_any_moment)
{
    close(write_file(BYTES(JPEG)));
    tasks_set_limits(2, 8);
    for (int round = 0; round < 300; round++) {
        struct file *reading = file_new(), *file = read_ahead("image", 64 * MIB);
        struct pillow_decoder decoder = {.decode = decode};
        file_read(reading, path_of("image"), round % 2, 64 * MIB);
        file_decode(file, &decoder, file->pixels.start, BLOCK);
        for (int naps = round % 4; naps > 0; naps--)
            thread_nap();
        file_free(reading);
        file_free(file);
        ck_assert(decoding == 0);
    }
}

static int take_gil(void)
{
    return 0;
}

static void give_gil(int state)
{
    (void)state;
}

static void *call(void *message)
{
    char copy[sizeof JPEG];
    fputs(message, stderr);
    ssize_t size = pread(STDIN_FILENO, copy, sizeof copy, 0);
    return size == sizeof JPEG - 1 && memcmp(copy, JPEG, sizeof JPEG - 1) == 0 ? message : NULL;
}

static void drop(void *object)
{
    (void)object;
}

static void clear(void)
{
}

static void *try_own_descriptors(void *can)
{
    *(bool *)can = thread_leave_descriptors();
    return NULL;
}

START_TEST(a_call_that_writes_to_stderr_fails)
{
    pthread_t thread;
    bool has_own_stderr; /* without one, no call is made */
    pthread_create(&thread, NULL, try_own_descriptors, &has_own_stderr);
    pthread_join(thread, NULL);
    tasks_set_limits(1, 8);
    char *messages[] = {"", "libpng warning: this must not be seen\n", ""};
    for (int i = 0; i < COUNT_OF(messages); i++) {
        struct file *file = read_jpeg();
        file_call(file, messages[i], &(struct python_calls){take_gil, give_gil, call, drop, clear});
        while (file->task.state != TASK_IDLE)
            thread_nap();
        ck_assert(file->has_succeeded == (has_own_stderr && i != 1));
        file_free(file);
    }
}

START_TEST(an_exchanged_block_is_as_large_and_cleared)
{
    static const char zeros[2000];
    void *block = memset(aligned_alloc(32, 2048), 0, 2048), *none = NULL;
    memory_misalign(&block, sizeof zeros);
    memory_misalign(&none, 0);
    ck_assert(memcmp(block, zeros, sizeof zeros) == 0 && !none);
    free(block);
}

int main(void)
{
    TCase *tests = tcase_create("fetch_files");
    tcase_add_test(tests, headers_give_the_size_and_only_regular_ones_count);
    tcase_add_test(tests, a_png_is_cut_as_pillow_reads_it);
    tcase_add_test(tests, no_damage_leads_outside_the_file);
    tcase_add_test(tests, only_regular_files_within_the_budget_are_read);
    tcase_add_loop_test(tests, a_progressive_jpeg_needs_room_for_libjpegs_own_memory, 0, 2);
    tcase_add_test(tests, a_thread_with_a_small_stack_may_read);
    tcase_add_test(tests, a_file_equals_only_the_same_bytes);
    tcase_add_loop_test(tests, a_decode_is_replayed_for_the_same_bytes, 0, 2);
    tcase_add_test(tests, a_decoder_that_gets_no_further_is_left_to_pillow);
    tcase_add_test(tests, decodes_keep_to_their_cpus_and_stop_for_a_fork);
    tcase_add_test(tests, files_may_be_freed_at_any_moment);
    tcase_add_test(tests, a_call_that_writes_to_stderr_fails);
    tcase_add_test(tests, an_exchanged_block_is_as_large_and_cleared);
    return unit_run("fetch_files", tests);
}
