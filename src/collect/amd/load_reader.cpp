#include "collect/amd/load_reader.h"

#include <algorithm>

#include "model/stats.h"

namespace gpuwhy::collect::amd {
namespace {

using namespace drm;

// If the parent stops asking (Ctrl-Z), polling stops too.
constexpr size_t kMostGathered = 1200;
constexpr Duration kLongestMoment = 200ms;  // that one reading stands for, however late it comes
constexpr Duration kLongestWaitForTable = 1s;
constexpr double kMostOvershoot = 1.1;  // the sums and their count are not updated together

Measured share_in(const GpuMetrics& table, Field field) {
  const auto percentage = table[field];
  return percentage && *percentage <= 100 ? Measured(*percentage * kPercent) : absent();
}

std::optional<double> mean_share(const GpuMetrics& table, const GpuMetrics& before, Field sum) {
  const double share = ratio(growth(table, before, sum), growth(table, before, Field::Periods)).value_or(-1) * kPercent;
  return share >= 0 && share <= kMostOvershoot ? std::optional(std::min(share, 1.0)) : std::nullopt;
}

}  // namespace

void LoadReader::read(Observation& gpu, const GpuMetrics& table, Time now) {
  polling_ = take(table, now);
  std::ranges::move(std::exchange(gathered_.readings, {}), std::back_inserter(gpu.readings));
}

bool LoadReader::poll(Time now) {
  if (!polling_ || gathered_.readings.size() >= kMostGathered) return false;
  // It can fall asleep between two ticks, and older kernels wake it to answer.
  if (is_asleep(device_)) return false;
  const bool needs_table = sums_ || !device_.has("gpu_busy_percent");
  const std::string bytes = needs_table ? device_.bytes("gpu_metrics").value_or("") : "";
  return take(decode_gpu_metrics(bytes).value_or(GpuMetrics{}), now);
}

void LoadReader::pause() {
  gathered_.readings.clear();
  covered_until_.reset();
  sums_.reset();
  polling_ = false;
}

bool LoadReader::take_sums(const GpuMetrics& table, Time now) {
  const bool has_sums = table[Field::Periods] && table[Field::BusySum];
  const auto before = std::exchange(sums_, has_sums ? std::optional(table) : std::nullopt);
  if (!before || !has_sums || !covered_until_) return false;
  const Duration span = now - *covered_until_;
  // The firmware has not made a new table yet, and the next will cover this time too.
  if (table[Field::Periods] == (*before)[Field::Periods] && span < kLongestWaitForTable && !gathered_.readings.empty())
    return true;
  const auto busy = mean_share(table, *before, Field::BusySum);
  if (!busy) return false;
  covered_until_ = now;
  gathered_.add(Metric::Utilization, *busy, now, span);
  if (const auto bandwidth = mean_share(table, *before, Field::MemoryBusySum)) {
    gathered_.add(Metric::MemoryBusy, *bandwidth, now, span);
    gathered_.add(Metric::DramActive, *bandwidth, now, span);
  }
  return true;
}

bool LoadReader::take_moment(const GpuMetrics& table, Time now) {
  const Duration span = std::min(now - covered_until_.value_or(now), kLongestMoment);
  covered_until_ = now;
  const Measured busy = first_of(device_.share("gpu_busy_percent", 100), share_in(table, Field::BusyPercent));
  add(gathered_, Metric::Utilization, busy, now, span);
  // Where only the table has it, it comes once a tick.
  const Measured memory = device_.share("mem_busy_percent", 100);
  if (memory || table.format != 0 || !polling_)
    add(gathered_, Metric::MemoryBusy, first_of(memory, share_in(table, Field::MemoryBusyPercent)), now, span);
  return busy.has_value();
}

}  // namespace gpuwhy::collect::amd
