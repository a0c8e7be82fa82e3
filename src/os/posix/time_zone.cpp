#include "os/time_zone.h"

#include <ctime>

namespace gpuwhy::os {

Time in_local_zone(Time utc) {
  const time_t seconds = std::chrono::floor<std::chrono::seconds>(utc).time_since_epoch().count();
  tm local{};
  return localtime_r(&seconds, &local) != nullptr ? utc + std::chrono::seconds(local.tm_gmtoff) : utc;
}

}  // namespace gpuwhy::os
