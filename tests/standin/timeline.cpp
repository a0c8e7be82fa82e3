#include "timeline.h"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <iterator>
#include <ranges>
#include <string>
#include <utility>

#include "host.h"

namespace standin {
namespace {

std::optional<double> lookup(const Readings& readings, std::string_view reading) {
  const auto found = readings.find(reading);
  if (found == readings.end()) {
    fail_test_setup("bug: no reading is called " + std::string(reading));
  }
  return found->second;
}

auto phase_at(const Gpu& gpu, double time) {
  return std::prev(std::ranges::upper_bound(gpu.phases, time, {}, &Phase::from));
}

// Exact, because a reading has just two values in each phase.
template <class Transform = std::identity>
double integrate(const Gpu& gpu, std::string_view reading, double from, double to, Transform transform = {}) {
  double sum = 0;
  for (auto phase = phase_at(gpu, from); from < to; ++phase) {
    const auto next = std::next(phase);
    const double end = next == gpu.phases.end() ? to : std::min(to, next->from);
    const double busy_s = phase->load->busy_seconds(from, end);
    sum += busy_s * transform(lookup(phase->busy, reading).value_or(0));
    sum += (end - from - busy_s) * transform(lookup(phase->idle, reading).value_or(0));
    from = end;
  }
  return sum;
}

}  // namespace

std::uint64_t to_u64(double value) {
  const double whole = std::round(std::max(value, 0.0));
  return static_cast<std::uint64_t>(whole < 0x1p64 ? whole : std::fmod(whole, 0x1p64));
}

std::uint32_t to_u32(double value) { return static_cast<std::uint32_t>(to_u64(value)); }

const Phase& Timeline::phase() const { return *phase_at(*gpu_, now_); }

std::optional<double> Timeline::current(std::string_view reading) const {
  const Phase& state = phase();
  return lookup(state.load->busy_at(now_) ? state.busy : state.idle, reading);
}

std::optional<double> Timeline::mean(std::string_view reading, double from, double to) const {
  if (!current(reading)) {
    return std::nullopt;
  }
  return integrate(*gpu_, reading, from, to) / (to - from);
}

std::optional<double> Timeline::total(std::string_view reading, double scale) const {
  if (!current(reading)) {
    return std::nullopt;
  }
  return scale * integrate(*gpu_, reading, driver_loaded_, now_);
}

std::optional<double> Timeline::seconds_throttled(std::uint64_t reason_mask) const {
  if (!current("throttle_reasons")) {
    return std::nullopt;
  }
  return integrate(*gpu_, "throttle_reasons", driver_loaded_, now_,
                   [&](double reasons) { return (to_u64(reasons) & reason_mask) != 0 ? 1.0 : 0.0; });
}

std::optional<double> Timeline::energy_mj() const {
  // The counter moves in steps, so differences over short spans are far off.
  constexpr double steps_per_second = 10;
  const double last_step = static_cast<double>(newest_tick(steps_per_second)) / steps_per_second;
  return Timeline(*gpu_, index_, driver_loaded_, last_step, clock_step_).total("power_w", 1000);
}

std::int64_t Timeline::newest_tick(double rate) const { return static_cast<std::int64_t>(now_ * rate); }

std::uint64_t Timeline::tick_stamp_us(std::int64_t tick, double rate) const {
  const double origin = phase().rings == Rings::boot_clock ? driver_loaded_ : -clock_step_;
  return to_u64(((static_cast<double>(tick) / rate) - origin) * 1e6);
}

std::int64_t Timeline::first_unseen_tick(double rate, std::int64_t kept, std::uint64_t seen_us) const {
  const std::int64_t newest = newest_tick(rate);
  const auto ticks = std::views::iota(newest - kept + 1, newest + 1);
  const auto is_seen = [&](std::int64_t tick) { return tick_stamp_us(tick, rate) <= seen_us; };
  const auto unseen = std::ranges::partition_point(ticks, is_seen);
  return unseen == ticks.end() ? newest + 1 : *unseen;
}

std::vector<double> Timeline::tick_means(std::string_view reading, double rate, std::int64_t first,
                                         std::size_t count) const {
  const Phase& state = phase();
  const double busy = lookup(state.busy, reading).value_or(0);
  const double idle = lookup(state.idle, reading).value_or(0);
  std::vector<double> means;
  means.reserve(count);
  for (std::int64_t tick = first; means.size() < count; ++tick) {
    const double from = static_cast<double>(tick - 1) / rate;
    const double to = static_cast<double>(tick) / rate;
    means.push_back(from < state.from ? mean(reading, from, to).value_or(0)
                                      : std::lerp(idle, busy, state.load->busy_seconds(from, to) / (to - from)));
  }
  return means;
}

std::optional<double> Timeline::mean_of_ticks(std::string_view reading, double rate, std::int64_t first,
                                              std::int64_t last) const {
  return mean(reading, static_cast<double>(first - 1) / rate, static_cast<double>(last) / rate);
}

std::vector<Process> Timeline::processes() const {
  std::vector<Process> present;
  for (Process process : phase().processes) {
    if (!process.pid_file.empty() && !(std::ifstream(process.pid_file) >> process.pid)) {
      continue;
    }
    if (process.foreign || is_running(process.pid)) {
      present.push_back(std::move(process));
    }
  }
  return present;
}

void keep_history(const Gpu& previous, double time, Gpu& next) {
  std::vector<Phase> phases(previous.phases.begin(), std::next(phase_at(previous, time)));
  const std::size_t first_new = phases.size();
  phases.insert(phases.end(), phase_at(next, time), next.phases.cend());
  phases[first_new].from = time;
  next.phases = std::move(phases);
}

}  // namespace standin
