#include "ingest/nvidia_smi/csv/round_cutter.h"

#include <algorithm>

namespace gpuwhy::ingest {
namespace {

constexpr size_t kFewestAtUsualPace = 3;  // rounds of another size, for it to be believed
constexpr size_t kFewestAtAnotherPace = 12;
constexpr Duration kShortestLoss = 3s;

}  // namespace

std::optional<size_t> RoundCutter::take_round(bool has_ended) {
  const auto rows = times_.empty() ? std::nullopt : first_round(has_ended);
  if (rows) times_.erase(times_.begin(), times_.begin() + static_cast<ptrdiff_t>(*rows));
  return rows;
}

std::optional<size_t> RoundCutter::first_round(bool has_ended) {
  // While a GPU is missing, the row after the round shows whether it has come back.
  const size_t needed = std::min(expected_ + 1, gpus_);
  if (times_.size() < needed && !has_ended) return std::nullopt;
  size_t first = 1;
  while (first < std::min(times_.size(), needed) && step_to(first) <= least_pause_) ++first;
  if (first == expected_) return first;
  if (times_.size() <= (kFewestAtAnotherPace + 1) * gpus_ && !has_ended) return std::nullopt;

  const std::vector<Bunch> ahead = bunches();
  first = ahead.front().rows;
  size_t alike = 1;
  while (alike < ahead.size() && ahead[alike].rows == first) ++alike;
  // A GPU that falls off the bus is not back within seconds. Stalls as long as the usual pause look like that.
  const bool is_brief = alike < ahead.size() && ahead[alike].rows == gpus_ && expected_ == gpus_ &&
                        alike * first % gpus_ == 0 && times_[alike * first] - times_.front() < kShortestLoss;
  if (first <= gpus_ && !is_brief && is_steady(ahead, 0)) return expected_ = first;
  // Rows are missing if counting on would put whole rounds out of step with their pauses.
  const bool is_out_of_step = alike + 1 < ahead.size() && ahead[alike].rows == expected_ &&
                              ahead[alike + 1].rows == expected_ && alike * first % expected_ != 0;
  const bool precedes_a_loss = first < expected_ && !is_brief && is_steady(ahead, 1) && ahead[1].rows < expected_;
  if (first <= gpus_ && (is_out_of_step || precedes_a_loss)) return first;
  return std::min(expected_, times_.size());
}

std::vector<RoundCutter::Bunch> RoundCutter::bunches() const {
  std::vector<Bunch> found{{.rows = 1}};
  for (size_t row = 1; row < times_.size(); ++row) {
    if (step_to(row) > least_pause_) {
      found.back().pause = step_to(row);
      found.emplace_back();
    }
    ++found.back().rows;
  }
  return found;
}

// Whether bunches of one size come at an even pace from here on, which stalls do not.
bool RoundCutter::is_steady(const std::vector<Bunch>& bunches, size_t from) const {
  std::vector<Duration> pauses;
  for (size_t i = from; i < bunches.size() && bunches[i].rows == bunches[from].rows; ++i)
    pauses.push_back(bunches[i].pause.value_or(pauses.empty() ? usual_pause_ : pauses.back()));
  const auto keep_pace = [&](size_t count, Duration pace) {
    return pauses.size() >= count &&
           std::all_of(pauses.begin() + 1, pauses.begin() + static_cast<ptrdiff_t>(count),
                       [&](Duration pause) { return 5 * std::chrono::abs(pause - pace) <= pace; });
  };
  // Halves of rounds can pass for rounds, so it takes more of them.
  const bool divides_a_round = !pauses.empty() && bunches[from].rows < expected_ && expected_ % bunches[from].rows == 0;
  if (keep_pace(kFewestAtUsualPace + (divides_a_round ? 1 : 0), usual_pause_)) return true;
  return pauses.size() >= kFewestAtAnotherPace && (!divides_a_round || keep_pace(kFewestAtAnotherPace, pauses[1]));
}

}  // namespace gpuwhy::ingest
