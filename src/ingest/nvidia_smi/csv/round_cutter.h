#pragma once

#include <optional>
#include <vector>

#include "base/time.h"

namespace gpuwhy::ingest {

// Divides rows that do not name their GPU into rounds, from their times.
//
// nvidia-smi pauses between rounds. But a busy driver also stalls it inside one, for seconds at worst, and it may then
// start the next round at once. So rounds are counted off, and a pause ends one early only if the rounds after it
// bear that out.
class RoundCutter {
 public:
  // A step of over `least_pause` is a pause. Between rounds it is `usual_pause`.
  RoundCutter(size_t gpus, Duration least_pause, Duration usual_pause)
      : gpus_(gpus), expected_(gpus), least_pause_(least_pause), usual_pause_(usual_pause) {}

  void add(Time time) { times_.push_back(time); }

  // Until then, take_round() has nothing to give unless the log has ended.
  bool has_a_rounds_worth() const { return times_.size() >= expected_; }

  // Removes the first round and says how many rows it has. Nothing until that can be told, or if there are no rows.
  std::optional<size_t> take_round(bool has_ended);

 private:
  // Rows with no pause among them.
  struct Bunch {
    size_t rows = 0;
    std::optional<Duration> pause;  // after it; none at the end
  };

  std::optional<size_t> first_round(bool has_ended);
  std::vector<Bunch> bunches() const;
  bool is_steady(const std::vector<Bunch>& bunches, size_t from) const;
  Duration step_to(size_t row) const { return std::chrono::abs(times_[row] - times_[row - 1]); }

  size_t gpus_;
  size_t expected_;  // fewer than gpus_ while one is missing
  Duration least_pause_;
  Duration usual_pause_;
  std::vector<Time> times_;
};

}  // namespace gpuwhy::ingest
