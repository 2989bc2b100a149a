// The thread pool. It survives fork, serves concurrent callers and notices Ctrl-C.
#pragma once

#include <algorithm>

#include "base/simd.hpp"

namespace covey {

int thread_count();
void set_thread_count(int count);

// Called now and then on the thread that started a job; it throws to cancel the job.
void set_interrupt_check(void (*check)());

// Lets a long task be cancelled between its steps.
void check_interrupt();

void run_tasks(Index count, double cycles, void (*run)(void*, Index), void* context);

// Calls task(0) ... task(count - 1), on any threads, in any order.
// `cycles` is a rough cost of the whole job: small jobs stay on the calling thread.
template <class Task>
void parallel_for(Index count, double cycles, Task task) {
  run_tasks(
      count, cycles, [](void* context, Index i) { (*static_cast<Task*>(context))(i); }, &task);
}

// Calls body(begin, end) for consecutive blocks of `block` items.
template <class Body>
void parallel_blocks(Index count, Index block, double cycles_each, Body body) {
  parallel_for(divide_up(count, block), cycles_each * count,
               [&](Index i) { body(i * block, std::min(count, (i + 1) * block)); });
}

// A block length that makes tasks short, yet long enough to repay handing them out. It depends on
// the job alone, never on the thread count, and is a whole number of tiles at every SIMD level.
inline Index block_length(Index count, double cycles_each) {
  const double brief = std::min(2e7 / cycles_each, std::max(count / 16.0, 2e4 / cycles_each));
  return round_up(Index(std::clamp(brief, 1.0, 4080.0)), 48);
}

template <class Body>
void parallel_blocks(Index count, double cycles_each, Body body) {
  parallel_blocks(count, block_length(count, cycles_each), cycles_each, body);
}

}  // namespace covey
