#include "model/metric.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace gpuwhy::inline model {
namespace {

constexpr std::array<MetricInfo, static_cast<size_t>(Metric::Count)> kMetrics{{
#define METRIC(id, name, scope, kind, ...) {Metric::id, name, EntityKind::scope, MetricKind::kind, __VA_ARGS__},
#include "model/metrics.def"
#undef METRIC
}};

constexpr std::array<double, kMostDecimals + 1> kPowersOfTen{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9};

// Divides where it could multiply by an inverse: 0.01 has no exact form, and 30 / 100 must print as 0.3.
double shift_decimals(double value, int places) {
  return places >= 0 ? value * kPowersOfTen[places] : value / kPowersOfTen[-places];
}

}  // namespace

std::span<const MetricInfo> all_metrics() { return kMetrics; }

const MetricInfo& info(Metric metric) { return kMetrics[static_cast<size_t>(metric)]; }

std::optional<Metric> metric_named(std::string_view name) {
  const auto* found = std::ranges::find(kMetrics, name, &MetricInfo::name);
  if (found == kMetrics.end()) return std::nullopt;
  return found->id;
}

int64_t to_fixed(double value, int decimals) {
  return std::llrint(std::clamp(shift_decimals(value, decimals), -0x1p61, 0x1p61));
}

double from_fixed(int64_t steps, int decimals) { return shift_decimals(static_cast<double>(steps), -decimals); }

double rounded(Metric metric, double value) {
  const int decimals = info(metric).decimals;
  const double steps = shift_decimals(value, decimals);
  // Adding and taking away 1.5 x 2^52 rounds to even as llrint does, without the call.
  constexpr double kWhole = 0x1.8p52;
  return std::abs(steps) < 0x1p51 ? shift_decimals(steps + kWhole - kWhole, -decimals)
                                  : from_fixed(to_fixed(value, decimals), decimals);
}

}  // namespace gpuwhy::inline model
