#pragma once

#include <optional>

#include "base/time.h"

namespace gpuwhy::collect::drm {

// Each reading restarts the timer after which an idle GPU falls asleep. So one that could sleep is left unread for
// longer than that timer. If it stays awake even so, something else keeps it up, and rests become rare.
class RestPolicy {
 public:
  // `sign_of_use` is any figure that can be had without the GPU, and changes when someone starts to use it.
  bool is_resting(Time now, double sign_of_use);

  // After each reading. `timer` is absent if the GPU works, or cannot sleep for another reason.
  void consider(Time now, std::optional<Duration> timer, double sign_of_use);

  void fell_asleep() { *this = {}; }

 private:
  std::optional<Time> idle_since_;
  std::optional<Time> rest_until_;
  double sign_of_use_ = 0;
  Duration idle_before_rest_ = 12s;  // longer than a plain `explain`, and than the pauses between steps
};

}  // namespace gpuwhy::collect::drm
