// The extension module. It is built once per SIMD level, and a process loads only one.
#include <nanobind/stl/map.h>

#include "base/pool.hpp"
#include "bindings/arrays.hpp"

// threadpoolctl recognises the library by these.
extern "C" NB_EXPORT int covey_get_num_threads() { return covey::thread_count(); }
extern "C" NB_EXPORT void covey_set_num_threads(int count) { covey::set_thread_count(count); }

// One more level of macro, so that the name is expanded before it is pasted.
#define COVEY_DEFINE_MODULE(name, variable) NB_MODULE(name, variable)

COVEY_DEFINE_MODULE(COVEY_MODULE, module) {
  // A fit still running on a daemon thread at exit is no leak worth a warning.
  nb::set_leak_warnings(false);
  covey::set_interrupt_check([] {
    nb::gil_scoped_acquire acquired;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
  });
  module.def("thread_count", &covey::thread_count);
  module.def("set_thread_count", &covey::set_thread_count);
  module.def("work_alone", &covey::work_alone);
  module.def("tally_jobs", &covey::tally_jobs);
  covey::bind_rows(module);
  covey::bind_labels(module);
  covey::bind_kmeans(module);
  covey::bind_mixture(module);
  covey::bind_choose(module);
  covey::bind_communities(module);
  covey::bind_neighbours(module);
  covey::bind_shortlists(module);
  covey::bind_hierarchy(module);
  covey::bind_images(module);
}
