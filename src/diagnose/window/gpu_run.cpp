#include "diagnose/window/gpu_run.h"

#include "diagnose/thresholds.h"
#include "diagnose/window/start_up.h"
#include "diagnose/window/state.h"

namespace gpuwhy::diagnose {
namespace {

constexpr double kShortWork =
    10;  // seconds; so few windows that those in which it starts and stops would decide its state

bool shows_work(const GpuWindow& window) {
  const State state = window.state();
  return window.work_pattern.worked || state == State::CodecBound || state == State::Busy ||
         state == State::TransferBound;
}

// Loading and warming up give blips of work, which are no part of the job's pattern.
void leave_out_start_up(GpuRun& run, std::span<const Phase> rest) {
  const GpuWindow all = merged(rest);
  const auto work = work_span(all);
  if (!work) return;
  run.work = work;
  run.work->left_out_before += run.whole.work_pattern.seconds - all.work_pattern.seconds;
  size_t end = rest.size();
  while (end > 1 && !shows_work(rest[end - 1].window)) --end;
  run.active = merged(rest.first(end));
  if (work->left_out_after == 0) run.active.merge(as_pause_within_work(merged(rest.subspan(end))));
}

// The readings of `active` without the idle time in its first and last windows.
GpuWindow while_working(const GpuWindow& active, const WorkSpan& work) {
  constexpr std::array kNoneWhileIdle{Metric::MemoryBusy, Metric::SmActive,     Metric::SmOccupancy,
                                      Metric::DramActive, Metric::TensorActive, Metric::Fp16Active,
                                      Metric::Fp32Active, Metric::Fp64Active};
  const double idle = std::max(0.0, active.work_pattern.seconds - work.seconds);
  GpuWindow working = active;
  working.metrics.clear();
  for (const MetricInfo& metric : all_metrics()) {
    const Stat* stat = active.metrics.find(metric.id);
    if (stat == nullptr) continue;
    double value = stat->mean();
    const bool is_activity = std::ranges::count(kNoneWhileIdle, metric.id) > 0;
    if (is_activity || metric.id == Metric::Power || metric.id == Metric::SmClock) {
      const double at_rest = is_activity ? 0 : stat->min;
      value = std::clamp(ratio(stat->sum - at_rest * idle, stat->seconds - idle).value_or(stat->max), value, stat->max);
    }
    working.metrics.add(metric.id, metric.id == Metric::Utilization ? work.utilization : value, work.seconds);
  }
  return working;
}

// One short spell of work begins and ends within windows, each of which then looks partly busy.
void judge_short_work_as_a_whole(GpuRun& run) {
  if (run.work->seconds >= kShortWork || run.work->utilization < threshold::kFullyBusy ||
      run.active.share(State::Waiting) == 0 || run.active.summarized)
    return;
  run.fully_busy = while_working(run.active, *run.work);
  run.is_short_work = true;
  run.active.set_state(classify(run.fully_busy));
}

}  // namespace

const GpuWindow& GpuRun::at_work() const {
  const bool is_busy_throughout = work && work->utilization >= threshold::kWaitingPeer && !fully_busy.empty();
  return is_busy_throughout || is_short_work ? fully_busy : active;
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
  suspect_spells_.add(window);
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
  std::vector<Phase> stretches = std::move(sums.phases).stretches();
  const StartUpRange start_up = find_start_up(stretches).value_or(StartUpRange{});
  GpuRun run{.fully_busy = std::move(sums.fully_busy),
             .latest = latest_,
             .utilization = utilization_,
             .power = power_,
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
    run.phases = phases_of(std::move(stretches), start_up.first, start_up.end);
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
  run.start_up = merged(std::span(stretches).subspan(start_up.first, start_up.end - start_up.first));
  if (run.start_up.work_pattern.worked) leave_out_start_up(run, std::span(stretches).subspan(start_up.end));
  judge_short_work_as_a_whole(run);
  run.suspect_spell = suspect_spells_.worth_telling(run.work->seconds, run.active.end);
  run.phases = phases_of(std::move(stretches), start_up.first, start_up.end);
  return run;
}

}  // namespace gpuwhy::diagnose
