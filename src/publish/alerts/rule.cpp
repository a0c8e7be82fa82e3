#include "publish/alerts/rule.h"

#include "base/text.h"

namespace gpuwhy::publish {

bool Threshold::is_met_by(double reading) const {
  const std::array met{reading > value,  reading >= value, reading < value,
                       reading <= value, reading == value, reading != value};
  return met[static_cast<size_t>(comparator)];
}

std::string Threshold::phrase() const {
  constexpr std::array kWords{"above", "at or above", "below", "at or below", "equal to", "other than"};
  return sprint("{} {}", kWords[static_cast<size_t>(comparator)], value);
}

// Those with no time of their own are findings that have already waited, or that cannot wait.
std::vector<AlertRule> default_rules() {
  std::vector<AlertRule> rules{
      {.name = "hang"},
      {.name = "gpu-fault"},
      {.name = "gpu-lost"},
      {.name = "driver-unresponsive"},
      {.name = "idle-held", .warm_up = 17min},
      {.name = "memory-leak", .warm_up = 15min},
      {.name = "regression", .warm_up = 25min},
      {.name = "work-stopped", .lasting = 4min},
      {.name = "unused-gpu", .lasting = 15min},
      {.name = "thermal-throttling", .lasting = 1min},
      {.name = "running-hot", .lasting = 5min},
      {.name = "hardware-slowdown", .lasting = 1min},
      {.name = "cooling-degraded", .lasting = 1min, .warm_up = 5min},
      {.name = "power-capped", .lasting = 5min},
      {.name = "memory-pressure", .lasting = 5min, .least = Severity::Info},
      {.name = "link-degraded", .lasting = 5min},
  };
  for (AlertRule& rule : rules) {
    rule.finding = rule.name;
    // These show only under load, and must outlast a checkpoint or an evaluation.
    if (rule.lasting > 0s && rule.name != "work-stopped") rule.clear_after = 3min;
  }
  return rules;
}

bool is_finding_id(std::string_view id) {
  return std::ranges::count(default_rules(), id, &AlertRule::finding) > 0 ||
         is_one_of(id, {"input-starved", "host-bound", "underused", "checkpoint-stalls", "launch-bound", "memory-bound",
                        "transfer-bound", "no-tensor-cores", "straggler", "contention", "clocks-limited", "oversized",
                        "sensor-stuck"});
}

}  // namespace gpuwhy::publish
