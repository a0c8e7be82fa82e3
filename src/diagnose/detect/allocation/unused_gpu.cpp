#include "diagnose/account/owners.h"
#include "diagnose/detect/common_facts.h"
#include "diagnose/detect/detector.h"
#include "diagnose/thresholds.h"

namespace gpuwhy::diagnose {
namespace {

constexpr double kShortestWork = 3.5;  // seconds; two windows

bool really_works(const GpuRun& gpu) {
  return gpu.work && gpu.work->seconds >= kShortestWork && gpu.active.state() != State::Spinning;
}

bool never_works(const GpuRun& gpu) {
  return !gpu.work && (gpu.active.state() == State::Idle || gpu.active.state() == State::Held) &&
         gpu.whole.health == Health::Ok;
}

// Both are one pod's alone, and it has nothing on `spare`.
bool are_one_pods(const GpuRun& used, const GpuRun& spare) {
  return used.active.allocations.size() == 1 && spare.whole.allocations.size() == 1 && spare.active.job().empty() &&
         is_same_pod(used.active.allocations.front()->belongs_to, spare.whole.allocations.front()->belongs_to) &&
         !occupancy_of(spare.latest).idle_allocations().empty();
}

// How sure it is that `spare` belongs to the job on `used`; nothing if there is no sign of that.
std::optional<Confidence> tie_between(const GpuRun& used, const GpuRun& spare) {
  if (used.gpu().vendor != spare.gpu().vendor || used.gpu().kind != spare.gpu().kind) return std::nullopt;
  if (are_one_pods(used, spare)) return Confidence::High;
  const JobKey& job = used.active.job();
  if (!job.empty()) {
    if (spare.active.job() == job) return Confidence::High;
    const bool given = !used.active.processes.empty() && spare.active.job().empty() &&
                       spare.gpu().kind == EntityKind::Gpu &&
                       was_given_both(*used.active.processes.front().process, used.gpu(), spare.gpu());
    return given ? std::optional(Confidence::Medium) : std::nullopt;
  }
  // A log that was started for one job. A coarse one watches a shared machine.
  const Coverage coverage = used.whole.coverage();
  const bool in_a_log = coverage.is_gpu_only() && !coverage.has(Evidence::Processes) &&
                        resolution(used.active) < threshold::kCoarseSampling;
  return in_a_log && used.gpu().name == spare.gpu().name && used.gpu().host == spare.gpu().host
             ? std::optional(Confidence::Low)
             : std::nullopt;
}

Finding describe(const GpuRun& used, const GpuRun& spare, Confidence confidence) {
  const bool guess = confidence == Confidence::Low;
  Finding finding =
      finding_about(spare.whole, FindingId::UnusedGpu, guess ? Severity::Info : Severity::Warning, confidence);
  finding.job = used.active.job();
  Facts& facts = finding.facts;
  facts.set({{Fact::BusyGpuId, used.gpu().id}, {Fact::BusyGpu, gpu_label(used.gpu())}});
  if (!guess) finding.seconds_lost = spare.whole.seconds;
  if (guess) {
    facts.set(Fact::Tie, "log");
  } else if (are_one_pods(used, spare)) {
    facts.set({{Fact::Tie, "pod"}, {Fact::AllocatedTo, owners_label(spare.whole.allocations)}});
  } else if (used.active.processes.empty()) {
    facts.set({{Fact::Tie, "allocation"}, {Fact::AllocatedTo, finding.job.text()}});
  } else {
    facts.set({{Fact::Tie, confidence == Confidence::High ? "memory" : "visible-devices"},
               {Fact::Held, spare.whole.metrics.max(Metric::MemoryUsed)}});
    add_process_facts(facts, used.active.processes.front().described());
  }
  return finding;
}

// The GPUs that work, under each thing that can tie a spare one to them, so that no spare looks at them all.
class WorkingGpus {
 public:
  explicit WorkingGpus(const Run& run) {
    for (const GpuRun& gpu : run.gpus) {
      if (!really_works(gpu)) continue;
      by_host_[gpu.gpu().host].push_back(&gpu);
      if (!gpu.active.job().empty()) by_job_[gpu.active.job()].push_back(&gpu);
    }
  }

  // The first in the run's order that `spare` is tied to. Only a job reaches across machines.
  const GpuRun* tied_to(const GpuRun& spare) const {
    const GpuRun* on_host = first_tied(by_host_, spare.gpu().host, spare);
    const GpuRun* of_job = first_tied(by_job_, spare.active.job(), spare);
    return on_host == nullptr || (of_job != nullptr && of_job < on_host) ? of_job : on_host;
  }

 private:
  template <typename Key>
  using Index = std::map<Key, std::vector<const GpuRun*>>;

  template <typename Key>
  static const GpuRun* first_tied(const Index<Key>& index, const Key& key, const GpuRun& spare) {
    const auto entry = index.find(key);
    if (entry == index.end()) return nullptr;
    const auto found =
        std::ranges::find_if(entry->second, [&](const GpuRun* used) { return tie_between(*used, spare).has_value(); });
    return found == entry->second.end() ? nullptr : *found;
  }

  Index<std::string> by_host_;
  Index<JobKey> by_job_;
};

void report_unused_gpus(const Run& run, Findings& findings) {
  if (std::ranges::none_of(run.gpus, never_works)) return;
  const WorkingGpus working(run);
  for (const GpuRun& spare : run.gpus) {
    if (const GpuRun* used = never_works(spare) ? working.tied_to(spare) : nullptr)
      findings.push_back(describe(*used, spare, *tie_between(*used, spare)));
  }
}

}  // namespace

template <>
Detectors detectors_of<FindingId::UnusedGpu>() {
  return {.of_the_run = {report_unused_gpus}};
}

}  // namespace gpuwhy::diagnose
