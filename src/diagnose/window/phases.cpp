#include "diagnose/window/phases.h"

#include "diagnose/thresholds.h"

namespace gpuwhy::diagnose {
namespace {

constexpr double kStallShare = 0.25;  // of the run: a pause this long is no gap between steps

using namespace threshold;

constexpr double kLongestStartUp = 1200;
constexpr double kStartUpMemory = 0.80;  // it begins with less than this share of the job's memory
using Phases = std::vector<Phase>;

constexpr size_t kMostStretches = 96;
constexpr size_t kMostPhases = 12;

void join_with_next(Phases& phases, size_t first) {
  phases[first].window.merge(phases[first + 1].window);
  phases[first].kind = phase_kind_of(phases[first].window);
  phases.erase(phases.begin() + static_cast<ptrdiff_t>(first) + 1);
}

size_t shortest_of(const Phases& phases) {
  return std::ranges::min_element(phases, {}, [](const Phase& phase) { return phase.window.seconds; }) - phases.begin();
}

// Into its shorter neighbour, so that work and pauses that alternate become one phase of gaps, and do not eat away
// at the steady one beside them.
void absorb(Phases& phases, size_t at) {
  const bool backwards =
      at + 1 == phases.size() || (at > 0 && phases[at - 1].window.seconds <= phases[at + 1].window.seconds);
  if (backwards) --at;
  join_with_next(phases, at);
  if (at + 1 < phases.size() && phases[at].kind == phases[at + 1].kind) join_with_next(phases, at);
  if (at > 0 && phases[at - 1].kind == phases[at].kind) join_with_next(phases, at - 1);
}

// Between two phases of gaps, a pause that is no large part of the run is one more gap.
void absorb_pauses_among_gaps(Phases& phases) {
  const double longest = kStallShare * to_seconds(phases.back().window.end - phases.front().window.start);
  for (size_t i = 1; i + 1 < phases.size(); ++i) {
    const State state = phases[i].window.state();
    const bool among_gaps = phases[i - 1].kind == PhaseKind::Gaps && phases[i + 1].kind == PhaseKind::Gaps;
    if (!among_gaps || (state != State::Idle && state != State::Held) || phases[i].window.seconds > longest) continue;
    join_with_next(phases, --i);
    join_with_next(phases, i);
    phases[i].kind = PhaseKind::Gaps;
  }
}

// As against a job that was met in mid-run, during a bad spell.
bool looks_like_a_start(const GpuWindow& early, const GpuWindow& next) {
  if (!early.processes.empty() && early.processes.front().described().started) {
    return early.start - *early.processes.front().described().started < from_seconds(kLongestStartUp);
  }
  return below(ratio(early.metrics.min(Metric::MemoryUsed), next.metrics.max(Metric::MemoryUsed)), kStartUpMemory);
}

void name_the_start_up(Phases& phases) {
  const auto is = [](PhaseKind kind) { return [kind](const Phase& phase) { return phase.kind == kind; }; };
  const auto first = std::ranges::find_if_not(phases, is(PhaseKind::Idle));
  const auto merged_until = [&](Phases::iterator end) {
    GpuWindow window;
    std::for_each(first, end, [&](const Phase& phase) { window.merge(phase.window); });
    return window;
  };
  // Up to the steady work if that is much the longer part; otherwise up to the first work of any kind.
  auto end = std::find_if(first, phases.end(), is(PhaseKind::Steady));
  if (end == phases.end() ||
      merged_until(end).seconds > std::min(kLongestStartUp, merged_until(phases.end()).seconds / 3)) {
    end = std::find_if_not(first, phases.end(), is(PhaseKind::Stall));
  }
  if (end == first || end == phases.end() || end->kind == PhaseKind::Idle || end->kind == PhaseKind::Unknown) return;
  GpuWindow early = merged_until(end);
  if (early.seconds > kLongestStartUp || (first == phases.begin() && !looks_like_a_start(early, end->window))) return;
  *first = {PhaseKind::StartUp, std::move(early)};
  phases.erase(first + 1, end);
}

}  // namespace

std::string_view name_of(PhaseKind kind) {
  constexpr std::array kNames{"start-up", "steady", "gaps", "stall", "idle", "unknown"};
  return kNames[static_cast<size_t>(kind)];
}

PhaseKind phase_kind_of(const GpuWindow& window) {
  const State state = window.state();
  if (state == State::Unknown) return PhaseKind::Unknown;
  if (state == State::Spinning) return PhaseKind::Stall;
  if (state == State::CodecBound || at_least(window.mean(Metric::Utilization), kFullyBusy)) return PhaseKind::Steady;
  if (at_least(window.mean(Metric::Utilization), kNoWork)) return PhaseKind::Gaps;
  return state == State::Idle ? PhaseKind::Idle : PhaseKind::Stall;
}

void PhaseTracker::add(const GpuWindow& window, PhaseKind kind) {
  if (!stretches_.empty() && stretches_.back().kind == kind) {
    stretches_.back().window.merge(window);
    return;
  }
  if (stretches_.size() == kMostStretches) absorb(stretches_, shortest_of(stretches_));
  stretches_.push_back({kind, window});
}

Phases PhaseTracker::phases() && {
  Phases phases = std::move(stretches_);
  while (phases.size() > 1) {
    const size_t shortest = shortest_of(phases);
    const GpuWindow& window = phases[shortest].window;
    if (phases.size() <= kMostPhases && window.seconds >= kShortestPhase && window.ticks >= kFewestReadings) break;
    absorb(phases, shortest);
  }
  if (phases.empty()) return phases;
  absorb_pauses_among_gaps(phases);
  name_the_start_up(phases);
  // A stall has work on both sides, unless it spins.
  for (Phase* end : {&phases.front(), &phases.back()}) {
    if (end->kind == PhaseKind::Stall && end->window.state() == State::Held) end->kind = PhaseKind::Idle;
  }
  return phases;
}

}  // namespace gpuwhy::diagnose
