#include "base/pool.hpp"

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <ctime>
#include <exception>
#include <mutex>
#include <span>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

namespace covey {
namespace {

using Clock = std::chrono::steady_clock;

// Longer than Python takes between two passes, so that workers stay awake through a fit.
constexpr auto kSpinTime = std::chrono::microseconds(300);
constexpr auto kInterruptInterval = std::chrono::milliseconds(50);

std::atomic<int> wanted_threads{1};
void (*interrupt_check)() = nullptr;

struct Cancelled {};

// One thread starts here, and the others help when they have done their own. Each then meets the
// same rows in pass after pass, which its cache still holds.
struct alignas(64) Range {
  std::atomic<Index> next;
  Index end;
};

struct Job {
  void (*run)(void*, Index);
  void* context;
  std::span<Range> ranges{};
  std::atomic<bool> failed{false};
  std::exception_ptr error{};

  template <class Step>
  void guarded(Step step) {
    try {
      step();
    } catch (...) {
      if (!failed.exchange(true)) error = std::current_exception();
    }
  }

  void divide(Index count, std::span<Range> among);
  void work(std::size_t thread);
};

thread_local Job* current_job = nullptr;
thread_local bool is_worker = false, is_alone = false, is_tallying = false;
thread_local std::map<Index, double> tally;
thread_local Clock::time_point next_interrupt_check;

void Job::divide(Index count, std::span<Range> among) {
  ranges = among;
  for (Index r = 0, parts = ranges.size(); r < parts; ++r) {
    ranges[r].next.store(count * r / parts, std::memory_order_relaxed);
    ranges[r].end = count * (r + 1) / parts;
  }
}

void Job::work(std::size_t thread) {
  Job* outer = current_job;
  current_job = this;
  guarded([&] {
    for (std::size_t turn = 0; turn < ranges.size(); ++turn) {
      auto& [next, end] = ranges[(thread + turn) % ranges.size()];
      for (Index i; next.load(std::memory_order_relaxed) < end &&
                    (i = next.fetch_add(1, std::memory_order_relaxed)) < end;) {
        if (i > 0) check_interrupt();
        run(context, i);
      }
    }
  });
  current_job = outer;
}

// Spins until `done`, or gives up after kSpinTime.
template <class Done>
bool spin_until(Done done) {
  const auto deadline = Clock::now() + kSpinTime;
  for (int turn = 1; !done(); ++turn) {
#if defined(__SSE2__)
    _mm_pause();
#endif
    if (turn % 64 == 0) {
      if (Clock::now() > deadline) return false;
      std::this_thread::yield();
    }
  }
  return true;
}

class Pool {
 public:
  // False if another caller has the workers.
  bool try_run(Job& job, Index count, int helpers) {
    if (taken_.exchange(true)) return false;
    hire(helpers);
    if (int(ranges_.size()) <= helpers) ranges_ = std::vector<Range>(helpers + 1);
    job.divide(count, std::span(ranges_).first(helpers + 1));
    job_ = &job;
    seats_ = helpers;
    if (sleepers_ > 0) {
      std::lock_guard lock(mutex_);
      wake_.notify_all();
    }
    job.work(0);
    seats_ = 0;
    while (!spin_until([&] { return inside_ == 0; })) {
      job.guarded(check_interrupt);
      std::this_thread::sleep_for(std::chrono::microseconds(50));
    }
    taken_ = false;
    return true;
  }

 private:
  void hire(int helpers) {
    try {
      for (; workers_ < helpers; ++workers_) std::thread(&Pool::serve, this, workers_ + 1).detach();
    } catch (const std::system_error&) {
      // Out of threads: the job runs on those there are.
    }
  }

  void serve(int thread) {
    is_worker = true;
    auto has_seat = [&] { return seats_ > 0; };
    for (;;) {
      if (!spin_until(has_seat)) {
        std::unique_lock lock(mutex_);
        ++sleepers_;
        // Any wake-up starts a new spin: a worker too late for one job is in time for the next.
        if (!has_seat()) wake_.wait(lock);
        --sleepers_;
        continue;
      }
      // Counted in before taking a seat, so that the caller cannot leave in between.
      ++inside_;
      int seats = seats_;
      if (seats > 0 && seats_.compare_exchange_strong(seats, seats - 1)) {
        job_->work(thread);
        seats_ = 0;
      }
      --inside_;
    }
  }

  std::atomic<bool> taken_{false};
  std::atomic<int> seats_{0}, inside_{0}, sleepers_{0};
  Job* job_ = nullptr;
  std::vector<Range> ranges_;
  int workers_ = 0;
  std::mutex mutex_;
  std::condition_variable wake_;
};

// Never destroyed, as its workers outlive main. A forked child has none of them and starts afresh.
Pool* pool = [] {
  pthread_atfork(nullptr, nullptr, [] { pool = new Pool; });
  return new Pool;
}();

}  // namespace

int thread_count() { return is_alone ? 1 : int(wanted_threads); }
void work_alone(bool alone) { is_alone = alone; }
void set_thread_count(int count) { wanted_threads = std::clamp(count, 1, 1024); }
void set_interrupt_check(void (*check)()) { interrupt_check = check; }

void check_interrupt() {
  if (current_job && current_job->failed.load(std::memory_order_relaxed)) throw Cancelled{};
  if (is_worker || !interrupt_check) return;
  const auto now = Clock::now();
  if (now < next_interrupt_check) return;
  next_interrupt_check = now + kInterruptInterval;
  interrupt_check();
}

std::map<Index, double> tally_jobs() {
  is_tallying = true;
  return std::exchange(tally, {});
}

void run_tasks(Index count, double cycles, void (*run)(void*, Index), void* context) {
  Job job{run, context};
  const Index width = Index(std::min(double(count), 1 + cycles / kSerialCycles));
  const int helpers = int(std::min<Index>(thread_count(), width)) - 1;
  const bool is_tallied = width > 1 && std::exchange(is_tallying, false);  // not the jobs within
  const std::clock_t start = is_tallied ? std::clock() : 0;
  if (helpers < 1 || !pool->try_run(job, count, helpers)) {
    Range all;
    job.divide(count, {&all, 1});
    job.work(0);
  }
  if (is_tallied) {
    tally[width] += double(std::clock() - start) / CLOCKS_PER_SEC;
    is_tallying = true;
  }
  if (job.failed) std::rethrow_exception(job.error);
}

}  // namespace covey
