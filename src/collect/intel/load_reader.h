#pragma once

#include "collect/drm/card_reader.h"
#include "collect/intel/engine_pmu.h"

namespace gpuwhy::collect::intel {

// Utilization and each class of engine: from perf where that is allowed, and otherwise as the sum over the clients.
// That sum misses whoever cannot be seen. So it is given only where the time awake, which is an upper bound, shows that
// little is missing, or where nobody is hidden.
class LoadReader {
 public:
  explicit LoadReader(const drm::CardContext& context) : context_(context) {}

  void read(Observation& gpu, Sample& sample, const drm::ClientTable& clients, const Measured& awake, Time now);
  bool poll(Time now);
  void pause();

 private:
  void open_pmu(Time now);
  bool take_from_pmu(Time now);
  void read_from_clients(Observation& gpu, const drm::ClientTable& clients, const Measured& awake, Time now);
  Absence why_unexplained(const drm::ClientTable& clients);

  drm::CardContext context_;
  std::optional<EnginePmu> pmu_;
  bool pmu_refused_ = false;
  Observation gathered_;
  Time worked_at_;
  Time doubted_until_;
  std::optional<Time> read_at_;
  bool unexplained_ = false;
  bool noted_ = false;
};

}  // namespace gpuwhy::collect::intel
