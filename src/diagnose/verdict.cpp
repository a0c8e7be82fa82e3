#include "diagnose/verdict.h"

#include <algorithm>
#include <array>
#include <map>

#include "base/text.h"
#include "diagnose/kernels/traced.h"
#include "diagnose/real_work.h"
#include "diagnose/servers/server_finding.h"
#include "diagnose/thresholds.h"
#include "diagnose/window/state.h"
#include "model/gpu_models.h"
#include "model/servers/server_command.h"

namespace gpuwhy::diagnose {
namespace {

constexpr double kSpinningShare = 0.10;   // of the work; ranks of a healthy job wait for each other less than this
constexpr double kLowClock = 0.70;        // of what a well GPU holds
constexpr double kLowCappedClock = 0.50;  // the same at its power limit, where a T4 runs at about 0.6

// What a desktop, and no job, may account for.
constexpr double kDesktopUtilization = 0.10;
constexpr double kDesktopBytes = 1.5 * kGiB;

bool is_a_split_model(const Finding& finding) {
  return finding.id == FindingId::Underused && finding.facts.text(Fact::Pattern) == "split" &&
         finding.facts.is(Fact::IsOneJob);
}

// What the findings say of one GPU.
struct Marks {
  bool problem = false;
  bool doubt = false;
  bool takes_turns = false;

  void add(const Finding& finding, bool is_shown) {
    problem = problem || (is_shown && is_a_problem(finding));
    takes_turns = takes_turns || is_a_split_model(finding);
    doubt = doubt || is_a_problem(finding) || casts_doubt(finding);
  }
};

bool has_only_a_desktop(const GpuRun& gpu, const Run& run) {
  const GpuWindow& active = gpu.active;
  if (!active.processes.empty())
    return active.processes.front().client->graphics_only &&
           below(active.mean(Metric::Utilization), threshold::kFullyBusy);
  if (at_least(memory_in_use(active), kDesktopBytes) || !active.allocations.empty()) return false;
  if (!gpu.work) return true;
  const bool is_beside_others = run.gpus.size() > 1 && active.metrics.has(Metric::MemoryUsed);
  if (is_beside_others) return gpu.work->utilization < kDesktopUtilization;
  return gpu.work->utilization < threshold::kNoWork && gpu.whole.share(State::Idle) >= 1 - kDesktopUtilization;
}

bool has_a_low_clock(const GpuRun& gpu) {
  const GpuWindow& working = gpu.fully_busy.empty() ? gpu.active : gpu.fully_busy;
  const bool is_capped = at_least(share_of_full_power(working), threshold::kNearPowerLimit) ||
                         at_least(working.mean(Metric::ThrottlePowerCap), 0.5);
  return below(share_of_full_clock(working, gpu.whole.metrics.max(Metric::SmClock)),
               is_capped ? kLowCappedClock : kLowClock);
}

// An overloaded server keeps its GPU just as busy as one that keeps up. An engine with no front end has no clients.
bool may_hide_a_queue(const GpuRun& gpu, const Run& run) {
  const auto runs_on_it = [&](const auto& entry) {
    return std::ranges::count(entry.second.server().gpus, gpu.gpu().id) > 0;
  };
  const GpuWindow& active = gpu.active;
  const bool is_a_front_end = active.host.has(HostSignal::MainCpu) && !active.processes.empty() &&
                              active.processes.front().process &&
                              classify_command(split_words(active.processes.front().process->command)).product;
  return run.server_on(gpu) == nullptr && (is_a_front_end || std::ranges::any_of(run.servers, runs_on_it));
}

// With no process list, only the job's own reports show that it was still there.
bool was_outlasted_by_its_job(const WorkSpan& work, const Run& run) {
  return run.job.is_followed() && !run.coverage().has(Evidence::Processes) &&
         work.left_out_after > std::max(2 * threshold::kStopped, work.seconds / 4);
}

// A last evaluation is also work with no steps, but it seldom takes longer than the training did.
bool has_stopped_reporting(const GpuRun& gpu, const WorkSpan& work, const Run& run) {
  return run.job.silence(gpu.whole.end - from_seconds(work.left_out_after)) > work.seconds / 2;
}

Doubt doubt_about_work(const GpuRun& gpu, const WorkSpan& work, Marks marks, const Run& run) {
  const State state = gpu.active.state();
  if (state == State::Spinning) return Doubt::Spins;
  const auto progress = run.job.throughput();
  const bool makes_progress = progress && progress->per_second > 0 && run.job.silence(run.end) == 0;
  if (gpu.suspect_spell && !makes_progress) return Doubt::MayHaveHung;
  if (gpu.active.share(State::Spinning) >= kSpinningShare) return Doubt::Spins;
  if (gpu.is_snapshot()) return Doubt::Snapshot;
  if (has_stopped_and_stayed(gpu) || was_outlasted_by_its_job(work, run)) return Doubt::Stopped;
  if (run.job.exit_status().value_or(0) != 0) return Doubt::JobFailed;
  if (work.seconds < threshold::kShortestRun) return Doubt::TooShort;
  if (has_stopped_reporting(gpu, work, run)) return Doubt::StoppedReporting;
  if (state == State::CodecBound || (marks.takes_turns && gpu.active.metrics.has(Metric::Power))) return Doubt::None;
  if (work.utilization < threshold::kFullyBusy) return Doubt::PartlyBusy;
  if (has_a_low_clock(gpu)) return Doubt::LowClock;
  if (makes_progress) return Doubt::None;
  const Doubt doubt = doubt_of_real_work(gpu);
  return doubt == Doubt::None && may_hide_a_queue(gpu, run) ? Doubt::UnreadServer : doubt;
}

// A kernel that only waits has few blocks, and no library's name.
Doubt doubt_about_trace(const KernelTotals& trace) {
  constexpr double kMostlyComputing = 0.65;
  constexpr double kRealWork = 0.50;  // of the SMs, or else of the kernels' time
  const TimeSplit& time = trace.time;
  if (time.seconds() == 0) return Doubt::NoUtilization;
  if (!is_enough_to_judge(trace)) return Doubt::TooShort;
  if (1 - time.idle / time.seconds() < threshold::kFullyBusy || time.compute < kMostlyComputing * time.seconds())
    return Doubt::PartlyBusy;
  const double unnamed = seconds_by_class(trace.kernels)[static_cast<size_t>(KernelClass::Other)];
  const double real = sm_coverage_of(trace).value_or(1 - ratio(unnamed, computing_kernels(trace).seconds).value_or(1));
  return real >= kRealWork ? Doubt::None : Doubt::LightLoad;
}

Judgement judge(const ServerRun& server, Marks marks) {
  if (marks.problem) return {Verdict::Problem, Doubt::None};
  if (marks.doubt) return {Verdict::Inconclusive, Doubt::Finding};
  if (server.is_idle()) return {Verdict::Idle, Doubt::None};
  if (server.hides_its_queue()) return {Verdict::Inconclusive, Doubt::UnreadServer};
  if (server.is_snapshot()) return {Verdict::Inconclusive, Doubt::OneScrape};
  constexpr double kLongerThanAStep = 2 * threshold::kWindowSeconds;
  const bool has_stalled =
      counts_as_it_goes(server.stall) && server.stall.seconds >= std::max(kLongerThanAStep, server.working.seconds / 2);
  if (has_progressed(server.working) != true || has_stalled) return {Verdict::Inconclusive, Doubt::NoServerProgress};
  return {Verdict::Healthy, Doubt::None};
}

// Requests that get done are proof of work. Nothing where the GPU works on something else.
std::optional<Judgement> judge_by_its_server(const GpuRun& gpu, Marks marks, const Run& run) {
  const ServerRun* server = run.server_on(gpu);
  if (server == nullptr || run.job.exit_status().value_or(0) != 0) return std::nullopt;
  const Judgement judgement = judge(*server, marks);
  const bool gpu_works =
      gpu.work && gpu.work->utilization >= threshold::kFaint && gpu.active.state() != State::Spinning;
  if (judgement.verdict == Verdict::Idle && gpu_works) return std::nullopt;
  if (judgement.verdict == Verdict::Healthy && !gpu.fully_busy.empty() && has_a_low_clock(gpu))
    return Judgement{Verdict::Inconclusive, Doubt::LowClock};
  return judgement;
}

Judgement judge(const GpuRun& gpu, Marks marks, const Run& run) {
  const auto inconclusive = [](Doubt doubt) { return Judgement{Verdict::Inconclusive, doubt}; };
  const State state = gpu.active.state();
  if (marks.problem) return {Verdict::Problem, Doubt::None};
  if (is_only_traced(gpu)) {
    const Doubt doubt = marks.doubt ? Doubt::Finding : doubt_about_trace(trace_of(gpu));
    return doubt == Doubt::None ? Judgement{Verdict::Healthy, doubt} : inconclusive(doubt);
  }
  if (const auto judgement = judge_by_its_server(gpu, marks, run)) return *judgement;
  if (gpu.whole.health == Health::Asleep && !gpu.work) return {Verdict::Idle, Doubt::None};
  if (state == State::Unknown) return inconclusive(marks.doubt ? Doubt::Finding : Doubt::NoUtilization);
  const bool is_at_rest = state == State::Idle || state == State::Held;
  if ((is_at_rest || state == State::Waiting) && has_only_a_desktop(gpu, run)) return {Verdict::Idle, Doubt::None};
  if (marks.doubt) return inconclusive(Doubt::Finding);
  if (state == State::Idle && !gpu.work) return {Verdict::Idle, Doubt::None};
  if (state == State::Held && !gpu.work) return inconclusive(Doubt::OnlyHolds);
  const Doubt doubt = doubt_about_work(gpu, gpu.work.value_or(WorkSpan{gpu.active.seconds}), marks, run);
  return doubt == Doubt::None ? Judgement{Verdict::Healthy, doubt} : inconclusive(doubt);
}

// A GPU that is split by MIG has no load of its own.
void take_from_instances(std::vector<Judgement>& judgements, const Run& run) {
  for (size_t i = 0; i < run.gpus.size(); ++i) {
    if (judgements[i].doubt != Doubt::NoUtilization) continue;
    std::optional<Judgement> worst;
    for (const GpuRun* instance : run.gpus.instances_of(run.gpus[i].gpu().id)) {
      const Judgement& own = judgements[instance - &run.gpus.front()];
      if (!worst || own.verdict > worst->verdict) worst = own;
    }
    judgements[i] = worst.value_or(judgements[i]);
  }
}

// "Nothing ran" would be untrue.
void doubt_idle_gpus_of_a_job(std::vector<Judgement>& judgements, const Run& run) {
  const auto is_idle = [](const Judgement& any) { return any.verdict == Verdict::Idle; };
  if (!run.job.is_followed() || !run.servers.empty() || !std::ranges::all_of(judgements, is_idle)) return;
  const auto progress = run.job.throughput();
  if ((progress && progress->per_second > 0) || !run.coverage().has(Evidence::Processes))
    std::ranges::fill(judgements, Judgement{Verdict::Inconclusive, Doubt::GpusUnused});
}

}  // namespace

std::string_view name_of(Verdict verdict) {
  constexpr std::array kNames{"idle", "healthy", "inconclusive", "problem"};
  return kNames[static_cast<size_t>(verdict)];
}

bool casts_doubt(const Finding& finding) {
  using enum FindingId;
  if (finding.id == Oversized || is_a_split_model(finding) || finding.facts.text(Fact::Pattern) == "clients")
    return false;
  // One checkpoint, or memory that grows in a job's first minutes, is what healthy jobs do.
  if (finding.id == CheckpointStalls || finding.id == MemoryLeak)
    return finding.suspected && finding.severity > Severity::Info;
  return finding.suspected || finding.id == Underused || finding.id == LaunchBound || finding.id == Straggler;
}

State state_to_show(const GpuRun& gpu, const Findings& findings) {
  const auto is_it = [&](const EntityPtr& other) { return other->id == gpu.gpu().id; };
  for (const Finding& finding : findings) {
    if (finding.id != FindingId::Hang || is_about_a_server(finding) || finding.facts.is(Fact::HasRecovered) ||
        !concerns(finding, gpu.gpu().id))
      continue;
    if (gpu.active.end > finding.end + from_seconds(threshold::kStopped)) continue;  // another job has used it since
    // A rank that has entered another collective spins too.
    const bool is_idle =
        finding.facts.number(Fact::IsGpuSpinning) == 0 ||
        (std::ranges::any_of(finding.odd_gpus, is_it) &&
         gpu.whole.share(State::Spinning) * gpu.whole.seconds < to_seconds(finding.end - finding.start) / 2);
    if (gpu.work) return is_idle ? State::Held : State::Spinning;
  }
  return gpu.active.state();
}

bool has_stopped_and_stayed(const GpuRun& gpu) {
  return gpu.work && gpu.work->left_out_after > std::min(gpu.work->seconds, threshold::kStopped / 2) &&
         gpu.latest.state() == State::Held && !below(ratio(memory_in_use(gpu.latest), memory_in_use(gpu.active)), 0.5);
}

Assessment assess(const Run& run, const Findings& findings, const Findings& unconfirmed) {
  std::map<std::string_view, Marks> by_gpu;
  std::map<std::string, Marks> by_server;
  Marks of_no_gpu;
  Marks of_all;
  for (const Findings* list : {&findings, &unconfirmed}) {
    for (const Finding& finding : *list) {
      const bool is_shown = list == &findings;
      of_all.add(finding, is_shown);
      if (is_about_a_server(finding)) {
        by_server[finding.facts.text(Fact::ServerId)].add(finding, is_shown);
      } else if (finding.gpus.empty()) {
        of_no_gpu.add(finding, false);
      }
      for (const auto* gpus : {&finding.gpus, &finding.waiting_gpus}) {
        for (const EntityPtr& gpu : *gpus) by_gpu[gpu->id].add(finding, is_shown);
      }
    }
  }
  Assessment assessment{.unchecked = unchecked_findings(run, findings)};
  assessment.gpus.reserve(run.gpus.size());
  for (const GpuRun& gpu : run.gpus) {
    const auto found = by_gpu.find(gpu.gpu().id);
    Marks marks = found != by_gpu.end() ? found->second : Marks{};
    marks.doubt = marks.doubt || of_no_gpu.doubt;
    assessment.gpus.push_back(judge(gpu, marks, run));
  }
  take_from_instances(assessment.gpus, run);
  doubt_idle_gpus_of_a_job(assessment.gpus, run);
  std::vector<Judgement> all = assessment.gpus;
  for (const auto& [id, server] : run.servers) {
    assessment.servers.push_back(judge(server, by_server[id]));
    if (server.has_load() || run.gpus.empty()) all.push_back(assessment.servers.back());
  }
  if (of_all.problem) {
    assessment.overall = {Verdict::Problem, Doubt::None};
  } else if (!all.empty()) {
    assessment.overall = *std::ranges::max_element(all, {}, &Judgement::verdict);
  }
  return assessment;
}

}  // namespace gpuwhy::diagnose
