#include "collect/intel/gt.h"

#include <algorithm>

#include "base/text.h"

namespace gpuwhy::collect::intel {
namespace {

using namespace drm;

// The set of reasons differs by product, so they are sorted by their names.
std::optional<Metric> metric_for(std::string_view reason) {
  if (contains(reason, "prochot")) return Metric::ThrottleHardware;
  if (contains_any(reason, {"thermal", "ratl"})) return Metric::ThrottleThermal;
  if (contains_any(reason, {"pl1", "pl2", "pl4", "tdc", "iccmax"})) return Metric::ThrottlePowerCap;
  return std::nullopt;
}

}  // namespace

Gt::Gt(const Card& card, const Sysfs& device) : clocks_(device), reasons_(device), idle_base_(device) {
  if (card.driver == "xe") {
    clocks_ = device.in("tile0/gt0/freq0");
    clock_suffix_ = "_freq";
    highest_name_ = "rp0";
    reasons_ = clocks_.in("throttle");
    reason_prefix_ = "reason_";
    // A tile's second GT does only video.
    for (const std::string& tile : device.names("tile")) {
      const auto gts = device.in(tile).names("gt");
      if (!gts.empty()) idle_files_.push_back(sprint("{}/{}/gtidle/idle_residency_ms", tile, gts.front()));
    }
  } else {
    idle_base_ = device.at(card.folder);
    const bool by_gt = idle_base_.has("gt/gt0/rps_act_freq_mhz");
    clocks_ = by_gt ? idle_base_.in("gt/gt0") : idle_base_;
    clock_prefix_ = by_gt ? "rps_" : "gt_";
    clock_suffix_ = "_freq_mhz";
    highest_name_ = "RP0";
    reasons_ = clocks_;
    reason_prefix_ = "throttle_reason_";
    for (const std::string& gt : idle_base_.in("gt").names("gt"))
      idle_files_.push_back(sprint("gt/{}/rc6_residency_ms", gt));
    if (!by_gt) idle_files_ = {"power/rc6_residency_ms"};
  }
  reason_names_ = reasons_.names(reason_prefix_);
}

void Gt::read_clock(Observation& gpu, Time now) const {
  const auto hertz = [&](std::string_view name) {
    return clocks_.number(sprint("{}{}{}", clock_prefix_, name, clock_suffix_), kMega);
  };
  const Measured actual = hertz("act");
  const Measured allowed = hertz("max");
  const Measured highest = if_positive(hertz(highest_name_));
  add(gpu, Metric::SmClock, actual, now);
  add(gpu, Metric::GraphicsClock, actual, now);
  add(gpu, Metric::SmClockMax, highest, now);
  add(gpu, Metric::GraphicsClockMax, highest, now);
  add(gpu, Metric::ThrottleClockSetting,
      actual && allowed && highest ? Measured(*allowed < *highest && *actual >= *allowed ? 1 : 0) : absent(), now);
}

void Gt::read_throttles(Observation& gpu, Time now) const {
  // One read says that there is no reason at all, and each read wakes the GT.
  const Measured any = reasons_.number(reason_prefix_ == "reason_" ? "status" : "throttle_reason_status");
  for (const Metric metric : {Metric::ThrottlePowerCap, Metric::ThrottleThermal, Metric::ThrottleHardware}) {
    Measured active = absent();
    for (const std::string& name : reason_names_) {
      if (metric_for(name) != metric) continue;
      const Measured flag = any == 0.0 ? any : reasons_.share(name, 1);
      active = flag ? std::max(*flag, active.value_or(0)) : first_of(active, flag);
    }
    add(gpu, metric, active, now);
  }
}

Measured Gt::awake_share(Time now) {
  const auto before = std::exchange(idle_seconds_, {});
  const auto since = std::exchange(idle_read_at_, std::nullopt);
  for (const std::string& file : idle_files_) {
    const Measured seconds = idle_base_.number(file, kMilli);
    if (!seconds) return seconds;
    idle_seconds_.push_back(*seconds);
  }
  if (idle_files_.empty()) return absent();
  idle_read_at_ = now;
  if (!since || now <= *since) return absent(Absence::Stale);
  double least_idle = 1;
  for (size_t i = 0; i < before.size(); ++i)
    least_idle = std::min(least_idle, (idle_seconds_[i] - before[i]) / to_seconds(now - *since));
  return least_idle < 0 ? absent(Absence::Stale) : Measured(1 - least_idle);
}

}  // namespace gpuwhy::collect::intel
