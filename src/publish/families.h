#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

// Metrics as Prometheus sees them.
namespace gpuwhy::publish {

// Names and values. A value is printable() and never empty.
using Labels = std::vector<std::pair<std::string, std::string>>;

struct Point {
  Labels labels;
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
