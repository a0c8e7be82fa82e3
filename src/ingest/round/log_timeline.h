#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "ingest/text/timestamp.h"
#include "model/sample.h"

namespace gpuwhy::ingest {

// Whether the logger was not running during a step between two ticks. `neighbour` is the longest step near it.
bool is_gap(Duration step, Duration neighbour);

// Gives a log's ticks a time that never runs backwards, and a span: the time since the tick before, unless the
// logger was plainly not running then.
class LogTimeline {
 public:
  explicit LogTimeline(std::optional<Duration> interval) : interval_(interval) {}

  struct Placement {
    Time time;
    Duration span{};
    bool continues = true;  // false after a gap or a clock that was set back
  };

  // `next` is the stamp of the tick after this one, and `last` says that there is no such tick.
  // `length` is the tick's own, where a log with no times gives it.
  Placement place(const std::optional<Timestamp>& stamp, const std::optional<Timestamp>& next, bool last,
                  std::optional<Duration> length = std::nullopt);

  std::vector<std::string> notes() const;

 private:
  Placement place_stamped(Time stamp, std::optional<Duration> step_after);
  Duration usual_step() const;

  std::optional<Duration> interval_;
  std::optional<Time> previous_;
  bool has_stamps_ = false;
  Duration shift_{};
  std::deque<Duration> recent_steps_;
  bool assumed_interval_ = false;
  int gaps_ = 0;
  Duration gap_time_{};
  int steps_back_ = 0;
};

}  // namespace gpuwhy::ingest
