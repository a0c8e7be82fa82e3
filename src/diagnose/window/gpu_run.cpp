#include "diagnose/window/gpu_run.h"

#include "diagnose/thresholds.h"

namespace gpuwhy::diagnose {
namespace {

constexpr double kPauseWithinWork = 10;  // a shorter pause between spells of work is waiting

bool shows_work(const GpuWindow& window) {
  const State state = window.state();
  return window.work_pattern.worked || state == State::CodecBound || state == State::Busy ||
         state == State::TransferBound;
}

// A window can fall wholly between two steps. Alone it looks idle; in its place it is waiting.
GpuWindow as_pause_within_work(GpuWindow pause) {
  if (pause.seconds >= kPauseWithinWork) return pause;
  const auto seconds = [&](State state) -> double& { return pause.states[static_cast<size_t>(state)]; };
  seconds(State::Waiting) += std::exchange(seconds(State::Held), 0);
  if (!pause.metrics.has(Metric::MemoryUsed)) seconds(State::Waiting) += std::exchange(seconds(State::Idle), 0);
  return pause;
}

}  // namespace

const GpuWindow& GpuRun::at_work() const {
  return work && work->utilization >= threshold::kWaitingPeer && !fully_busy.empty() ? fully_busy : active;
}

void GpuRunBuilder::Sums::add(const GpuWindow& windows, Sorting sorting) {
  if (windows.empty()) return;
  phases.add(windows, sorting.phase);
  if (sorting.fully_busy) fully_busy.merge(windows);
  if (!sorting.shows_work) {
    (active.empty() ? before_first_work : since_last_work).merge(windows);
    return;
  }
  if (!since_last_work.empty()) active.merge(as_pause_within_work(std::exchange(since_last_work, {})));
  active.merge(windows);
}

void GpuRunBuilder::add(const GpuWindow& window) {
  latest_ = window;
  const Sorting sorting{phase_kind_of(window), shows_work(window),
                        at_least(window.mean(Metric::Utilization), threshold::kFullyBusy)};
  if (sorting != streak_sorting_) {
    sums_.add(streak_, std::exchange(streak_sorting_, sorting));
    streak_.clear();
  }
  streak_.merge(window);
}

void GpuRunBuilder::trace(const Observation& gpu, const Sample& sample) {
  for (const Reading& reading : gpu.readings) {
    if ((reading.metric != Metric::Utilization && reading.metric != Metric::Power) || !reading.present()) continue;
    Trace& trace = reading.metric == Metric::Power ? power_ : utilization_;
    trace.add(reading.time, reading.span > 0s ? reading.span : sample.span, reading.value);
  }
}

GpuRun GpuRunBuilder::build() const {
  Sums sums = sums_;
  sums.add(streak_, streak_sorting_);
  GpuRun run{.fully_busy = std::move(sums.fully_busy),
             .latest = latest_,
             .utilization = utilization_,
             .power = power_,
             .phases = std::move(sums.phases).phases(),
             .owners = owners_.parts()};
  GpuWindow all = sums.before_first_work;
  all.merge(sums.active);
  all.merge(sums.since_last_work);
  // Creating a context, or redrawing a desktop, is a blip and not a job.
  const bool only_blips =
      below(all.metrics.sum(Metric::Utilization), 0.5) && below(all.mean(Metric::Utilization), threshold::kNoWork);
  if (!only_blips) run.work = work_span(all);
  if (!run.work) {
    run.whole = all;
    run.active = sums.active.empty() || sums.active.state() == State::Waiting || only_blips ? all : sums.active;
    return run;
  }
  const auto add_end = [&](const GpuWindow& end, bool left_out) {
    const GpuWindow judged = left_out ? end : as_pause_within_work(end);
    run.whole.merge(judged);
    if (!left_out) run.active.merge(judged);
  };
  add_end(sums.before_first_work, run.work->left_out_before > 0 || sums.before_first_work.state() == State::Unknown);
  run.whole.merge(sums.active);
  run.active.merge(sums.active);
  add_end(sums.since_last_work, run.work->left_out_after > 0 || sums.since_last_work.state() == State::Unknown);
  return run;
}

}  // namespace gpuwhy::diagnose
