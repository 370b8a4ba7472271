/* The engine's containers, each against the plainest model of it. */
#include "base/clock.h"
#include "base/numbers.h"
#include "queue/util/ranges.h"
#include "queue/util/timer.h"
#include "unit/seeded.h"

enum { STEPS = 5000, SPACE = 200 };

static void check_ranges(const ranges_t *set, const bool members[SPACE])
{
    uint32_t count = 0;
    range_t next = RANGE_NONE;
    for (uint64_t i = SPACE; i-- > 0;) {
        if (members[i]) {
            count += next.from != i + 1;
            next = (range_t){i, next.from == i + 1 ? next.to : i + 1};
        }
        range_t found = ranges_next(set, i);
        assert_quietly(found.from == next.from && found.to == next.to, "the range after %d is wrong", (int)i);
        assert_quietly(ranges_contain(set, i) == members[i], "%d is wrong", (int)i);
    }
    assert_quietly(ranges_count(set) == count, "some ranges touch");
}

TEST_EACH(ranges_hold_exactly_what_was_added_and_not_removed, SEEDS)
{
    seed_with(_i);
    ranges_t set = {0};
    bool members[SPACE] = {0};
    for (int step = 0; step < STEPS; step++) {
        size_t from = below(SPACE);
        size_t to = MIN(from + below(below(8) ? 5 : SPACE), SPACE);
        bool is_adding = below(2);
        (is_adding ? ranges_add : ranges_remove)(&set, from, to);
        memset(members + from, is_adding, to - from);
        check_ranges(&set, members);
    }

    buffer_t packed = {0};
    ranges_pack(&packed, &set);
    ranges_free(&set);
    scan_t scan = scan_of(buffer_slice(&packed));
    ranges_scan(&scan, &set);
    check_ranges(&set, members);
    buffer_free(&packed);
    ranges_free(&set);
}

TEST_EACH(rough_ranges_stay_few_and_lose_no_member, SEEDS)
{
    seed_with(_i);
    ranges_t set = {0};
    uint64_t added[STEPS];
    for (int i = 0; i < STEPS; i++) {
        added[i] = any_bits() >> 1;
        ranges_add_roughly(&set, added[i], added[i] + 1);
    }
    ck_assert_uint_le(ranges_count(&set), 2048);
    for (int i = 0; i < STEPS; i++)
        assert_quietly(ranges_contain(&set, added[i]), "member %d is lost", i);
    ranges_free(&set);
}

static bool has_elements(const deque_t *deque, const int *model)
{
    for (uint32_t i = 0; i < deque->count; i++)
        if (*DEQUE_AT(int, deque, i) != model[i])
            return false;
    return true;
}

TEST_EACH(a_deque_keeps_its_order_as_it_grows_and_shrinks, SEEDS)
{
    seed_with(_i);
    deque_t deque = {0};
    int model[STEPS];
    uint32_t count = 0;
    for (int step = 0; step < STEPS; step++) {
        uint32_t indexes[] = {0, count, (uint32_t)below(count + 1)};
        uint32_t index = PICK(indexes);
        if (below(8) < (step / 500 % 2 ? 3U : 7U)) {
            memmove(model + index + 1, model + index, (count++ - index) * sizeof *model);
            *DEQUE_INSERT(int, &deque, index) = model[index] = step;
        } else {
            uint32_t erased = (uint32_t)MIN(below(8), count - index);
            count -= erased;
            memmove(model + index, model + index + erased, (count - index) * sizeof *model);
            DEQUE_ERASE(int, &deque, index, erased);
        }
        assert_quietly(deque.count == count, "the count is wrong at step %d", step);
        assert_quietly(has_elements(&deque, model), "the order is wrong at step %d", step);
    }
    deque_free(&deque);
}

TEST(a_large_deque_keeps_its_order_through_changes_in_the_middle)
{
    enum { MOST = 12000 };
    static int model[4 * MOST];
    seed_with(1);
    deque_t deque = {0};
    for (int step = 0; step < 4 * MOST; step++) {
        uint32_t count = deque.count;
        uint32_t index = (uint32_t)below(count + 1);
        if (step < MOST || below(8) < 5) {
            memmove(model + index + 1, model + index, (count - index) * sizeof *model);
            *DEQUE_INSERT(int, &deque, index) = model[index] = step;
        } else {
            uint32_t wanted = (uint32_t)below(below(200) == 0 ? 300 : 4);
            uint32_t erased = MIN(wanted, count - index);
            memmove(model + index, model + index + erased, (count - erased - index) * sizeof *model);
            DEQUE_ERASE(int, &deque, index, erased);
        }
        assert_quietly(step % 64 != 0 || has_elements(&deque, model), "the order is wrong at step %d", step);
    }
    deque_free(&deque);
}

TEST_EACH(a_deque_opens_gaps_of_any_width_anywhere, SEEDS)
{
    enum { MOST = 6000 };
    static int model[2 * MOST];
    seed_with(_i);
    deque_t deque = {0};
    for (int value = 0; deque.count < MOST;) {
        uint32_t count = deque.count, width = (uint32_t)below(below(4) == 0 ? 400 : 8);
        uint32_t indexes[] = {0, count, (uint32_t)below(count + 1), (uint32_t)below(count + 1)};
        uint32_t index = PICK(indexes);
        memmove(model + index + width, model + index, (count - index) * sizeof *model);
        assert_quietly(deque_try_insert_many(&deque, sizeof(int), index, width), "no memory");
        for (uint32_t i = index; i < index + width; i++)
            *DEQUE_AT(int, &deque, i) = model[i] = value++;
        assert_quietly(deque.count == count + width && has_elements(&deque, model), "wrong after %d values", value);
    }
    deque_free(&deque);
}

static engine_timer_t timers[SPACE];
static int64_t due_ms[SPACE];

static int64_t earliest_ms(void)
{
    int64_t earliest = NEVER;
    for (size_t i = 0; i < SPACE; i++)
        earliest = MIN(earliest, due_ms[i]);
    return earliest;
}

static void ring(engine_timer_t *timer)
{
    int64_t *due = &due_ms[timer - timers];
    assert_quietly(*due != NEVER && *due == earliest_ms() && !timer_is_set(timer), "an alarm rang out of turn");
    *due = NEVER;
}

TEST_EACH(alarms_ring_once_in_order_unless_cancelled, SEEDS)
{
    seed_with(_i);
    timers_t heap = {0};
    for (size_t i = 0; i < SPACE; i++)
        due_ms[i] = NEVER;
    for (int64_t now_ms = 0; now_ms < STEPS; now_ms++) {
        size_t i = below(SPACE);
        int64_t at_ms = below(5) ? now_ms + (int64_t)below(300) : NEVER;
        bool only_sooner = below(2);
        (only_sooner ? timer_set_by : timer_set)(&heap, &timers[i], at_ms, ring);
        due_ms[i] = only_sooner ? MIN(due_ms[i], at_ms) : at_ms;
        timers_fire(&heap, now_ms);
        assert_quietly(timers_next(&heap) == earliest_ms() && earliest_ms() > now_ms, "an alarm did not ring");
    }
    heap_free(&heap.heap);
}

TEST(min_and_max_evaluate_each_argument_once)
{
    int calls = 0;
    int result = MAX(MIN(++calls, 5), 0);
    ck_assert_int_eq(result, 1);
    ck_assert_int_eq(calls, 1);
}
