// The parallel loops inside a body. src/body/nested.rs has them for the host.
//
// A thread runs STEPS iterations at a time: NESTED_BATCH if they are short and have no loops, else 1.
#pragma once
#include "body/sequences.cuh"
#include "body/teams.cuh"

constexpr int NESTED_BATCH = 2;

// The indices of a loop, numbered in row-major order.
template <int RANK> struct Box {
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

// Runs `work` between two barriers, with each thread on its own.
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
    // The loads of several iterations can be in flight at once only if no branch parts them. So an
    // iteration past the end repeats an earlier one as a thread that has failed, which changes nothing.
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

// The running total along WIDTH lanes. Those that `have` a value come before all that do not.
template <int WIDTH, class T, class Combine> INLINE T scan_lanes(T value, bool has, Combine combine) {
#pragma unroll
    for (int distance = 1; distance < WIDTH; distance *= 2) {
        const T earlier = shuffle<WIDTH>(value, threadIdx.x - distance);
        if (has && lane_in<WIDTH>() >= distance) value = combine(earlier, value);
    }
    return value;
}

// Each lane takes STEPS iterations in a row, and then all move on together.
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
            T own = lane == 0 ? combine(total, items[0]) : items[0];
#pragma unroll
            for (int step = 1; step < STEPS; step++)
                if (first + step < left) own = combine(own, items[step]);
            own = scan_lanes<WIDTH>(own, first < left, combine);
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
            total = shuffle<WIDTH>(own, left < STEPS * WIDTH ? (left - 1) / STEPS : WIDTH - 1);
        });
    return total;
}
