#include "diagnose/account/owners.h"
#include "diagnose/detect/detectors.h"
#include "diagnose/phrases.h"
#include "diagnose/thresholds.h"

namespace gpuwhy::diagnose {
namespace {

using namespace threshold;

bool really_works(const GpuRun& gpu) {
  return gpu.work && gpu.work->seconds >= kSuspicion - 0.5 && gpu.active.state() != State::Spinning;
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
    const bool given = !used.active.tenants.empty() && spare.active.job().empty() &&
                       spare.gpu().kind == EntityKind::Gpu &&
                       was_given_both(*used.active.tenants.front().process, used.gpu(), spare.gpu());
    return given ? std::optional(Confidence::Medium) : std::nullopt;
  }
  // A log that was started for one job. A coarse one watches a shared machine.
  const Coverage coverage = used.whole.coverage();
  const bool in_a_log =
      coverage.is_gpu_only() && !coverage.has(Evidence::Processes) && resolution(used.active) < kCoarseSampling;
  return in_a_log && used.gpu().name == spare.gpu().name && used.gpu().host == spare.gpu().host
             ? std::optional(Confidence::Low)
             : std::nullopt;
}

Finding describe(const GpuRun& used, const GpuRun& spare, Confidence confidence) {
  const bool guess = confidence == Confidence::Low;
  Finding finding =
      finding_about(spare.whole, FindingId::UnusedGpu, guess ? Severity::Info : Severity::Warning, confidence);
  finding.job = used.active.job();
  finding.summary =
      sprint("{} no work, while {} does.", guess ? "Does" : "Belongs to the job but does", gpu_label(used.gpu()));
  if (guess) {
    finding.evidence = {"The log does not show whether the same job was given both."};
  } else if (are_one_pods(used, spare)) {
    finding.seconds_lost = spare.whole.seconds;
    finding.evidence = {
        sprint("Both are allocated to {}, which has not opened this one.", owners_label(spare.whole.allocations))};
  } else if (used.active.tenants.empty()) {
    finding.seconds_lost = spare.whole.seconds;
    finding.evidence = {sprint("Both are allocated to {}.", finding.job.text())};
  } else {
    finding.seconds_lost = spare.whole.seconds;
    const char* variable =
        used.gpu().vendor == "amd" ? "HIP_VISIBLE_DEVICES or ROCR_VISIBLE_DEVICES" : "CUDA_VISIBLE_DEVICES";
    const std::string process = process_label(used.active.tenants.front().described());
    finding.evidence = {confidence == Confidence::High
                            ? sprint("The job of {} holds {} there and runs nothing.", process,
                                     human_bytes(spare.whole.metrics.max(Metric::MemoryUsed).value_or(0)))
                            : sprint("{} gives it to {}, which has not opened it.", variable, process)};
  }
  finding.advice = {
      "Start one process for each GPU (torchrun --nproc-per-node), each on its own device, or ask for fewer GPUs."};
  return finding;
}

}  // namespace

void report_unused_gpus(const Run& run, Findings& findings) {
  for (const GpuRun& spare : run.gpus) {
    if (!never_works(spare)) continue;
    for (const GpuRun& used : run.gpus) {
      const auto confidence = really_works(used) ? tie_between(used, spare) : std::nullopt;
      if (!confidence) continue;
      findings.push_back(describe(used, spare, *confidence));
      break;
    }
  }
}

}  // namespace gpuwhy::diagnose
