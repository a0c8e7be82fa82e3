#include "view/text/phases_text.h"

#include <algorithm>

#include "base/text.h"
#include "base/units.h"
#include "view/text/time_text.h"

namespace gpuwhy::view {
namespace {

using diagnose::Phase;
using diagnose::PhaseKind;

// A phase with the times that are shown for it.
struct ShownPhase {
  const Phase* phase;
  Time from;
  Time to;
  double seconds;  // covered by readings
};

bool is_a_pause(const Phase& phase) {
  return (phase.kind == PhaseKind::Idle || phase.kind == PhaseKind::Stall) && !phase.window.work_pattern.worked;
}

bool is_unbroken_work(const Phase& phase) {
  const GpuWindow& window = phase.window;
  return (phase.kind == PhaseKind::Steady || phase.kind == PhaseKind::Gaps) && window.work_pattern.worked &&
         !window.summarized && to_seconds(window.end - window.start) < window.seconds + 1;
}

// The engine's phases end with its windows, but findings measure a pause to the exact reading. So a pause gets the idle
// readings at the edges of the work beside it.
std::vector<ShownPhase> with_exact_pauses(const std::vector<Phase>& phases) {
  std::vector<ShownPhase> shown;
  shown.reserve(phases.size());
  for (const Phase& phase : phases)
    shown.push_back({&phase, phase.window.start, phase.window.end, phase.window.seconds});
  for (size_t i = 1; i < phases.size(); ++i) {
    const Phase& earlier = phases[i - 1];
    const Phase& later = phases[i];
    if (std::chrono::abs(later.window.start - earlier.window.end) > 1ms) continue;
    const double shift = is_a_pause(earlier) && is_unbroken_work(later)   ? later.window.work_pattern.lead
                         : is_unbroken_work(earlier) && is_a_pause(later) ? -earlier.window.work_pattern.tail
                                                                          : 0;
    if (shift >= shown[i].seconds || -shift >= shown[i - 1].seconds) continue;
    shown[i - 1].to = shown[i].from = later.window.start + from_seconds(shift);
    shown[i - 1].seconds += shift;
    shown[i].seconds -= shift;
  }
  return shown;
}

// JSON's name, "gaps", would read here as gaps in the log.
std::string phase_name(PhaseKind kind) { return kind == PhaseKind::Gaps ? "partly busy" : std::string(name_of(kind)); }

std::string load_phrase(const ShownPhase& shown) {
  const GpuWindow& window = shown.phase->window;
  const auto busy = window.mean(Metric::Utilization);
  if (!busy || shown.phase->kind == PhaseKind::Idle) return "";
  return percent(std::min(1.0, *busy * ratio(window.seconds, shown.seconds).value_or(1))) + " busy";
}

std::string state_phrase(const Phase& phase) {
  const State state = phase.window.state();
  const bool says_more = state != State::Busy && (phase.kind == PhaseKind::Steady || phase.kind == PhaseKind::Stall);
  if (!says_more) return "";
  return state == State::Waiting ? "with short gaps" : std::string(name_of(state));
}

void add_rows(PhaseTable& phases, const diagnose::GpuRun& gpu, Time start) {
  const auto add = [&](Time from, Time to, std::vector<Cell> cells) {
    cells.insert(cells.begin(), {offset_phrase(from - start), Tone::Faint});
    cells.insert(cells.begin() + 2, {human_duration(to_seconds(to - from))});
    cells.resize(phases.table.header.size());
    phases.table.rows.push_back(std::move(cells));
    phases.times.emplace_back(from, to);
  };
  for (const ShownPhase& shown : with_exact_pauses(gpu.phases)) {
    const Time from = std::max(shown.from, start);
    if (shown.to <= from) continue;  // it is only the time before the first reading
    if (!phases.times.empty() && from - phases.times.back().second >= 1s)
      add(phases.times.back().second, from, {{"no readings", Tone::Faint}});
    const bool has_two_lengths = read_differently(shown.seconds, to_seconds(shown.to - from));
    add(from, shown.to,
        {{phase_name(shown.phase->kind)},
         {load_phrase(shown)},
         {state_phrase(*shown.phase)},
         {has_two_lengths ? "readings cover " + human_duration(shown.seconds) : "", Tone::Faint}});
  }
}

}  // namespace

// Of the GPU that the first finding is about; ranks go through their phases together.
PhaseTable phase_table_of(const diagnose::Diagnosis& diagnosis) {
  constexpr double kShortestRunWithPhases = 60;
  const diagnose::Run& run = diagnosis.run;
  const bool has_subject = !diagnosis.findings.empty() && !diagnosis.findings.front().gpus.empty();
  const diagnose::GpuRun& gpu = has_subject ? *run.find(diagnosis.findings.front().gpus.front()->id) : run.gpus.front();
  const bool one_job = run.gpus.size() == 1 || run.gpus_of(gpu.active.job()).size() == run.gpus.size();
  const auto eventful =
      std::ranges::count_if(gpu.phases, [](const Phase& phase) { return phase.kind != PhaseKind::Idle; });
  if (!one_job || eventful < 2 || run.seconds < kShortestRunWithPhases) return {};
  PhaseTable phases{.table = {.header = {"From", "Phase", "Length", "Load", "State", "Note"}},
                    .gpu = static_cast<size_t>(&gpu - &run.gpus.front()),
                    .whose = run.gpus.size() > 1 ? gpu_label(gpu.gpu()) : ""};
  add_rows(phases, gpu, timeline_start(run));
  return phases;
}

}  // namespace gpuwhy::view
