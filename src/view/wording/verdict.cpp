#include "view/wording/verdict.h"

#include <map>

#include "base/text.h"
#include "base/units.h"
#include "diagnose/kernels/traced.h"
#include "diagnose/window/state.h"
#include "model/gpu_models.h"
#include "view/wording/phrases.h"
#include "view/wording/stacks.h"
#include "view/wording/traced.h"
#include "view/wording/vendor_advice.h"

namespace gpuwhy::view {
namespace {

using diagnose::Doubt;
using diagnose::GpuRun;
using diagnose::Verdict;

const char* brief_reason(Doubt doubt) {
  switch (doubt) {
    case Doubt::NoUtilization:
      return "there is no utilization reading";
    case Doubt::Spins:
      return "a GPU looks busy but shows no sign of work, which may be a hang";
    case Doubt::MayHaveHung:
      return "for a while a GPU looked busy with little sign of work, which may be a hang";
    case Doubt::OnlyHolds:
      return "a process holds GPU memory and does no work";
    case Doubt::Stopped:
      return "the work has stopped, but the job has not exited";
    case Doubt::StoppedReporting:
      return "the GPU is busy, but the job has stopped reporting progress";
    case Doubt::JobFailed:
      return "the job did not finish";
    case Doubt::Snapshot:
      return "one reading cannot show whether the GPU has idle periods";
    case Doubt::TooShort:
      return "too little work has been seen";
    case Doubt::LowClock:
      return "the clock is low, and the readings do not show why";
    case Doubt::ParkedMemoryClock:
      return "a GPU looks busy, but its memory clock is at idle speed";
    case Doubt::PartlyBusy:
      return "a GPU has idle periods, and the readings do not show why";
    case Doubt::LightLoad:
      return "the load is too light to show whether the GPU is working or waiting";
    case Doubt::UnknownPowerScale:
      return "the power limit is unknown, so the power does not show whether the GPU is working or waiting";
    case Doubt::OnlyUtilization:
      return "utilization alone does not show whether the GPU is working or waiting";
    case Doubt::UnreadServer:
      return "a model server's queue was not read";
    case Doubt::OneScrape:
      return "one scrape of the metrics cannot show whether requests finish";
    case Doubt::GpusUnused:
      return "the job hardly used a GPU";
    case Doubt::NoServerProgress:
      return "a model server has requests, but no progress on them was seen";
    default:
      return "a finding is not confirmed yet";
  }
}

std::string low_clock_reason(const GpuRun& gpu) {
  const GpuWindow& working = gpu.fully_busy.empty() ? gpu.active : gpu.fully_busy;
  const auto full = diagnose::full_clock(gpu.whole).value_or(diagnose::FullClock{});
  return sprint(
      "Under load the clock is {}, compared with {}{} at full speed. The cause is a power limit, heat or a setting.",
      megahertz(working.mean(Metric::SmClock).value_or(0)), megahertz(full.hertz),
      full.basis == diagnose::FullClock::Basis::Usual ? " or more" : "");
}

std::string suspect_spell_reason(const GpuRun& gpu) {
  const diagnose::SuspectSpell spell = gpu.suspect_spell.value_or(diagnose::SuspectSpell{});
  return sprint("For {} it showed 100% utilization {}. A hang looks like this, and so does {}.",
                human_duration(spell.seconds),
                spell.watts.count > 0 ? sprint("at only {:.0f} W", spell.watts.mean()) : "with no sign of work",
                diagnose::may_be_slowed_by_heat(gpu.active) ? "a GPU that heat slows down" : "lighter work");
}

std::string in_words(std::string_view need) {
  static const std::map<std::string_view, std::string_view> words{{"throttle-reasons", "throttle reasons"},
                                                                  {"memory", "memory use"},
                                                                  {"counters", "activity counters"},
                                                                  {"processes", "a process list"},
                                                                  {"host", "the job's CPU use"},
                                                                  {"links", "link state"},
                                                                  {"link-traffic", "link traffic"},
                                                                  {"server-metrics", "the server's metrics"},
                                                                  {"time", "a longer observation"}};
  return std::string(words.contains(need) ? words.at(need) : need);
}

}  // namespace

std::string brief_verdict(diagnose::Judgement judgement) {
  if (judgement.verdict == Verdict::Healthy) return "No problem found.";
  if (judgement.verdict == Verdict::Idle) return "Idle: nothing is running.";
  if (judgement.verdict == Verdict::Problem) return "There is a problem.";
  return sprint("Inconclusive: {}.", brief_reason(judgement.doubt));
}

std::string reason_for_doubt(Doubt doubt, const GpuRun& gpu) {
  if (diagnose::is_only_traced(gpu)) return reason_for_doubt_in_trace(doubt);
  switch (doubt) {
    case Doubt::Spins:
      if (gpu.active.state() != State::Spinning && gpu.latest.state() != State::Spinning) {
        return sprint(
            "For {} of the time it seems to run a kernel that only waits, for example for another rank. A very light "
            "kernel looks the same.",
            percent(gpu.active.share(State::Spinning)));
      }
      return "This may be a hang: a kernel that only waits, for example for another rank, looks like this. A very "
             "light kernel looks the same.";
    case Doubt::MayHaveHung:
      return suspect_spell_reason(gpu);
    case Doubt::OnlyHolds:
      return "The process may be starting, waiting for requests, or stuck.";
    case Doubt::Stopped:
      return sprint("It did no work in the last {}. The job may have finished its work, or be stuck.",
                    human_duration(gpu.work ? gpu.work->left_out_after : 0));
    case Doubt::StoppedReporting:
      return "The job reported progress at first, and then none for most of the time. It may be in a long evaluation, "
             "or in a loop that never ends.";
    case Doubt::JobFailed:
      return "The job was stopped or failed before it finished.";
    case Doubt::Snapshot:
      return "One reading cannot show idle periods, or whether the job is making progress.";
    case Doubt::TooShort:
      return "That is too little work to judge.";
    case Doubt::LowClock:
      return low_clock_reason(gpu);
    case Doubt::ParkedMemoryClock:
      return sprint(
          "Its memory clock is {}, which is idle speed. Some drivers report 100% utilization when a process only has a "
          "queue open.",
          megahertz(gpu.active.mean(Metric::MemoryClock).value_or(0)));
    case Doubt::PartlyBusy:
      return "It has idle periods, and these readings do not show their cause.";
    case Doubt::LightLoad:
      return "Small kernels look like this, and so does a GPU that spends much of its time waiting for another.";
    case Doubt::UnknownPowerScale:
      return "The GPU's power limit is not known, so its power does not show whether it is working or running a kernel "
             "that only waits.";
    case Doubt::OnlyUtilization:
      if (is_integrated(gpu.gpu()) && gpu.active.metrics.has(Metric::Power))
        return "A kernel that only waits looks just as busy as real work. An integrated GPU's power does not show the "
               "difference.";
      return "A kernel that only waits looks just as busy as real work. Power or activity counters would show the "
             "difference, but these readings have neither.";
    case Doubt::GpusUnused:
      return "The job ran, and hardly used a GPU. It may be running on the CPU.";
    case Doubt::UnreadServer:
      return "It runs a model server, whose metrics were not read. An overloaded server keeps its GPU just as busy.";
    default:
      return "";
  }
}

std::string way_to_settle(Doubt doubt, const GpuRun& gpu, bool has_job_ended) {
  if (diagnose::is_only_traced(gpu)) return way_to_settle_trace(doubt);
  constexpr double kLoggedApart = 1.5;  // seconds; a live watch reads more often
  const GpuWindow& active = gpu.active;
  const Entity* process = active.processes.empty() ? nullptr : active.processes.front().process.get();
  const Coverage coverage = gpu.whole.coverage();
  const bool saw_the_machine =
      !coverage.is_gpu_only() && (coverage.has(Evidence::Processes) || coverage.resolution < kLoggedApart);
  if (doubt == Doubt::JobFailed || doubt == Doubt::Finding ||
      (doubt == Doubt::NoUtilization && gpu.whole.health != Health::Ok))
    return "";
  if (doubt == Doubt::StoppedReporting) return "Check in the job's own log whether it still finishes steps.";
  if (doubt == Doubt::GpusUnused)
    return "Check that the framework sees the GPU, for example with torch.cuda.is_available(), and that the model is "
           "moved to it.";
  if (!saw_the_machine) return "Run this on that machine while the job runs: gpuwhy explain --for 2m";
  if (doubt == Doubt::UnreadServer)
    return "Turn on the server's metrics, or give their address: gpuwhy explain --metrics-url URL";
  if (doubt == Doubt::NoUtilization) return "See why readings are missing: gpuwhy doctor";
  if (has_job_ended && (doubt == Doubt::Snapshot || doubt == Doubt::TooShort || doubt == Doubt::PartlyBusy))
    return "The job ended before gpuwhy could be sure. For a verdict, let it run for longer.";
  if (has_job_ended &&
      (doubt == Doubt::Spins || doubt == Doubt::MayHaveHung || doubt == Doubt::OnlyHolds || doubt == Doubt::Stopped))
    return "The job has ended. Check its output, to see whether it finished its work.";
  if (doubt == Doubt::Snapshot || doubt == Doubt::TooShort || doubt == Doubt::Spins || doubt == Doubt::MayHaveHung)
    return "Watch for longer: gpuwhy explain --for 2m";
  if (doubt == Doubt::LowClock) return "See what limits the clock: " + command_to_see_power_limits(gpu.gpu());
  const bool waits = doubt == Doubt::OnlyHolds || doubt == Doubt::Stopped || doubt == Doubt::PartlyBusy;
  if (waits && process != nullptr && process->pid) {
    const Profile::Totals& stacks = gpu.whole.profile.totals();
    const std::string way = way_to_get_stacks(stacks.access, stacks.python_version, *process->pid);
    return !way.empty() ? way : sprint("See what the process does: gpuwhy top --pid {}", *process->pid);
  }
  if (waits)
    return "Run this where the job's processes are visible (in its container, or on the host): gpuwhy explain --for 2m";
  return "To confirm that the job makes progress, call gpuwhy.step() after each of its steps, and start it with "
         "'gpuwhy run'.";
}

std::string unchecked_sentence(const diagnose::Assessment& assessment) {
  const Verdict verdict = assessment.overall.verdict;
  if (verdict == Verdict::Idle || verdict == Verdict::Problem || assessment.overall.doubt == Doubt::NoUtilization ||
      assessment.gpus.empty())
    return "";
  std::vector<std::string> ids;
  diagnose::Unchecked all;
  for (const diagnose::Unchecked& entry : assessment.unchecked) {
    const FindingFamily family = info(entry.id).family;
    // Only what slows a job; and of that, a GPU that is seen to work can hide only a lowered clock.
    const bool bears_on_it =
        family == FindingFamily::Clocks || family == FindingFamily::Serving ||
        (verdict != Verdict::Healthy &&
         (family == FindingFamily::Gaps || family == FindingFamily::Kernels || entry.id == FindingId::Hang));
    if (!bears_on_it || entry.lacks == Evidence::None) continue;
    ids.emplace_back(name_of(entry.id));
    all.lacks = all.lacks | entry.lacks;
  }
  std::vector<std::string> needs;
  std::ranges::transform(needs_of(all), std::back_inserter(needs), in_words);
  return ids.empty() ? "" : sprint("Not checked: {}. These readings are missing: {}.", join(ids, ", "), listed(needs));
}

}  // namespace gpuwhy::view
