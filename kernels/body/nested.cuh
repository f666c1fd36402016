// The parallel loops inside a body, which the threads of a team share out (teams.cuh).
// macros/src/lower/nested.rs writes the calls, and src/body/nested.rs has the host's versions.
//
// WIDTH threads share a loop, and each runs STEPS iterations at a time. With WIDTH = 4 and STEPS =
// 2, the iterations go to these lanes:
//
//     iteration           0 1 2 3 4 5 6 7   8 9 ..
//     for, sum, reduce    0 1 2 3 0 1 2 3   0 1 ..    neighbouring lanes read neighbouring elements
//     scan                0 0 1 1 2 2 3 3   0 0 ..    the order of the items matters
#pragma once
#include "body/sequences.cuh"
#include "body/teams.cuh"

// STEPS for code that is short and has no loops, so that a thread has two iterations' loads in
// flight. Other code has 1. src/algorithm/device/teams.rs has the same number.
constexpr int NESTED_BATCH = 2;

// The indices of a loop, numbered in row-major order.
template <int RANK> struct Box {
    // One is spare, since C++ has no empty arrays and RANK may be 0.
    Range<u64, u64> axes[RANK + 1];
    u64 count;

    INLINE Array<u64, RANK> at(u64 n) const {
        Array<u64, RANK> index = {};
#pragma unroll
        for (int axis = RANK - 1; axis >= 0; axis--) {
            index.at[axis] = axes[axis].at(axis > 0 ? n % axes[axis].count : n);
            if (axis > 0) n /= axes[axis].count;
        }
        return index;
    }
};

template <class... Axes> INLINE Box<sizeof...(Axes)> box(Axes... axes) {
    u64 count = 1;
    // No loop gets to the end of 2^63 iterations, so any more can count as that many.
    if constexpr (sizeof...(Axes) == 1) count = (axes.count * ...);
    else ((count = exact_product(count, axes.count).is_some ? count * axes.count : 1ull << 63), ...);
    return {{axes...}, count};
}

// The total of some items, or of none. A user's operation has no identity to start from, and must
// not meet made-up values, on which it might fail.
template <class T> struct Partial {
    bool has_items = false;
    T value = {};

    template <class Combine> INLINE void add(const T& item, Combine combine) {
        if (has_items) value = combine(value, item);
        else value = item;
        has_items = true;
    }
};

// Runs `work` between two barriers, with the threads out of step: each does its own writes.
template <int WIDTH, class Work> INLINE void apart(Thread& thread, Work work) {
    const bool was_in_step = thread.is_in_step;
    barrier<WIDTH>();
    thread.is_in_step = false;
    work();
    thread.is_in_step = was_in_step;
    share_failure<WIDTH>(thread);
}

// Gives `take` what `body` returns for each of this lane's indices, which lie WIDTH apart.
template <int WIDTH, int STEPS, int RANK, class Body, class Take>
INLINE void visit(Thread& thread, const Box<RANK>& box, Body body, Take take) {
    // The loads of several iterations can be in flight at once only if no branch parts them. So a
    // step past the end is not skipped. It repeats iteration `n` with the thread marked as failed,
    // which keeps it from writing anything, and its item is dropped.
#pragma unroll 1
    for (u64 n = lane_in<WIDTH>(); thread.goes_on() && n < box.count; n += STEPS * WIDTH) {
        const u64 left = box.count - n;
#pragma unroll
        for (int step = 0; step < STEPS; step++) {
            const bool is_real = step == 0 || step * WIDTH < left, had_failed = thread.failed;
            thread.failed |= !is_real;
            const auto item = body(box.at(n + (is_real ? step * WIDTH : 0)));
            if (is_real) take(item);
            else thread.failed = had_failed;
        }
    }
}

template <int WIDTH, int STEPS, int RANK, class Body>
INLINE Unit parallel_for(Site site, const Box<RANK>& box, Body body) {
    apart<WIDTH>(site.thread, [&] { visit<WIDTH, STEPS>(site.thread, box, body, [](const auto&) {}); });
    return {};
}

// Each lane sums its own items in the wider type Total. A tree then adds the lanes' totals up into
// lane 0, which hands the sum to all.
template <int WIDTH, int STEPS, class Total, int RANK, class Body>
INLINE auto parallel_sum(Site site, const Box<RANK>& box, Body body) {
    Total total = {};
    apart<WIDTH>(site.thread, [&] {
        visit<WIDTH, STEPS>(site.thread, box, body, [&](const auto& item) { total = plus(total, widened<Total>(item)); });
    });
#pragma unroll
    for (int distance = 1; distance < WIDTH; distance *= 2) total = plus(total, from_later<WIDTH>(total, distance));
    const auto sum = narrowed<decltype(body(box.at(0)))>(shuffle<WIDTH>(total, 0));
    require(site, sum.is_some);
    return sum.value;
}

// As `parallel_sum`, but only lane 0 starts from `initial`, and a lane may have no items at all.
template <int WIDTH, int STEPS, int RANK, class T, class Body, class Combine>
INLINE T parallel_reduce(Site site, const Box<RANK>& box, const T& initial, Body body, Combine combine) {
    const int lane = lane_in<WIDTH>();
    Partial<T> total = {lane == 0, initial};
    apart<WIDTH>(site.thread, [&] {
        visit<WIDTH, STEPS>(site.thread, box, body, [&](const T& item) { total.add(item, combine); });
#pragma unroll
        for (int distance = 1; distance < WIDTH; distance *= 2) {
            const Partial<T> later = from_later<WIDTH>(total, distance);
            if (lane % (2 * distance) == 0 && later.has_items) total.add(later.value, combine);
        }
    });
    return shuffle<WIDTH>(total.value, 0);
}

// The inclusive scan of `value` along WIDTH lanes. The lanes for which `has` is true must come
// first.
template <int WIDTH, class T, class Combine> INLINE T scan_lanes(T value, bool has, Combine combine) {
#pragma unroll
    for (int distance = 1; distance < WIDTH; distance *= 2) {
        const T earlier = shuffle<WIDTH>(value, threadIdx.x - distance);
        if (has && lane_in<WIDTH>() >= distance) value = combine(earlier, value);
    }
    return value;
}

// Works in rounds of STEPS * WIDTH iterations, and carries `total` from each round to the next.
template <int WIDTH, int STEPS, int RANK, class T, class Body, class Combine, class Then>
INLINE T parallel_scan(Site site, const Box<RANK>& box, T total, Body body, Combine combine, Then then) {
    const int lane = lane_in<WIDTH>();
#pragma unroll 1
    for (u64 done = 0; done < box.count && site.thread.goes_on(); done += STEPS * WIDTH)
        apart<WIDTH>(site.thread, [&] {
            const u64 left = box.count - done, first = lane * STEPS;
            T items[STEPS] = {};
#pragma unroll
            for (int step = 0; step < STEPS; step++)
                if (first + step < left) items[step] = body(box.at(done + first + step));
            // Each lane combines its own items, and a scan across the lanes turns that into the
            // running total after its last one.
            T own = lane == 0 ? combine(total, items[0]) : items[0];
#pragma unroll
            for (int step = 1; step < STEPS; step++)
                if (first + step < left) own = combine(own, items[step]);
            own = scan_lanes<WIDTH>(own, first < left, combine);
            // Each lane then goes through its items again, from the total of the lane before it.
            const T earlier = shuffle<WIDTH>(own, lane - 1);
            T before = lane == 0 ? total : earlier;
#pragma unroll
            for (int step = 0; step < STEPS; step++) {
                if (first + step >= left) break;
                const bool is_last = step + 1 == STEPS || first + step + 1 == left;
                const T after = is_last ? own : combine(before, items[step]);
                then(box.at(done + first + step), before, after);
                before = after;
            }
            // The last lane that had an item holds the total so far.
            total = shuffle<WIDTH>(own, left < STEPS * WIDTH ? (left - 1) / STEPS : WIDTH - 1);
        });
    return total;
}
