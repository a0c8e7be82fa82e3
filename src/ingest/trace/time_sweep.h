#pragma once

#include <algorithm>
#include <array>

#include "ingest/trace/trace.h"
#include "model/kernels/kernel_profile.h"

namespace gpuwhy::ingest::trace {

// Divides a GPU's time among events that may overlap. It is given each event once it has moved to that event's start.
class TimeSweep {
 public:
  // In the order in which they claim a moment.
  enum Lane : uint8_t { kCompute, kCommunication, kHostCopy, kOtherCopy, kLanes };

  explicit TimeSweep(Nanos start) : now_(start) {}

  void add(Lane lane, Nanos end) { busy_until_[lane] = std::max(busy_until_[lane], end); }

  Nanos now() const { return now_; }
  Nanos busy_until() const { return std::max(now_, std::ranges::max(busy_until_)); }

  // Returns the time passed over.
  TimeSplit move_to(Nanos time) {
    std::array<double, kLanes> own{};
    Nanos claimed = now_;
    for (size_t lane = 0; lane < kLanes; ++lane) {
      const Nanos until = std::clamp(busy_until_[lane], claimed, time);
      own[lane] = seconds_of(until - claimed);
      claimed = until;
    }
    const Nanos both = std::clamp(std::min(busy_until_[kCompute], busy_until_[kCommunication]), now_, time);
    return {.compute = own[kCompute],
            .communication = own[kCommunication],
            .copies = own[kHostCopy] + own[kOtherCopy],
            .idle = seconds_of(time - claimed),
            .overlapped_communication = seconds_of(both - std::exchange(now_, time)),
            .host_copies = own[kHostCopy]};
  }

 private:
  Nanos now_;
  std::array<Nanos, kLanes> busy_until_{};
};

}  // namespace gpuwhy::ingest::trace
