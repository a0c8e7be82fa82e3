#include "diagnose/window/phases.h"

#include "diagnose/thresholds.h"

namespace gpuwhy::diagnose {
namespace {

constexpr double kStallShare = 0.25;  // of the run: a pause this long is no gap between steps

using namespace threshold;

constexpr double kPauseWithinWork = 10;  // seconds; a shorter pause between spells of work is waiting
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

Phases coarsened(Phases phases, size_t most) {
  while (phases.size() > 1) {
    const size_t shortest = shortest_of(phases);
    const GpuWindow& window = phases[shortest].window;
    if (phases.size() <= most && window.seconds >= kShortestPhase && window.ticks >= kFewestReadings) break;
    absorb(phases, shortest);
  }
  if (!phases.empty()) absorb_pauses_among_gaps(phases);
  return phases;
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
  if (stretches_.size() > 1 && !stretches_.back().window.work_pattern.worked)
    stretches_.back().window = as_pause_within_work(std::move(stretches_.back().window));
  if (stretches_.size() == kMostStretches) absorb(stretches_, shortest_of(stretches_));
  stretches_.push_back({kind, window});
}

GpuWindow merged(std::span<const Phase> stretches) {
  GpuWindow window;
  for (const Phase& stretch : stretches) window.merge(stretch.window);
  return window;
}

GpuWindow as_pause_within_work(GpuWindow pause) {
  if (pause.seconds >= kPauseWithinWork) return pause;
  const auto seconds = [&](State state) -> double& { return pause.states[static_cast<size_t>(state)]; };
  seconds(State::Waiting) += std::exchange(seconds(State::Held), 0);
  if (!pause.metrics.has(Metric::MemoryUsed)) seconds(State::Waiting) += std::exchange(seconds(State::Idle), 0);
  return pause;
}

Phases phases_of(Phases stretches, size_t first, size_t end) {
  GpuWindow start_up = merged(std::span(stretches).subspan(first, end - first));
  Phases phases;
  GpuWindow idle = merged(std::span(stretches).first(first));
  // Idle time that is too short for a phase of its own counts with the start-up.
  if (!start_up.empty() && start_up.seconds + (idle.seconds < kShortestPhase ? idle.seconds : 0) >= kShortestPhase) {
    if (idle.seconds < kShortestPhase) {
      idle.merge(start_up);
      start_up = std::move(idle);
    } else {
      phases.push_back({PhaseKind::Idle, std::move(idle)});
    }
    phases.push_back({PhaseKind::StartUp, std::move(start_up)});
    stretches.erase(stretches.begin(), stretches.begin() + static_cast<ptrdiff_t>(end));
  }
  stretches = coarsened(std::move(stretches), kMostPhases - phases.size());
  stretches.insert(stretches.begin(), std::move_iterator(phases.begin()), std::move_iterator(phases.end()));
  phases = std::move(stretches);
  if (phases.empty()) return phases;
  // A stall has work on both sides, unless it spins.
  for (Phase* outer : {&phases.front(), &phases.back()}) {
    if (outer->kind == PhaseKind::Stall && outer->window.state() == State::Held) outer->kind = PhaseKind::Idle;
  }
  return phases;
}

}  // namespace gpuwhy::diagnose
