#include "app/job_end.h"

#include "base/text.h"
#include "diagnose/thresholds.h"
#include "os/environment.h"
#include "store/baselines.h"

namespace gpuwhy::app {
namespace {

// A change that stays becomes the baseline within half as many runs.
constexpr size_t kRunsRemembered = 20;

std::vector<double> history_of(Metric metric, const std::vector<store::RunSummary>& runs, const std::string& hardware) {
  std::vector<double> values;
  for (auto run = runs.rbegin(); run != runs.rend() && values.size() < kRunsRemembered; ++run) {
    for (const auto& [known, value] : run->figures) {
      if (known == metric && run->hardware == hardware) values.push_back(value);
    }
  }
  return values;
}

void compare_and_remember(const store::RunSummary& summary, const std::string& name, Sample& sample) {
  if (os::state_folder().empty()) {
    sample.note("This run was not saved as a baseline: neither XDG_STATE_HOME nor HOME is set.");
    return;
  }
  const store::Baselines baselines(os::state_folder() + "/baselines", name);
  const std::vector<store::RunSummary> earlier = baselines.read();
  for (const auto& [metric, value] : summary.figures) {
    sample.events.push_back(baseline_event(metric, history_of(metric, earlier, summary.hardware), sample.time));
  }
  const size_t count = history_of(Metric::JobWallSeconds, earlier, summary.hardware).size();
  if (const auto added = baselines.append(summary); !added) {
    sample.note("This run was not saved as a baseline: " + as_sentence(added.error().message));
  } else if (count < diagnose::threshold::kFewestBaselineRuns) {
    sample.note(
        sprint("Saved as run {} of '{}' on this hardware. From run {} on, each run is compared with the earlier ones.",
               count + 1, name, diagnose::threshold::kFewestBaselineRuns + 1));
  } else {
    sample.note(sprint("Compared with the last {} runs of '{}' on this hardware, and saved.", count, name));
  }
}

}  // namespace

Sample job_end_sample(const os::JobEnd& end, const diagnose::Run& run, const std::string& name) {
  Sample sample{run.end};
  Observation& job = sample.observe(job_entity());
  job.add(Metric::JobWallSeconds, to_seconds(end.wall_time), sample.time);
  job.add(Metric::JobExitStatus, end.shell_status(), sample.time);
  if (end.survivors > 0) {
    sample.note(
        sprint("SIGKILL did not end {} of the job's processes. They are stuck in a driver, or belong to another user.",
               end.survivors));
  }
  diagnose::JobRun ended = run.job;
  ended.add(job, sample);
  if (ended.work_done()) job.add(Metric::JobWorkDone, *ended.work_done(), sample.time);
  if (name.empty()) return sample;
  if (end.shell_status() != 0) {
    sample.note(sprint("The job did not succeed, so it was not added to the history of '{}'.", name));
    return sample;
  }
  store::RunSummary summary{run.end, run.hardware(), {{Metric::JobWallSeconds, to_seconds(end.wall_time)}}};
  if (const auto throughput = ended.throughput())
    summary.figures.emplace_back(throughput->metric, throughput->per_second);
  if (ended.work_done()) summary.figures.emplace_back(Metric::JobWorkDone, *ended.work_done());
  compare_and_remember(summary, name, sample);
  return sample;
}

}  // namespace gpuwhy::app
