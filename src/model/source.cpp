#include "model/source.h"

#include "base/units.h"

namespace gpuwhy::inline model {

std::string describe_time(Time time, TimeBase base) {
  if (base == TimeBase::Relative) return human_duration(to_seconds(time)) + " in";
  return format_date_time(time) + (base == TimeBase::Utc ? " UTC" : "");
}

}  // namespace gpuwhy::inline model
