#include "diagnose/window/peers.h"

#include "diagnose/window/state.h"

namespace gpuwhy::diagnose {

bool run_the_same_program(const GpuWindow& one, const GpuWindow& other) {
  if (one.processes.empty() || other.processes.empty()) return one.processes.empty() && other.processes.empty();
  return one.processes.front().described().name == other.processes.front().described().name;
}

bool hold_alike(const GpuWindow& one, const GpuWindow& other) {
  constexpr double kAlike = 0.7;  // the first rank often holds more
  const auto share = ratio(memory_in_use(one), memory_in_use(other));
  return at_least(share, kAlike) && below(share, 1 / kAlike) && one.gpu->name == other.gpu->name &&
         run_the_same_program(one, other);
}

}  // namespace gpuwhy::diagnose
