#include "job/read.h"

#include <errno.h>
#include <iconv.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/cli.h"
#include "common/numbers.h"
#include "job/decode.h"

/* One process writes at most REPORT_JSON_SIZE. A merged report grows by about 160 bytes a process,
 * or 250 once indented, so this holds a job of 131,072. */
#define LARGEST_FILE (32 * MIB)
/* Jansson takes up to 80 times a text's size, and such a job's report about 150 MiB. */
#define PARSER_MEMORY (256 * MIB)
#define MALLOC_OVERHEAD 16

struct content {
    char *bytes;
    size_t length;
};

/* These return the cause of a failure, or NULL. */
static const char *read_stream(FILE *file, struct content *content)
{
    static const char too_large[] = "larger than 32 MiB, so not a feedshim report";
    struct stat status;
    if (fstat(fileno(file), &status) == 0 && (size_t)status.st_size > LARGEST_FILE)
        return too_large;
    /* A pipe has no size to ask for. */
    for (size_t capacity = 1 << 16; !feof(file);
         capacity = capacity * 2 < LARGEST_FILE ? capacity * 2 : LARGEST_FILE + 1) {
        char *grown = realloc(content->bytes, capacity);
        if (!grown)
            return strerror(ENOMEM);
        content->bytes = grown;
        content->length += fread(grown + content->length, 1, capacity - content->length, file);
        if (ferror(file))
            return strerror(errno);
        if (content->length > LARGEST_FILE)
            return too_large;
    }
    return NULL;
}

static bool starts_with(const struct content *content, const char *mark)
{
    return content->length >= strlen(mark) && memcmp(content->bytes, mark, strlen(mark)) == 0;
}

/* PowerShell writes redirected output as UTF-16. */
static const char *convert_from_utf16(struct content *content)
{
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if (converter == (iconv_t)-1)
        return "UTF-16 text, which this system cannot convert; save it as UTF-8";
    size_t capacity = 2 * content->length;
    char *converted = malloc(capacity);
    char *from = content->bytes;
    char *to = converted;
    bool done =
        converted && iconv(converter, &from, &content->length, &to, &capacity) != (size_t)-1;
    iconv_close(converter);
    free(content->bytes);
    *content = (struct content){converted, (size_t)(to - converted)};
    return done ? NULL : "truncated or damaged UTF-16 text";
}

static const char *read_text(const char *path, struct content *content)
{
    FILE *file = fopen(path, "rbe");
    if (!file)
        return strerror(errno);
    const char *problem = read_stream(file, content);
    fclose(file);
    if (problem)
        return problem;
    if (content->length == 0)
        return "the file is empty";
    bool is_utf16 = starts_with(content, "\xff\xfe") || starts_with(content, "\xfe\xff");
    return is_utf16 ? convert_from_utf16(content) : NULL;
}

static size_t parser_bytes; /* allocated for the file at hand, whether freed since or not */
static bool parser_ran_out;

static void *parser_allocate(size_t size)
{
    parser_bytes += size + MALLOC_OVERHEAD;
    void *memory = parser_bytes <= PARSER_MEMORY ? malloc(size) : NULL;
    parser_ran_out |= !memory;
    return memory;
}

static json_t *parse(const char *path, const struct content *content)
{
    parser_bytes = 0;
    parser_ran_out = false;
    json_set_alloc_funcs(parser_allocate, free);
    size_t skipped = starts_with(content, "\xef\xbb\xbf") ? 3 : 0;
    json_error_t error;
    json_t *root =
        json_loadb(content->bytes + skipped, content->length - skipped,
                   JSON_DECODE_INT_AS_REAL | JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &error);
    if (root)
        return root;
    /* A cut inside a word or a number is a syntax error at the very end. */
    bool fails_at_end = content->length > skipped &&
                        (size_t)error.position == content->length - skipped &&
                        content->bytes[content->length - 1] != '}' &&
                        json_error_code(&error) != json_error_end_of_input_expected;
    bool is_cut = skipped < content->length && content->bytes[skipped] == '{' &&
                  (json_error_code(&error) == json_error_premature_end_of_input || fails_at_end);
    if (parser_bytes > PARSER_MEMORY)
        cli_message("%s: more values than any feedshim report has", path);
    else if (parser_ran_out)
        cli_message("%s: not enough memory to read it", path);
    else if (json_error_code(&error) == json_error_stack_overflow)
        cli_message("%s: nested too deeply to be a feedshim report", path);
    else if (is_cut)
        cli_message("%s: truncated: the JSON breaks off at line %d", path, error.line);
    else
        cli_message("%s: not a feedshim report: not valid JSON at line %d: %s", path, error.line,
                    error.text);
    return NULL;
}

static bool has_our_schema(const char *path, const json_t *root)
{
    double schema = json_number_value(json_object_get(root, "schema"));
    if (schema == REPORT_SCHEMA)
        return true;
    if (schema > REPORT_SCHEMA)
        cli_message("%s: schema %g is newer than this feedshim reads (%d); upgrade feedshim", path,
                    schema, REPORT_SCHEMA);
    else if (json_is_string(json_object_get(root, "schema")))
        cli_message("%s: damaged report: \"schema\" must be a number, not a string", path);
    else if (json_object_get(root, "traceEvents"))
        cli_message("%s: not a feedshim report but a trace; open it in Perfetto", path);
    else
        cli_message("%s: not a feedshim report: it lacks \"schema\": %d", path, REPORT_SCHEMA);
    return false;
}

bool read_report(const char *path, struct report *report)
{
    struct content content = {0};
    const char *problem = read_text(path, &content);
    if (problem)
        cli_message("%s: %s", path, problem);
    json_t *root = problem ? NULL : parse(path, &content);
    free(content.bytes);
    bool is_read = root && has_our_schema(path, root) && decode_report(path, root, report);
    json_decref(root);
    return is_read;
}
