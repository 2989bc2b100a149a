// The thread pool. It survives fork, serves concurrent callers and notices Ctrl-C.
#pragma once

#include <algorithm>
#include <map>

#include "base/buffer.hpp"

namespace covey {

constexpr double kSerialCycles = 6e4;  // less work than this does not repay a thread

int thread_count();
void set_thread_count(int count);
// For the calling thread only, where something else already keeps the cores busy.
void work_alone(bool alone);

// Called now and then on the thread that started a job; it throws to cancel the job.
void set_interrupt_check(void (*check)());

// Lets a long task be cancelled between its steps.
void check_interrupt();

// The processor seconds in this thread's jobs since the last call, by how many threads each could
// have used. Nothing is timed before the first call.
std::map<Index, double> tally_jobs();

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

// The total of `length` sums, which body(begin, end, sums) adds a block's rows into. Blocks are
// merged in order, so the bits are the same on any number of threads.
template <class Body>
Buffer<double> parallel_sum(Index count, double cycles_each, Index length, Body body) {
  const double worthwhile = (3e4 + 50.0 * length) / cycles_each;
  const Index block = round_up(
      Index(std::max({count / 128.0, std::min(count / 16.0, 8192.0), worthwhile, 384.0})), 192);
  const Index blocks = divide_up(count, block), step = round_up(length, 8);
  const Index slots =
      std::min(blocks, round_up(std::max<Index>((1 << 19) / step, 1), thread_count()));
  Buffer<double> total(length, 0), sums(slots * step);
  for (Index first = 0; first < blocks; first += slots) {
    const Index wave = std::min(slots, blocks - first);
    parallel_for(wave, cycles_each * std::min(count, wave * block), [&](Index slot) {
      const Index begin = (first + slot) * block;
      std::fill_n(&sums[slot * step], length, 0.0);
      body(begin, std::min(count, begin + block), &sums[slot * step]);
    });
    parallel_blocks(length, 4096, wave * 0.5, [&](Index begin, Index end) {
      for (Index slot = 0; slot < wave; ++slot) {
        for (Index i = begin; i < end; ++i) total[i] += sums[slot * step + i];
      }
    });
  }
  return total;
}

}  // namespace covey
