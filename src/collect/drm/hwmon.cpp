#include "collect/drm/hwmon.h"

#include <algorithm>

#include "base/sprint.h"

namespace gpuwhy::collect::drm {
namespace {

// Some firmware fills a limit that it does not have with 0, or with 511 or 65535 degrees.
constexpr double kLowestLimit = 60;
constexpr double kHighestLimit = 150;

Sysfs first_monitor(const Sysfs& device) {
  const Sysfs all = device.in("hwmon");
  const auto names = all.names("hwmon");
  // A Data Center GPU Max has one for each tile as well, named "i915_gt0" and so on.
  const auto whole = std::ranges::find_if(
      names, [&](const std::string& name) { return all.in(name).text("name").find('_') == std::string::npos; });
  return whole == names.end() ? all : all.in(*whole);
}

}  // namespace

Hwmon::Hwmon(const Sysfs& device) : files_(first_monitor(device)) {
  for (const std::string& name : files_.names()) {
    if (!name.ends_with("_input") && !name.ends_with("_average")) continue;
    const std::string channel = name.substr(0, name.find('_'));
    labels_[channel] = files_.text(channel + "_label");
  }
}

std::string Hwmon::channel(std::string_view kind, std::initializer_list<std::string_view> labels) const {
  for (const std::string_view wanted : labels) {
    for (const auto& [name, label] : labels_) {
      if (label == wanted && name.starts_with(kind)) return name;
    }
  }
  return "";
}

Measured Hwmon::number(const std::string& channel, std::string_view item, double scale) const {
  return channel.empty() ? absent() : files_.number(sprint("{}_{}", channel, item), scale);
}

Thermometer Hwmon::thermometer(std::initializer_list<std::string_view> labels) {
  const std::string name = channel("temp", labels);
  Thermometer result{number(name, "input", kMilli)};
  if (!result.celsius) return result;
  if (!limits_.contains(name)) limits_[name] = number(name, "crit", kMilli).value_or(0);
  if (limits_[name] >= kLowestLimit && limits_[name] <= kHighestLimit) result.limit = limits_[name];
  return result;
}

Measured least_headroom(std::initializer_list<Thermometer> thermometers) {
  Measured least = absent();
  for (const Thermometer& one : thermometers) {
    if (one.celsius && one.limit) least = std::min(*one.limit - *one.celsius, least.value_or(kHighestLimit));
  }
  return least;
}

}  // namespace gpuwhy::collect::drm
