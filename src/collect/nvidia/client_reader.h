#pragma once

#include <map>

#include "collect/focus.h"
#include "collect/nvidia/library.h"

namespace gpuwhy::collect::nvml {

// The processes on one GPU. Listing them costs milliseconds under a lock that the job needs too, so a list is read
// again only when it has grown old, or when memory use changes and there is time to spare.
class ClientReader {
 public:
  explicit ClientReader(const Focus& focus)
      : each_tick_(focus.names(Metric::ProcessCount)),
        use_each_tick_(each_tick_ || focus.names(Metric::ClientUtilization)) {}

  // Adds the count to `gpu_observation`, and returns an observation for each client.
  std::vector<Observation> read(Handle& gpu, Observation& gpu_observation, Time now);

 private:
  // Of the SMs, memory, the encoders and the decoders.
  using Shares = std::array<double, 4>;

  struct Client {
    EntityPtr entity;
    Measured memory;
    tl::expected<Shares, Absence> utilization = absent(Absence::Stale);
  };

  using Records = tl::expected<std::vector<ProcessRecord>, Absence>;

  bool is_due(std::optional<double> memory, Time now);
  void list(Handle& gpu, const Entity& gpu_entity, std::optional<double> memory, Time now);
  bool update_memory(const Records& computing, std::optional<double> memory);
  void read_utilization(Handle& gpu);

  bool each_tick_;
  bool use_each_tick_;
  std::map<uint32_t, Client> clients_;  // by PID, as the driver gives it
  std::optional<Absence> list_absence_;
  std::optional<Time> listed_at_;
  Time all_listed_at_;
  Duration over_budget_{};  // time spent on lists, less what has been earned since
  Time budgeted_until_;
  std::optional<double> memory_when_listed_;
  std::optional<Time> utilization_at_;
  uint64_t last_seen_ = 0;
};

}  // namespace gpuwhy::collect::nvml
