#include "model/fields/prometheus_names.h"

#include <vector>

#include "base/sprint.h"

namespace gpuwhy::inline model {

const std::string& prometheus_name(Metric metric) {
  static const auto names = [] {
    std::vector<std::string> all;
    for (const MetricInfo& each : all_metrics())
      all.push_back(sprint("gpuwhy_{}", each.id == Metric::ProcessCount ? "processes" : each.name));
    return all;
  }();
  return names[static_cast<size_t>(metric)];
}

std::string throttle_reason_label(Metric flag) {
  const std::string_view name = info(flag).name;
  return std::string(name.substr(name.find('_') + 1, name.rfind('_') - name.find('_') - 1));
}

}  // namespace gpuwhy::inline model
