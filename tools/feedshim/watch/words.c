#include "watch/words.h"

#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"
#include "common/text.h"
#include "job/job.h"
#include "report/judge.h"
#include "report/period.h"
#include "report/schema.h"

#define SITE_BYTES 40
#define NOTABLE_SHARE 0.05 /* a GPU that idles less has no cause worth naming */

struct sentence words_whereabouts(const struct track *track)
{
    const struct report_now *now = &track->latest->now;
    struct sentence words;
    struct strbuf out = strbuf_start(words.text, sizeof words.text);
    for (int cause = 0; cause <= CAUSE_SYNC; cause++)
        if (strcmp(now->state, report_cause_keys[cause]) == 0)
            strbuf_put(&out, report_cause_texts[cause]);
    if (now->where[0])
        strbuf_print(&out, "%sat %s", out.length ? " " : "",
                     format_site(now->where, SITE_BYTES).text);
    if (now->function[0])
        strbuf_print(&out, "%sin %s", out.length ? ", " : "", now->function);
    return words;
}

static void put_stall(struct strbuf *out, const struct track *track, bool is_brief)
{
    struct sentence whereabouts = words_whereabouts(track);
    strbuf_print(out, "%s for %s", track->state == TRACK_QUIET ? "no work" : "no launch",
                 format_time(track->stalled_ns).text);
    if (!is_brief && whereabouts.text[0])
        strbuf_print(out, ": %s", whereabouts.text);
}

/* The line that accounts for much of this idle time, or an empty text. */
static const char *main_site(const struct report *recent, enum cause cause, uint64_t idle_ns)
{
    const struct report_site *site = report_top_site(recent, cause);
    return site && share_of(report_site_idle_ns(recent, site), idle_ns) >= VERDICT_TELLING_SITE
               ? site->where
               : "";
}

static void put_main_cause(struct strbuf *out, const struct report *recent, bool is_brief)
{
    struct report_period period = report_judged(recent);
    enum cause worst = 0;
    for (int cause = 1; cause < CAUSE_COUNT; cause++)
        if (period.idle_by_cause[cause] > period.idle_by_cause[worst])
            worst = cause;
    const char *what = report_cause_texts[worst];
    const char *where = main_site(recent, worst, period.idle_by_cause[worst]);
    for (const struct report_loader *loader = recent->loaders;
         loader < recent->loaders + recent->loader_count; loader++) {
        if (report_loader_judged(recent, loader).idle_ns > period_idle_ns(&period) / 2) {
            what = "DataLoader";
            where = loader->where;
        }
    }
    strbuf_put(out, what);
    if (where[0] && !is_brief)
        strbuf_print(out, " at %s", format_site(where, SITE_BYTES).text);
}

struct sentence words_cause(const struct track *track, bool is_brief)
{
    struct sentence words;
    struct strbuf out = strbuf_start(words.text, sizeof words.text);
    struct report_period period = report_judged(track->recent);
    bool has_cause = period_idle_share(&period) >= NOTABLE_SHARE;
    if (track->state < TRACK_RUNNING) {
        put_stall(&out, track, is_brief);
        return words;
    }
    if (!track_is_live(track))
        strbuf_print(&out, "%s%s", track->state == TRACK_ENDED ? "ended" : "gone",
                     has_cause ? "; " : "");
    else if (track->latest->window_ns == 0)
        strbuf_put(&out, "no kernel yet");
    else if (!has_cause)
        strbuf_put(&out, track->idle_share < NOTABLE_SHARE ? "GPU busy" : "no work just now");
    if (has_cause)
        put_main_cause(&out, track->recent, is_brief);
    return words;
}

struct sentence words_advice(const struct track *track)
{
    struct sentence words = {""};
    if (track->state < TRACK_RUNNING)
        return words;
    struct judgement judgement;
    judge_report(track->recent, &judgement);
    if (judgement.advice_count > 0)
        text_set(words.text, sizeof words.text, judgement.advice[0].text);
    return words;
}

struct formatted words_step(const struct track *track)
{
    struct report_period period = report_judged(track->recent);
    if (period.steps == 0 || track->state < TRACK_RUNNING)
        return (struct formatted){"-"};
    return format_time(period.window_ns / period.steps);
}

static int by_need(const void *left, const void *right)
{
    const struct row *a = left;
    const struct row *b = right;
    int order = ORDER_OF(a->track->state, b->track->state);
    order = order ? order : ORDER_OF(b->is_straggler, a->is_straggler);
    order = order ? order : ORDER_OF(b->track->idle_share, a->track->idle_share);
    return order ? order : job_identity_order(a->track->latest, b->track->latest);
}

struct row *words_worst_first(const struct board *board)
{
    struct row *rows = cli_allocate(board->row_count, sizeof *rows);
    memcpy(rows, board->rows, board->row_count * sizeof *rows);
    qsort(rows, board->row_count, sizeof *rows, by_need);
    return rows;
}

/* `rows` are the worst first. */
static void put_summary(struct screen *screen, const struct row *rows, size_t count)
{
    size_t in_state[TRACK_ENDED + 1] = {0};
    size_t measured = 0;
    double idle_shares = 0;
    for (size_t i = 0; i < count; i++) {
        const struct track *track = rows[i].track;
        in_state[track->state]++;
        if (track->latest->window_ns > 0 && track_is_live(track) == track_is_live(rows[0].track)) {
            idle_shares += track->idle_share;
            measured++;
        }
    }
    size_t stalled = in_state[TRACK_QUIET] + in_state[TRACK_NO_LAUNCH];
    if (stalled == 1)
        screen_item(screen, "%s stalled", job_name(rows[0].track->latest).text);
    if (stalled > 1)
        screen_item(screen, "%s and %s more stalled", job_name(rows[0].track->latest).text,
                    format_count(stalled - 1).text);
    for (size_t i = stalled; i < count && rows[i].is_straggler; i++)
        screen_item(screen, "straggler %s", job_name(rows[i].track->latest).text);
    if (measured > 0)
        screen_item(screen, "GPU idle %s%s", format_percent(idle_shares / (double)measured).text,
                    measured > 1 ? " (mean)" : "");
    screen_item(screen, "%s running", format_count(stalled + in_state[TRACK_RUNNING]).text);
    if (in_state[TRACK_GONE] > 0)
        screen_item(screen, "%s gone", format_count(in_state[TRACK_GONE]).text);
    if (in_state[TRACK_ENDED] > 0)
        screen_item(screen, "%s ended", format_count(in_state[TRACK_ENDED]).text);
}

void words_summary(struct screen *screen, const struct board *board)
{
    struct row *rows = words_worst_first(board);
    put_summary(screen, rows, board->row_count);
    free(rows);
}

void words_one_line(struct screen *screen, const struct board *board)
{
    struct row *rows = words_worst_first(board);
    put_summary(screen, rows, board->row_count);
    if (board->row_count > 0) {
        const struct track *worst = rows[0].track;
        struct formatted step = words_step(worst);
        struct sentence advice = words_advice(worst);
        screen_item(screen, "%s: ", job_name(worst->latest).text);
        if (worst->latest->window_ns > 0)
            screen_print(screen, "idle %s, ", format_percent(worst->idle_share).text);
        if (step.text[0] != '-')
            screen_print(screen, "step %s, ", step.text);
        screen_print(screen, "%s", words_cause(worst, false).text);
        if (advice.text[0])
            screen_print(screen, ". %s", advice.text);
    }
    screen_end_line(screen);
    free(rows);
}
