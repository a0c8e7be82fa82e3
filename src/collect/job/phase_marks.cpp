#include "collect/job/phase_marks.h"

#include <algorithm>
#include <limits>

#include "base/safe_text.h"
#include "base/text.h"
#include "os/file.h"

namespace gpuwhy::collect {
namespace {

constexpr size_t kLongestName = 40;
constexpr size_t kMostProcesses = 1024;
constexpr size_t kMostChangesPerTick = 2000;  // beyond that, a phase is far shorter than any reading of a GPU
constexpr double kLatestTime = 1e11;          // Unix seconds; more would overflow

bool is_running(int pid) { return os::path_exists(sprint("/proc/{}", pid)); }

}  // namespace

bool PhaseMarks::take(std::string_view line, Duration wall_ahead) {
  const std::vector<std::string_view> words = split_words(line);
  if (words.size() < 3 || words[0] != "phase") return false;
  const auto number = parse_integer(words[1]);
  const auto seconds = parse_number(words[2]);
  if (!number || *number <= 0 || *number > std::numeric_limits<int>::max()) return false;
  if (!seconds || *seconds < 0 || *seconds > kLatestTime) return false;
  const int pid = static_cast<int>(*number);
  const std::string name = join({words.begin() + 3, words.end()}, " ");
  const std::string before = current();
  std::erase_if(open_, [&](const OpenPhase& phase) { return phase.pid == pid; });
  if (!name.empty() && open_.size() < kMostProcesses)
    open_.push_back({pid, shortened(printable(name), kLongestName), is_running(pid)});
  note_change(before, Time{from_seconds(*seconds)} - wall_ahead);
  return true;
}

void PhaseMarks::note_change(const std::string& before, Time time) {
  if (current() == before || changes_.size() >= kMostChangesPerTick) return;
  // The rest of the tick then counts for no phase.
  const bool is_the_last = changes_.size() + 1 == kMostChangesPerTick;
  changes_.push_back({.kind = EventKind::JobPhase, .time = time, .text = is_the_last ? "" : current()});
}

void PhaseMarks::add_events(Sample& sample) {
  // A rank that is killed never leaves its phase.
  std::erase_if(open_, [](const OpenPhase& phase) { return phase.is_here && !is_running(phase.pid); });
  if (!open_.empty() || is_in_a_phase_ || !changes_.empty())
    changes_.push_back({.kind = EventKind::JobPhase, .time = sample.time, .text = current()});
  is_in_a_phase_ = !open_.empty();
  for (Event& change : changes_) {
    change.time = std::min(change.time, sample.time);  // another machine's clock may be ahead
    sample.events.push_back(std::move(change));
  }
  changes_.clear();
}

}  // namespace gpuwhy::collect
