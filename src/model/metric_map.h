#pragma once

#include <algorithm>
#include <initializer_list>
#include <utility>
#include <vector>

#include "model/metric.h"

namespace gpuwhy::inline model {

// Values by metric, in the catalogue's order. It is one block of memory, since one is built for each GPU at each tick.
template <typename Value>
class MetricMap {
 public:
  using Entry = std::pair<Metric, Value>;

  MetricMap() = default;
  MetricMap(std::initializer_list<Entry> entries) {
    for (const auto& [metric, value] : entries) (*this)[metric] = value;
  }

  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }
  void reserve(size_t count) { entries_.reserve(count); }

  auto find(Metric metric) const {
    const auto found = std::ranges::lower_bound(entries_, metric, {}, &Entry::first);
    return found != end() && found->first == metric ? found : end();
  }
  bool contains(Metric metric) const { return find(metric) != end(); }

  // Adds the metric if it is not there, which is quickest in the catalogue's order.
  Value& operator[](Metric metric) {
    if (entries_.empty() || entries_.back().first < metric) return entries_.emplace_back(metric, Value{}).second;
    const auto found = std::ranges::lower_bound(entries_, metric, {}, &Entry::first);
    return (found->first == metric ? found : entries_.emplace(found, metric, Value{}))->second;
  }

 private:
  std::vector<Entry> entries_;
};

}  // namespace gpuwhy::inline model
