// Says which builds of the core this processor and operating system can run.
#include <nanobind/nanobind.h>

NB_MODULE(_cpu, module) {
  module.def("simd_levels", [] {
    nanobind::list levels;
    levels.append("baseline");
#if defined(COVEY_X86_LEVELS)
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") ||
        !__builtin_cpu_supports("bmi"))
      return levels;
    levels.append("avx2");
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl")) {
      levels.append("avx512");
    }
#endif
    return levels;
  });
}
