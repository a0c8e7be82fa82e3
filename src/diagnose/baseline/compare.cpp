#include "diagnose/baseline/compare.h"

#include <set>

#include "base/text.h"
#include "diagnose/failures/job_endings.h"
#include "diagnose/kernels/traced.h"
#include "diagnose/thresholds.h"

namespace gpuwhy::diagnose {
namespace {

using namespace threshold;

constexpr double kLeastRateChange = 0.02;  // a large cluster's throughput drifts by 1-2% over a day
constexpr double kLeastWallChange = 0.05;
constexpr double kCriticalRegression = 0.25;
constexpr double kChangeWorthSettling = 0.10;  // inside the noise; to call this much "no change" would mislead
constexpr double kOtherLoad = 0.10;            // of utilization
constexpr double kFullMemory = 0.97;           // of the total, at the peak
constexpr double kGrewIntoIt = 0.90;           // of the total, on average
constexpr double kImplausibleSpeedup = 5;
constexpr double kLargerBatch = 1.15;  // of the peak memory

struct Figure {
  std::optional<double> value;
  std::optional<double> error;  // standard error, where the run itself shows it
};

// Beyond three standard errors, and never less than `least`: two runs differ by more than one run wobbles.
void add(Comparison& comparison, std::string name, const Figure& before, const Figure& after, double least) {
  if (!before.value || !after.value) return;
  const double noise = kNoiseSigmas * std::hypot(before.error.value_or(0), after.error.value_or(0));
  comparison.changes.push_back({std::move(name), *before.value, *after.value, std::max(noise, least)});
}

bool any_gpu_worked(const Run& run) {
  return std::ranges::any_of(run.gpus, [](const GpuRun& gpu) { return gpu.work.has_value(); });
}

// That of gpu_mean().
AveragedPart averaged_part(const Run& run) {
  AveragedPart part{.is_one_reading = std::ranges::all_of(run.gpus, &GpuRun::is_snapshot), .run_gpus = run.gpus.size()};
  const bool any_worked = any_gpu_worked(run);
  for (const GpuRun& gpu : run.gpus) {
    if (any_worked && !gpu.work) continue;
    ++part.gpus;
    part.run_seconds = std::max(part.run_seconds, gpu.whole.seconds);
    part.seconds = std::max(part.seconds, gpu.active_seconds());
  }
  return part;
}

// The first and the last window reach into the idle time on both sides, which is no variation of the work.
std::optional<double> noise_at_work(const GpuRun& gpu, const Trace& trace) {
  const WorkSpan work = gpu.work.value_or(WorkSpan{});
  return trace.noise(std::max(gpu.active.start, gpu.whole.start + from_seconds(work.left_out_before)),
                     std::min(gpu.active.end, gpu.whole.end - from_seconds(work.left_out_after)), gpu.active.ticks);
}

// The mean over the GPUs that worked. Ranks move together, so their errors do not average out.
Figure gpu_mean(const Run& run, Metric metric, const Trace GpuRun::* trace = nullptr) {
  Stat values;
  std::optional<double> error;
  const bool any_worked = any_gpu_worked(run);
  for (const GpuRun& gpu : run.gpus) {
    const auto mean = gpu.at_work().mean(metric);
    if (!mean || (any_worked && !gpu.work)) continue;
    values.merge(Stat::of(metric == Metric::Utilization && gpu.work ? gpu.work->utilization : *mean, 1));
    if (trace != nullptr) error = larger(error, noise_at_work(gpu, gpu.*trace));
  }
  return {values.count > 0 ? std::optional(values.mean()) : std::nullopt, error};
}

std::optional<double> peak_memory(const Run& run) {
  std::optional<double> peak;
  for (const GpuRun& gpu : run.gpus) peak = larger(peak, gpu.whole.metrics.max(Metric::MemoryUsed));
  return peak;
}

// From the first work to the last, if the source shows the GPUs idle on both sides: it then holds a whole job.
Figure whole_work_seconds(const Run& run) {
  Figure figure;
  for (const GpuRun& gpu : run.gpus) {
    if (!gpu.work) continue;
    if (gpu.work->left_out_before < 1 || gpu.work->left_out_after < 1) return {};
    figure = {larger(figure.value, gpu.work->seconds), larger(figure.error, resolution(gpu.active) / 2)};
  }
  return figure;
}

// The median, since a trace's first and last steps are often cut.
Figure step_seconds(const Run& run) {
  const std::vector<double> lengths = step_lengths(run);
  if (lengths.empty()) return {};
  const auto quantile = [&](size_t quarters) { return lengths[((lengths.size() - 1) * quarters + 2) / 4]; };
  const double steps = static_cast<double>(lengths.size()) / static_cast<double>(run.gpus.size());
  return {(lengths[(lengths.size() - 1) / 2] + lengths[lengths.size() / 2]) / 2,
          (quantile(3) - quantile(1)) / std::sqrt(steps)};
}

bool failed(const Run& run) { return run.job.exit_status().value_or(0) != 0; }

// As by Ctrl-C, which says nothing against the job.
bool is_only_a_stop(const Finding& finding) {
  return finding.id == FindingId::JobFailed && finding.severity == Severity::Info;
}

bool crashed(const Diagnosis& diagnosis) {
  return has_failed(diagnosis.run) && std::ranges::none_of(diagnosis.findings, is_only_a_stop);
}

// Those that have no wall time and no exit status. Empty if both have them.
std::string_view runs_to_record(const Run& before, const Run& after) {
  const bool has_a = before.job.wall_seconds().has_value();
  const bool has_b = after.job.wall_seconds().has_value();
  return has_a && has_b ? "" : has_a ? "B" : has_b ? "A" : "both";
}

bool is_critical(const Finding& finding) { return finding.severity == Severity::Critical && !finding.suspected; }

bool can_end_a_job(const Finding& finding) {
  const FindingFamily family = info(finding.id).family;
  return is_critical(finding) && family != FindingFamily::Clocks && family != FindingFamily::Cooling;
}

bool may_have_hung_at_the_end(const GpuRun& gpu) { return gpu.suspect_spell && gpu.suspect_spell->ends_the_work; }

bool ended_with_its_memory_full(const GpuRun& gpu) {
  const auto total = gpu.whole.metrics.max(Metric::MemoryTotal);
  return gpu.work && at_least(ratio(gpu.whole.metrics.max(Metric::MemoryUsed), total), kFullMemory) &&
         below(ratio(gpu.active.mean(Metric::MemoryUsed), total), kGrewIntoIt);
}

// A run that crashed or got stuck is short, and not fast. These are the signs of it in a log, which has no exit status.
bool may_not_have_finished(const Diagnosis& diagnosis) {
  const Run& run = diagnosis.run;
  if (run.job.exit_status()) return false;
  return std::ranges::any_of(diagnosis.findings, can_end_a_job) ||
         std::ranges::any_of(run.gpus, may_have_hung_at_the_end) ||
         std::ranges::any_of(run.gpus, has_stopped_and_stayed) ||
         std::ranges::any_of(run.gpus, ended_with_its_memory_full);
}

void add_deciding_figures(Comparison& comparison, const Diagnosis& before, const Diagnosis& after) {
  const auto& old_rate = before.efficiency.throughput;
  const auto& new_rate = after.efficiency.throughput;
  if (old_rate && new_rate && old_rate->unit() == new_rate->unit() && old_rate->per_second > 0) {
    const double least = old_rate->noise && new_rate->noise ? kLeastRateChange : kLeastWallChange;
    add(comparison, sprint("{}_per_second", old_rate->unit()), {old_rate->per_second, old_rate->noise},
        {new_rate->per_second, new_rate->noise}, least * old_rate->per_second);
  } else if (old_rate || new_rate) {
    comparison.notes.emplace_back(
        "Throughput is not compared, because A and B do not both report it in the same unit.");
  }
  if (is_only_traces(before.run) || is_only_traces(after.run)) {
    const Figure old_step = step_seconds(before.run);
    if (old_step.value > 0.0 && step_seconds(after.run).value > 0.0)
      add(comparison, "step_seconds", old_step, step_seconds(after.run), kLeastWallChange * old_step.value.value_or(0));
    return;
  }
  if (failed(before.run) || failed(after.run)) return;
  const bool old_is_cut = may_not_have_finished(before);
  if (old_is_cut || may_not_have_finished(after)) {
    comparison.notes.push_back(
        sprint("{} may not have finished its work, so the times are not compared.", old_is_cut ? "A" : "B"));
    return;
  }
  const auto add_time = [&](const char* name, const Figure& old_time, const Figure& new_time) {
    if (old_time.value > 0.0 && new_time.value > 0.0)
      add(comparison, name, old_time, new_time, std::max(kLeastWallChange * *old_time.value, kLeastWallSeconds));
  };
  if (before.run.job.wall_seconds() && after.run.job.wall_seconds()) {
    add_time("wall_seconds", {before.run.job.wall_seconds()}, {after.run.job.wall_seconds()});
  } else {
    add_time("work_seconds", whole_work_seconds(before.run), whole_work_seconds(after.run));
  }
}

void decide(Comparison& comparison, const Change& change) {
  const bool is_rate = change.name.ends_with("_per_second");
  const double speedup = is_rate ? change.after / change.before : change.before / change.after;
  const char* measure = is_rate                         ? "throughput"
                        : change.name == "wall_seconds" ? "wall time"
                        : change.name == "step_seconds" ? "the time of a step"
                                                        : "the time from the first GPU work to the last";
  if (const double size = change.after / change.before - 1;
      !change.exceeds_noise() && std::abs(size) >= kChangeWorthSettling) {
    comparison.summary = sprint(
        "The result is inconclusive; run longer. In B, {} changed by {:+.0f}%, but random variation could explain up "
        "to {:.0f}%.",
        measure, 100 * size, 100 * change.noise / change.before);
    return;
  }
  comparison.decided_by = change.name;
  comparison.speedup = speedup;
  if (change.name == "step_seconds") {
    comparison.notes.emplace_back(
        "Comparing steps assumes that both runs use the same batch size, and were traced alike.");
  } else if (!is_rate) {
    comparison.notes.emplace_back(
        "Comparing times assumes that both runs did the same work. A change under 5% is treated as noise, because one "
        "run on each side does not show how much the time varies.");
  }
  if (!change.exceeds_noise()) {
    comparison.outcome = Outcome::Same;
    comparison.summary = sprint("No change: the difference in {} is within the noise.", measure);
  } else if (speedup > 1) {
    comparison.outcome = Outcome::Better;
    comparison.summary = sprint("B is better: it is {:.2f}x as fast as A, measured by {}.", speedup, measure);
  } else {
    comparison.outcome = Outcome::Worse;
    comparison.severity = 1 - speedup >= kCriticalRegression ? Severity::Critical : Severity::Warning;
    comparison.summary = sprint("B is worse: it is {:.2f}x as fast as A, measured by {}.", speedup, measure);
  }
}

std::optional<Severity> worst_severity(const Findings& findings) {
  if (findings.empty()) return std::nullopt;
  return std::ranges::max_element(findings, {}, &Finding::severity)->severity;
}

void take_back_the_decision(Comparison& comparison, std::string summary, std::string advice) {
  comparison.outcome = Outcome::Undecided;
  comparison.decided_by.clear();
  comparison.speedup.reset();
  comparison.summary = std::move(summary);
  comparison.notes.push_back(std::move(advice));
}

// Runs of a fixed length take the same time, however much they get done.
void doubt_equal_times(Comparison& comparison) {
  if (comparison.outcome != Outcome::Same || comparison.decided_by.ends_with("_per_second") ||
      comparison.decided_by == "step_seconds")
    return;
  const auto load = std::ranges::find(comparison.changes, info(Metric::Utilization).name, &Change::name);
  const bool other_load =
      load != comparison.changes.end() && load->exceeds_noise() && std::abs(load->after - load->before) >= kOtherLoad;
  const bool new_warning = worst_severity(comparison.appeared) >= Severity::Warning;
  if (!other_load && !new_warning) return;
  take_back_the_decision(
      comparison,
      sprint("Cannot tell which is better: both runs took the same time, but {}. If they were stopped after a fixed "
             "time, one may have done more work.",
             new_warning ? "B has a new finding" : "the GPU's load differs"),
      "To compare them, make the job report its tokens or samples, or give both runs the same work.");
}

// A job that crashes early leaves a log that differs from a whole one in nothing but its length.
void doubt_far_other_times(Comparison& comparison, const Run& before, const Run& after) {
  if (comparison.decided_by != "work_seconds" ||
      std::max(worst_severity(comparison.appeared), worst_severity(comparison.gone)) >= Severity::Warning)
    return;
  const double speedup = comparison.speedup.value_or(1);
  if (std::max(speedup, 1 / speedup) < kImplausibleSpeedup) return;
  take_back_the_decision(
      comparison,
      sprint("Cannot tell which is better: {} worked {:.0f} times as long, and no finding explains "
             "why. The other run may have crashed, or had less to do.",
             speedup > 1 ? "A" : "B", std::max(speedup, 1 / speedup)),
      sprint("To see whether each run finished, record {} with 'gpuwhy run -o FILE'.", runs_to_record(before, after)));
}

// A larger batch takes longer for each step, and does more in it. Its sign is that it takes more memory.
void doubt_unequal_steps(Comparison& comparison, const Run& before, const Run& after, bool same_work) {
  if (comparison.decided_by != "steps_per_second" || !before.servers.empty()) return;
  const double memory = ratio(peak_memory(after), peak_memory(before)).value_or(1);
  const bool b_has_more = memory >= kLargerBatch && comparison.outcome != Outcome::Better;
  const bool a_has_more = memory <= 1 / kLargerBatch && comparison.outcome != Outcome::Worse;
  if (same_work || (!b_has_more && !a_has_more)) {
    comparison.notes.emplace_back("Comparing steps per second assumes that both runs use the same batch size.");
    return;
  }
  take_back_the_decision(
      comparison,
      sprint("Cannot tell which is better: B makes {:.2f}x as many steps per second as A, but uses {:.2f}x "
             "as much GPU memory, so its batch may be {}.",
             comparison.speedup.value_or(1), memory, b_has_more ? "larger" : "smaller"),
      "To compare them, make the job report its tokens or samples, which do not depend on the batch size.");
}

// For an A that crashed and a B that exited with 0.
void decide_by_finishing(Comparison& comparison, double status_of_a) {
  const auto critical = std::ranges::find_if(comparison.appeared, is_critical);
  if (critical != comparison.appeared.end()) {
    comparison.summary = sprint(
        "Cannot tell which is better: A failed with exit status {:.0f}, and B finished but has a new critical finding, "
        "{}.",
        status_of_a, name_of(critical->id));
    return;
  }
  comparison.outcome = Outcome::Better;
  comparison.summary = sprint("B is better: it finished, and A failed with exit status {:.0f}.", status_of_a);
}

void say_why_nothing_decides(Comparison& comparison, const Diagnosis& before, const Diagnosis& after) {
  const char* reason =
      !failed(before.run)
          ? "there is no throughput or run time to compare, and higher utilization does not mean a faster job"
      : failed(after.run) ? "neither run finished, and there is no throughput to compare"
      : crashed(before)   ? "A failed, and B does not show whether it finished"
                          : "A was stopped before it finished, and there is no throughput to compare";
  comparison.summary = sprint("Cannot tell which is better: {}.", reason);
  if (const std::string_view runs = runs_to_record(before.run, after.run); !runs.empty())
    comparison.notes.push_back(
        sprint("To compare how the runs end and how long they take, record {} with 'gpuwhy run -o FILE'.", runs));
  if (!before.efficiency.throughput && !after.efficiency.throughput)
    comparison.notes.emplace_back(
        "To compare throughput, have the job report its tokens or samples with gpuwhy.step().");
}

// With `or_worse`, also those that are more severe than they were.
Findings only_in(const Findings& these, const Findings& those, bool or_worse) {
  Findings only;
  std::ranges::copy_if(these, std::back_inserter(only), [&](const Finding& finding) {
    return !finding.suspected && !is_only_a_stop(finding) && std::ranges::none_of(those, [&](const Finding& other) {
      return other.id == finding.id && other.cause == finding.cause && !(or_worse && finding.severity > other.severity);
    });
  });
  return only;
}

void add_server_figures(Comparison& comparison, const ServerFigures& before, const ServerFigures& after) {
  constexpr double kLeastShare = 0.10;
  const auto add_load = [&](const char* name, std::optional<double> ServerLoad::* figure, double least) {
    add(comparison, name, {before.load.*figure}, {after.load.*figure},
        std::max(least, kLeastShare * (before.load.*figure).value_or(0)));
  };
  add_load("running_requests", &ServerLoad::running, 0.5);
  add_load("waiting_requests", &ServerLoad::waiting, 0.5);
  add_load("kv_cache_ratio", &ServerLoad::kv_use, 0.02);
  add_load("first_token_seconds", &ServerLoad::first_token_seconds, 0);
  add_load("token_gap_seconds", &ServerLoad::token_gap_seconds, 0);
  add(comparison, "mbu_ratio", {before.mbu}, {after.mbu}, 0.02);
}

void add_descriptive_figures(Comparison& comparison, const Diagnosis& before, const Diagnosis& after) {
  const auto add_metric = [&](Metric metric, const Trace GpuRun::* trace, double least, double least_share) {
    const Figure old_mean = gpu_mean(before.run, metric, trace);
    add(comparison, std::string(info(metric).name), old_mean, gpu_mean(after.run, metric, trace),
        least + least_share * old_mean.value.value_or(0));
  };
  const size_t earlier_figures = comparison.changes.size();
  add_metric(Metric::Utilization, &GpuRun::utilization, 0.02, 0);
  // Activity wobbles with utilization, and by no more.
  const double wobble = !comparison.changes.empty() && comparison.changes.back().name == info(Metric::Utilization).name
                            ? comparison.changes.back().noise
                            : 0.02;
  for (const Metric metric : {Metric::SmActive, Metric::TensorActive, Metric::DramActive})
    add_metric(metric, nullptr, wobble, 0);
  add_metric(Metric::Power, &GpuRun::power, 0, 0.03);
  add_metric(Metric::SmClock, nullptr, 0, 0.03);
  if (comparison.changes.size() > earlier_figures)
    comparison.averaged = std::array{averaged_part(before.run), averaged_part(after.run)};
  add(comparison, "peak_memory_bytes", {peak_memory(before.run)}, {peak_memory(after.run)},
      0.02 * peak_memory(before.run).value_or(0));
  // Totals mean something only for whole runs.
  if (before.run.job.wall_seconds() && after.run.job.wall_seconds()) {
    add(comparison, "kilowatt_hours", {before.kilowatt_hours}, {after.kilowatt_hours},
        kLeastWallChange * before.kilowatt_hours.value_or(0));
    if (before.cost && after.cost)
      add(comparison, "cost", {before.cost->total}, {after.cost->total}, kLeastWallChange * before.cost->total);
  }
  if (before.cost && after.cost) {
    add(comparison, "cost_per_million_tokens", {before.cost->per_million_tokens}, {after.cost->per_million_tokens},
        kLeastWallChange * before.cost->per_million_tokens.value_or(0));
    if (std::ranges::none_of(comparison.changes, [](const Change& one) { return one.name.starts_with("cost"); })) {
      comparison.notes.emplace_back(
          "The costs are not compared, because A and B may not cover the same work. That needs two whole runs from "
          "'gpuwhy run', or jobs that report their tokens.");
    }
  }
}

}  // namespace

std::string_view name_of(Outcome outcome) {
  constexpr std::array kNames{"better", "worse", "same", "undecided"};
  return kNames[static_cast<size_t>(outcome)];
}

Comparison compare(const Diagnosis& before, const Diagnosis& after) {
  Comparison comparison{.kernels = compare_kernels(before.run, after.run),
                        .appeared = only_in(after.findings, before.findings, true),
                        .gone = only_in(before.findings, after.findings, false)};
  add_deciding_figures(comparison, before, after);
  const auto work = ratio(after.run.job.work_done(), before.run.job.work_done());
  const bool same_work = work && std::abs(*work - 1) <= kSameWork;
  if (failed(after.run) && !failed(before.run)) {
    comparison.outcome = Outcome::Worse;
    comparison.severity = Severity::Critical;
    comparison.summary = sprint("B is worse: it failed, with exit status {:.0f}.", *after.run.job.exit_status());
  } else if (crashed(before) && after.run.job.exit_status() == 0.0) {
    decide_by_finishing(comparison, *before.run.job.exit_status());
  } else if (const auto critical = std::ranges::find_if(comparison.appeared, is_critical);
             critical != comparison.appeared.end() &&
             (comparison.changes.empty() || critical->id == FindingId::JobFailed)) {
    // A watch from Python has no exit status, so only its finding shows a crash.
    comparison.outcome = Outcome::Worse;
    comparison.severity = Severity::Critical;
    comparison.summary = sprint("B is worse: it has a new critical finding, {}.", name_of(critical->id));
  } else if (!comparison.changes.empty()) {
    // The same work at the same rate, in another time: the difference is in the start or the end.
    const Change& first = comparison.changes.front();
    const Change& last = comparison.changes.back();
    decide(comparison, same_work && !first.exceeds_noise() && last.exceeds_noise() ? last : first);
  } else if (is_only_traces(before.run) || is_only_traces(after.run)) {
    comparison.summary = "Cannot tell which is better: that needs two traces that mark their steps.";
    comparison.notes.emplace_back(
        "To mark them, give torch.profiler a schedule and call its step(), or put an NVTX range named 'step' around "
        "each.");
  } else {
    say_why_nothing_decides(comparison, before, after);
  }
  if (before.servers.size() == 1 && after.servers.size() == 1)
    add_server_figures(comparison, before.servers.front(), after.servers.front());
  add_descriptive_figures(comparison, before, after);
  doubt_unequal_steps(comparison, before.run, after.run, same_work);
  if (!same_work) {
    doubt_equal_times(comparison);
    doubt_far_other_times(comparison, before.run, after.run);
  }
  if (comparison.outcome == Outcome::Undecided) comparison.severity = worst_severity(comparison.appeared);
  if (before.run.hardware() != after.run.hardware()) {
    comparison.notes.push_back(
        sprint("The hardware differs: {} in A, and {} in B.", before.run.hardware(), after.run.hardware()));
  }
  return comparison;
}

}  // namespace gpuwhy::diagnose
