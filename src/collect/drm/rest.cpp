#include "collect/drm/rest.h"

#include <algorithm>

namespace gpuwhy::collect::drm {
namespace {

constexpr Duration kTimeToSuspend = 2s;
constexpr Duration kAfterFailedRest = 1min;
constexpr Duration kLongestWithoutRest = 15min;

}  // namespace

bool RestPolicy::is_resting(Time now, double sign_of_use) {
  if (!rest_until_) return false;
  if (now < *rest_until_ && sign_of_use == sign_of_use_) return true;
  if (now >= *rest_until_) idle_before_rest_ = std::clamp(idle_before_rest_ * 2, kAfterFailedRest, kLongestWithoutRest);
  rest_until_.reset();
  idle_since_.reset();
  return false;
}

void RestPolicy::consider(Time now, std::optional<Duration> timer, double sign_of_use) {
  if (!timer) {
    idle_since_.reset();
    return;
  }
  if (!idle_since_) idle_since_ = now;
  if (now - *idle_since_ < idle_before_rest_) return;
  rest_until_ = now + *timer + kTimeToSuspend;
  sign_of_use_ = sign_of_use;
}

}  // namespace gpuwhy::collect::drm
