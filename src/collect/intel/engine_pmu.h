#pragma once

#include <vector>

#include "collect/drm/cards.h"
#include "collect/drm/fdinfo.h"
#include "collect/drm/sysfs.h"
#include "os/file.h"
#include "os/posix/descriptor.h"

namespace gpuwhy::collect::intel {

// Each engine's busy time from perf, for all processes at once. It needs CAP_PERFMON, or perf_event_paranoid at 0.
class EnginePmu {
 public:
  // Nothing if the driver has no such counters, or this user may not open them.
  static std::optional<EnginePmu> open(const drm::Card& card, const drm::Sysfs& device, const std::string& sysroot);

  // How many engines of each class were busy since the last call, and for how long that is.
  std::optional<std::pair<drm::PerEngine, Duration>> read(Time now);

  const drm::PerEngine& capacity() const { return capacity_; }

 private:
  struct Counter {
    drm::Engine engine;
    os::UniqueFd busy;
    os::UniqueFd clock;  // xe's count of all ticks; i915 counts nanoseconds
    uint64_t last_busy = 0;
    uint64_t last_clock = 0;
  };

  explicit EnginePmu(drm::Sysfs pmu) : pmu_(std::move(pmu)) {}
  os::UniqueFd open_event(std::optional<uint64_t> config) const;
  void open_i915();
  void open_xe(const drm::Sysfs& device);

  drm::Sysfs pmu_;
  std::vector<Counter> counters_;
  drm::PerEngine capacity_;
  std::optional<Time> read_at_;
};

}  // namespace gpuwhy::collect::intel
