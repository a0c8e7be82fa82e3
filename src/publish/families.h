#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "publish/label_set.h"

// Metrics as Prometheus sees them.
namespace gpuwhy::publish {

struct Point {
  LabelSet labels;
  double value = 0;
};

struct Family {
  enum class Type : uint8_t { Gauge, Counter };

  std::string name;
  Type type = Type::Gauge;
  std::string help;
  std::vector<Point> points;
};

using Families = std::vector<Family>;

}  // namespace gpuwhy::publish
