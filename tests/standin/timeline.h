// A scripted GPU as one call sees it: its readings now, and their history. Times are Unix seconds.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "scenario.h"

namespace standin {

// Utilization is measured in slots of 1/6 s, and a slot is reported only once it has ended.
constexpr double slots_per_second = 6;
constexpr std::int64_t slots_kept = 72;

constexpr double bytes_per_mib = 1024.0 * 1024.0;

// Rounds to nearest and wraps like a hardware counter.
std::uint64_t to_u64(double value);
std::uint32_t to_u32(double value);

class Timeline {
 public:
  Timeline(const Gpu& gpu, std::size_t index, double driver_loaded, double now, double clock_step)
      : gpu_(&gpu), index_(index), driver_loaded_(driver_loaded), now_(now), clock_step_(clock_step) {}

  [[nodiscard]] const Gpu& gpu() const { return *gpu_; }
  [[nodiscard]] std::size_t index() const { return index_; }
  [[nodiscard]] double now() const { return now_; }
  [[nodiscard]] const Phase& phase() const;
  [[nodiscard]] bool mig_enabled() const { return current("mig").value_or(0) != 0; }

  // Each of these has no value when the reading is unsupported now.
  [[nodiscard]] std::optional<double> current(std::string_view reading) const;
  [[nodiscard]] std::optional<double> mean(std::string_view reading, double from, double to) const;
  // The integral since the driver was loaded, times `scale`.
  [[nodiscard]] std::optional<double> total(std::string_view reading, double scale) const;
  [[nodiscard]] std::optional<double> seconds_throttled(std::uint64_t reason_mask) const;
  [[nodiscard]] std::optional<double> energy_mj() const;
  [[nodiscard]] std::optional<double> average_power_w() const { return mean("power_w", now_ - 1, now_); }

  // Tick N of a ring ends at N / rate. These are the newest that has ended, and its ring timestamp.
  [[nodiscard]] std::int64_t newest_tick(double rate) const;
  [[nodiscard]] std::uint64_t tick_stamp_us(std::int64_t tick, double rate) const;
  // The oldest of the `kept` newest ticks that is stamped after `seen_us`; past the newest if none is.
  [[nodiscard]] std::int64_t first_unseen_tick(double rate, std::int64_t kept, std::uint64_t seen_us) const;
  [[nodiscard]] std::optional<double> mean_of_ticks(std::string_view reading, double rate, std::int64_t first,
                                                    std::int64_t last) const;
  // Of each of `count` ticks, from `first` on.
  [[nodiscard]] std::vector<double> tick_means(std::string_view reading, double rate, std::int64_t first,
                                               std::size_t count) const;

  // Those on the GPU now, with `pid` filled in.
  [[nodiscard]] std::vector<Process> processes() const;

 private:
  const Gpu* gpu_;
  std::size_t index_;
  double driver_loaded_, now_, clock_step_;
};

// Makes `next` take over from `previous` at `time`, so that editing a scenario neither rewrites the
// rings nor makes a counter jump.
void keep_history(const Gpu& previous, double time, Gpu& next);

}  // namespace standin
