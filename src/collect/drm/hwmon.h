#pragma once

#include <map>
#include <string>

#include "collect/drm/sysfs.h"

namespace gpuwhy::collect::drm {

struct Thermometer {
  Measured celsius = absent();
  Measured limit = absent();  // at which the GPU slows down
};

// A GPU's hardware monitor. Channel numbers differ between cards, so sensors are found by their labels.
class Hwmon {
 public:
  explicit Hwmon(const Sysfs& device);

  const Sysfs& files() const { return files_; }

  // Such as "temp2": the channel of this kind with the first of these labels. "" stands for no label.
  std::string channel(std::string_view kind, std::initializer_list<std::string_view> labels) const;

  // `item` is what follows the channel in the file's name. Unsupported for an empty channel.
  Measured number(const std::string& channel, std::string_view item, double scale) const;

  Thermometer thermometer(std::initializer_list<std::string_view> labels);

 private:
  Sysfs files_;
  std::map<std::string, std::string> labels_;  // by channel
  std::map<std::string, double> limits_;       // which never change
};

// Degrees left to the nearest limit.
Measured least_headroom(std::initializer_list<Thermometer> thermometers);

}  // namespace gpuwhy::collect::drm
