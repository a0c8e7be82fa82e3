#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "model/entity.h"

namespace gpuwhy::inline model {

enum class Metric : uint8_t {
#define METRIC(id, ...) id,
#include "model/metrics.def"
#undef METRIC
  Count
};

// A counter's readings are running totals. Windows hold its rate per second.
enum class MetricKind : uint8_t { Gauge, Counter };

struct MetricInfo {
  Metric id;
  std::string_view name;
  EntityKind scope;
  MetricKind kind;
  int decimals;                 // readings are whole multiples of 10^-decimals
  std::string_view smi_fields;  // space separated, best first
  std::string_view meaning;
};

std::span<const MetricInfo> all_metrics();
const MetricInfo& info(Metric metric);
std::optional<Metric> metric_named(std::string_view name);

// What is asked of every reading, where the compiler can see it.
inline MetricKind kind_of(Metric metric) {
  static constexpr std::array kKinds{
#define METRIC(id, name, scope, kind, ...) MetricKind::kind,
#include "model/metrics.def"
#undef METRIC
  };
  return kKinds[static_cast<size_t>(metric)];
}

// Fixed point, as recordings store it. Values beyond ±2^61 steps are clamped.
inline constexpr int kMostDecimals = 9;
int64_t to_fixed(double value, int decimals);
double from_fixed(int64_t steps, int decimals);

// To the metric's decimals, as those two would.
double rounded(Metric metric, double value);

}  // namespace gpuwhy::inline model
