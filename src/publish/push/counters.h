#pragma once

#include <map>
#include <optional>
#include <string>

#include "publish/publication.h"

namespace gpuwhy::publish::push {

// The metric of the catalogue that has the family's name, if one does.
std::optional<Metric> metric_of(const Family& family);

// When a running total was zero.
enum class CountedFrom : uint8_t { Serving, Unknown };

// The driver's and the kernel's counters are older than we are.
CountedFrom counted_from(const Family& family);

// Follows running totals from one message to the next, for protocols that want their rise or their start.
class Counters {
 public:
  struct Step {
    Time start;                  // of the unbroken run of totals that this one is in
    std::optional<double> rise;  // since the message before, if that is known
  };

  // Before each message.
  void begin(const Publication& publication);

  Step step(const std::string& name, const Point& point, CountedFrom from);

 private:
  struct Series {
    Time start;
    Time seen;
    double total = 0;
  };

  Time started_;
  std::optional<Time> now_;
  bool is_first_message_ = true;
  std::map<std::pair<std::string, Labels>, Series> series_;
};

}  // namespace gpuwhy::publish::push
