#include "common/clock.h"
#include "common/numbers.h"
#include "common/thread.h"
#include "copy/governor.h"
#include "copy/pools/turns.h"
#include "unit.h"

#define WAITERS 8

static struct turns turns = {.lock = LOCK_INITIALIZER(LOCK_TURNS)};
static struct turn holder;
static size_t served; /* guarded by the turn alone */

/* Keeps a busy machine from making the holder look stalled. */
static void seem_to_move(void)
{
    turns.moved_ns = clock_now_ns() + 60 * NS_PER_S;
}

static size_t copies_in_line(void)
{
    lock_take(&turns.lock);
    size_t copies = turns.copies;
    lock_release(&turns.lock);
    return copies;
}

static void *wait_for_turn(void *place)
{
    struct turn turn = {0};
    enum turn_answer answer = TURN_STALLED;
    while (answer == TURN_STALLED)
        answer = turns_take(&turns, &turn, MIB);
    *(size_t *)place = answer == TURN_TAKEN ? served++ : SIZE_MAX;
    turns_leave(&turn);
    return NULL;
}

START_TEST(the_first_to_come_is_served_first_and_all_in_turn)
{
    pthread_t threads[WAITERS];
    size_t places[WAITERS];
    ck_assert_int_eq(turns_take(&turns, &holder, MIB), TURN_TAKEN);
    seem_to_move();
    for (size_t i = 0; i < WAITERS; i++) {
        ck_assert_int_eq(pthread_create(&threads[i], NULL, wait_for_turn, &places[i]), 0);
        while (copies_in_line() < i + 2)
            thread_nap();
    }
    turns_leave(&holder);
    for (size_t i = 0; i < WAITERS; i++)
        pthread_join(threads[i], NULL);
    ck_assert_uint_eq(places[0], 0);
    ck_assert_uint_eq(served, WAITERS);
    ck_assert_uint_eq(turns.copies + turns.bytes, 0);
}

START_TEST(a_small_copy_does_not_wait_for_a_huge_one)
{
    struct turn small = {0};
    turns_take(&turns, &holder, 1024 * MIB);
    seem_to_move();
    ck_assert_int_eq(turns_take(&turns, &small, 4 * MIB), TURN_TOO_FAR);
    turns_leave(&holder);
    ck_assert_int_eq(turns_take(&turns, &small, 4 * MIB), TURN_TAKEN);
    turns_leave(&small);
}

START_TEST(nobody_waits_for_a_holder_that_has_stopped)
{
    struct turn second = {0};
    turns_take(&turns, &holder, MIB);
    ck_assert_int_eq(turns_take(&turns, &second, MIB), TURN_STALLED);
    ck_assert_ptr_null(second.held);
    turns_leave(&holder);
    ck_assert_uint_eq(turns.copies + turns.bytes, 0);
}

START_TEST(the_governor_knows_which_copies_ran_alone)
{
    static struct governor governor;
    ck_assert(governor_leave(&governor, governor_enter(&governor)));
    uint64_t outer = governor_enter(&governor);
    ck_assert(!governor_leave(&governor, governor_enter(&governor)));
    ck_assert(!governor_leave(&governor, outer));
    ck_assert(governor_leave(&governor, governor_enter(&governor)));
}

int main(void)
{
    TCase *tests = tcase_create("turns");
    tcase_add_test(tests, the_first_to_come_is_served_first_and_all_in_turn);
    tcase_add_test(tests, a_small_copy_does_not_wait_for_a_huge_one);
    tcase_add_test(tests, nobody_waits_for_a_holder_that_has_stopped);
    tcase_add_test(tests, the_governor_knows_which_copies_ran_alone);
    return unit_run("turns", tests);
}
