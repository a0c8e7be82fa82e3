#include "diagnose/window/phase_timeline.h"

#include "base/text.h"

namespace gpuwhy::diagnose {
namespace {

constexpr Duration kKeptFor = 10s;  // before a sample's start; stacks are joined to readings a window or two later

}  // namespace

void PhaseTimeline::add(const Sample& sample) {
  for (const Event& event : sample.events) {
    if (event.kind != EventKind::JobPhase || (!changes_.empty() && changes_.back().name == event.text)) continue;
    // Ranks write their marks a moment after they read the clock, so those of two may be out of order.
    changes_.push_back({changes_.empty() ? event.time : std::max(event.time, changes_.back().time), event.text});
  }
  if (changes_.empty()) return;
  const auto recent = std::ranges::upper_bound(changes_, sample.time - sample.span - kKeptFor, {}, &Change::time);
  if (recent != changes_.begin()) changes_.erase(changes_.begin(), recent - 1);
}

std::string_view PhaseTimeline::during(Time from, Time to) const {
  const auto next = std::ranges::upper_bound(changes_, from, {}, &Change::time);
  if (next == changes_.begin() || (next != changes_.end() && next->time < to)) return {};
  return (next - 1)->name;
}

bool names_validation(std::string_view phase) {
  return is_one_of(lowercase(phase), {"validation", "validate", "valid", "val", "evaluation", "evaluate", "eval"});
}

}  // namespace gpuwhy::diagnose
