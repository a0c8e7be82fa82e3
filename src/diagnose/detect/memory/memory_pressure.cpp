#include "diagnose/account/owners.h"
#include "diagnose/detect/detectors.h"
#include "diagnose/phrases.h"
#include "diagnose/thresholds.h"
#include "diagnose/window/state.h"

namespace gpuwhy::diagnose {
namespace {

using namespace threshold;

constexpr const char* kUsualCures =
    "Use a smaller batch with gradient accumulation, activation checkpointing, bf16, or a sharded optimizer (FSDP). "
    "Against fragmentation: PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True";

std::optional<double> free_share(const GpuWindow& window) {
  return ratio(free_memory(window), window.metrics.max(Metric::MemoryTotal));
}

std::string fullness(const GpuWindow& window) {
  return sprint("{} in use and {} free",
                human_bytes_of(window.metrics.max(Metric::MemoryUsed).value_or(0),
                               window.metrics.max(Metric::MemoryTotal).value_or(0)),
                human_bytes(free_memory(window).value_or(0)));
}

// Being told to stop (SIGHUP, SIGINT, SIGTERM) is not failing.
bool has_failed(const Run& run) {
  const double status = run.job.exit_status().value_or(0);
  return status != 0 && status != 128 + 1 && status != 128 + 2 && status != 128 + 15;
}

// Full is normal: caching allocators and servers take all there is. What hurts is an allocator that keeps running out,
// emptying its cache, and filling it again.
class MemoryPressureDetector final : public Detector {
 public:
  void observe(const GpuWindow& window, const Window& /*all*/) override {
    const Stat* used = window.metrics.find(Metric::MemoryUsed);
    if (used == nullptr) return;
    if (!window.tenants.empty()) before_last_ = std::exchange(last_, window);
    const bool nearly_full = below(free_share(window), kNearlyFull);
    if (nearly_full && window.rhythm.worked) full_.merge(window);
    // Half of it going is a job that ends.
    const double fall = ceiling_ > 0 ? 1 - used->last / ceiling_ : 0;
    if (fall >= kCacheFlush && fall < 0.5 && window.rhythm.worked) ++flushes_;
    ceiling_ = nearly_full && (fall < kCacheFlush || used->last == used->max) ? used->max : 0;
  }

  void report(const GpuRun& gpu, const Run& run, Findings& findings) const override {
    report_shared_memory(gpu, run, findings);
    GpuWindow end = before_last_;
    end.merge(last_);
    if (has_failed(run) && below(free_share(end), kFullAtFailure)) {
      findings.push_back(describe_failure(end, gpu, run));
    } else if (!full_.empty() && !gpu.is_snapshot() && resolution(full_) < kCoarseSampling) {
      report_fullness(gpu, findings);
    }
  }

 private:
  void report_fullness(const GpuRun& gpu, Findings& findings) const {
    const bool churning = flushes_ >= kFlushes && full_.seconds / flushes_ < kLongDip;
    if (!churning && !below(free_share(full_), kNoHeadroom)) return;
    Finding finding = finding_about(full_, FindingId::MemoryPressure, churning ? Severity::Warning : Severity::Info,
                                    Confidence::Medium);
    finding.cause = churning ? Cause::AllocatorRetries : Cause::NoHeadroom;
    finding.summary = churning ? "Close to out of memory: the allocator keeps running out and emptying its cache."
                               : sprint("No memory to spare: {}.", fullness(full_));
    if (churning) finding.evidence.push_back(sprint("It fell back {} times from {}.", flushes_, fullness(full_)));
    if (auto hidden = hidden_memory_sentence(gpu.latest); !hidden.empty())
      finding.evidence.push_back(std::move(hidden));
    finding.evidence.emplace_back(kWhyFrameworksDiffer);
    finding.advice = {churning ? kUsualCures
                               : "That is harmless if it is a cache or was set aside at the start. A larger batch, or "
                                 "a second process, would fail."};
    findings.push_back(std::move(finding));
  }

  static Finding describe_failure(const GpuWindow& end, const GpuRun& gpu, const Run& run) {
    Finding finding = finding_about(end, FindingId::MemoryPressure, Severity::Critical, Confidence::Medium);
    finding.cause = Cause::FailedWhenFull;
    finding.summary =
        sprint("The job failed (exit status {:.0f}) with the GPU's memory nearly full, so it probably ran out.",
               *run.job.exit_status());
    finding.evidence = {sprint("Its last readings show {}.", fullness(end))};
    if (const auto own = end.tenants.front().memory_bytes)
      finding.evidence.push_back(
          sprint("{} held {}.", process_label(end.tenants.front().described()), human_bytes(*own)));
    const std::string others = run.events.others_on(end.gpu->id, end.end);
    if (!others.empty()) {
      finding.evidence.push_back(sprint("Others held memory too: {}.", others));
      finding.advice.emplace_back("Run it on a GPU of its own.");
    }
    const std::string hidden = hidden_memory_sentence(end);
    if (!hidden.empty()) finding.evidence.push_back(hidden);
    const bool was_flat = gpu.active.metrics.min(Metric::MemoryUsed) == end.metrics.max(Metric::MemoryUsed);
    if (was_flat && others.empty() && hidden.empty() && !below(free_share(end), kNearlyFull)) {
      finding.severity = Severity::Info;
      finding.confidence = Confidence::Low;
      finding.summary = sprint(
          "The job failed (exit status {:.0f}) with little GPU memory free, but it had held just as much all along.",
          *run.job.exit_status());
      finding.advice.emplace_back("Go by the job's own error. What follows is only for an out-of-memory one.");
    }
    finding.evidence.emplace_back(kWhyFrameworksDiffer);
    finding.advice.emplace_back(kUsualCures);
    return finding;
  }

  static void report_shared_memory(const GpuRun& gpu, const Run& run, Findings& findings) {
    const auto used = gpu.whole.host.max(HostSignal::SharedMemoryUsed);
    if (!at_least(used, kSharedMemoryFull)) return;
    Finding finding = finding_about(gpu.whole, FindingId::MemoryPressure,
                                    has_failed(run) ? Severity::Critical : Severity::Warning, Confidence::High);
    finding.cause = Cause::SharedMemory;
    finding.summary = sprint("The job's /dev/shm is {} full.", percent(*used));
    finding.evidence = {
        sprint("It holds {}. Loader workers and NCCL pass data through it, and die with a bus error when it runs out.",
               human_bytes(gpu.whole.host.max(HostSignal::SharedMemorySize).value_or(0)))};
    finding.advice = {
        "Make it larger (docker --shm-size, or a memory-backed emptyDir in Kubernetes), delete what dead jobs left "
        "there, or lower prefetch_factor."};
    findings.push_back(std::move(finding));
  }

  GpuWindow full_;
  GpuWindow last_;  // with a process on the GPU
  GpuWindow before_last_;
  double ceiling_ = 0;  // bytes in use in the last window, if it was nearly full
  int flushes_ = 0;
};

}  // namespace

std::unique_ptr<Detector> make_memory_pressure_detector() { return std::make_unique<MemoryPressureDetector>(); }

}  // namespace gpuwhy::diagnose
