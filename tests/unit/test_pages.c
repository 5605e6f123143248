#include <dlfcn.h>
#include <errno.h>
#include <stdarg.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "copy/workers/pages.h"
#include "unit.h"

#define PAGES 128
#define WIDTH 24
#define PITCH 64

static size_t page;
static char *memory;
static int probes;
static bool is_sandboxed;

/* Takes the C library's place, to count the probes, or to refuse them as a sandbox would. */
long syscall(long number, ...) // NOLINT(readability-inconsistent-declaration-parameter-name)
{
    long arguments[6];
    va_list list;
    va_start(list, number);
    for (int i = 0; i < COUNT_OF(arguments); i++)
        arguments[i] = number == SYS_gettid ? 0 : va_arg(list, long);
    va_end(list);
    bool is_probe = number == SYS_process_vm_readv || number == SYS_process_vm_writev;
    probes += is_probe;
    if (is_probe && is_sandboxed) {
        errno = EPERM;
        return -1;
    }
    long (*real)(long, ...) = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
    return real(number, arguments[0], arguments[1], arguments[2], arguments[3], arguments[4],
                arguments[5]);
}

static void set_up(void)
{
    page = (size_t)getpagesize();
    memory = mmap(NULL, PAGES * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ck_assert_ptr_ne(memory, MAP_FAILED);
}

static struct layout rows_of(size_t lead, size_t width, size_t pitch, size_t rows)
{
    return (struct layout){(uintptr_t)memory + lead, width, pitch, rows, rows * pitch};
}

START_TEST(narrow_rows_cost_no_more_calls_than_their_pages)
{
    struct layout narrow = rows_of(0, WIDTH, PITCH, PAGES * page / PITCH);
    ck_assert(pages_check_read(&narrow, 0, narrow.rows * WIDTH));
    ck_assert_int_le(probes, 3);
}

/* Some rows cross into the next page. */
START_TEST(every_page_of_a_row_is_checked)
{
    is_sandboxed = _i && pages_populate(memory, 1, ACCESS_READ); /* not before Linux 5.14 */
    struct layout narrow = rows_of(PITCH - 1, WIDTH, PITCH, (PAGES - 1) * page / PITCH);
    for (size_t i = 0; i < PAGES; i++) {
        mprotect(memory + i * page, page, PROT_NONE);
        ck_assert(!pages_check_read(&narrow, 0, narrow.rows * WIDTH));
        mprotect(memory + i * page, page, PROT_READ);
    }
    ck_assert(pages_check_read(&narrow, 0, narrow.rows * WIDTH));
}

START_TEST(only_the_bytes_of_the_copy_are_written)
{
    is_sandboxed = _i && pages_populate(memory, 1, ACCESS_READ);
    char bytes[3 * WIDTH];
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (char)(i + 1);
    struct layout apart = rows_of(page - 2, WIDTH, 3 * page, 4);
    mprotect(memory + 2 * page, page, PROT_NONE);
    ck_assert(pages_check_write(&apart, 1, sizeof bytes, bytes));

    mprotect(memory, PAGES * page, PROT_READ | PROT_WRITE);
    for (size_t i = 0; i < sizeof bytes; i++) {
        char *written = as_pointer(layout_address(&apart, 1 + i));
        ck_assert(*written == 0 || *written == bytes[i]);
        *written = 0;
    }
    ck_assert(memory[0] == 0 && memcmp(memory, memory + 1, PAGES * page - 1) == 0);
    mprotect(memory + 7 * page, page, PROT_READ);
    ck_assert(!pages_check_write(&apart, 1, sizeof bytes, bytes));
}

int main(void)
{
    TCase *tests = tcase_create("pages");
    tcase_add_checked_fixture(tests, set_up, NULL);
    tcase_add_test(tests, narrow_rows_cost_no_more_calls_than_their_pages);
    tcase_add_loop_test(tests, every_page_of_a_row_is_checked, 0, 2);
    tcase_add_loop_test(tests, only_the_bytes_of_the_copy_are_written, 0, 2);
    return unit_run("pages", tests);
}
