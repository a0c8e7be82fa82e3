#include "diagnose/account/owners.h"
#include "diagnose/detect/detector.h"
#include "diagnose/thresholds.h"
#include "model/gpu_models.h"

namespace gpuwhy::diagnose {
namespace {

constexpr double kCompetingShare = 0.10;
constexpr double kGpuFull = 0.9;          // utilization
constexpr double kContendedShare = 0.25;  // of the run,
constexpr double kLongContention = 600;   // or this many seconds

constexpr size_t kMostCompetitors = 4;

bool competes(const GpuProcess& gpu_process, const JobKey& job) {
  return at_least(gpu_process.utilization, kCompetingShare) && !gpu_process.client->graphics_only &&
         (!gpu_process.process || gpu_process.process->job != job);
}

// Sharing slows nobody until the GPU is full, and a neighbour that only holds memory takes no time.
bool is_contended(const GpuWindow& window) {
  if (window.processes.empty() || !at_least(window.mean(Metric::Utilization), kGpuFull)) return false;
  const GpuProcess& main = window.processes.front();
  if (!at_least(main.utilization, kCompetingShare) || main.client->graphics_only) return false;
  if (std::any_of(window.processes.begin() + 1, window.processes.end(),
                  [&](const GpuProcess& other) { return competes(other, window.job()); }))
    return true;
  // When one job was chosen, the others show only as time that is not its own.
  double own = 0;
  for (const GpuProcess& gpu_process : window.processes) own += gpu_process.utilization.value_or(1);
  return window.metrics.min(Metric::ProcessCount) > static_cast<double>(window.processes.size()) &&
         *window.mean(Metric::Utilization) - own >= 2 * kCompetingShare;
}

class ContentionDetector final : public Detector {
 public:
  void observe(const GpuWindow& window, const Window& /*all*/) override {
    if (is_contended(window)) contended_.merge(window);
  }

  void report(const GpuRun& gpu, const Run& run, Findings& findings) const override {
    if (contended_.seconds <
        std::max(threshold::kShortestRun, std::min(kContendedShare * gpu.active_seconds(), kLongContention)))
      return;
    // The driver credits each slot of time to one process, so the shares are rough.
    Finding finding = finding_about(contended_, FindingId::Contention, Severity::Warning, Confidence::Medium);
    std::vector<std::string> competitors;
    std::vector<double> shares;
    for (const GpuProcess& gpu_process : contended_.processes) {
      if (!at_least(gpu_process.utilization, kCompetingShare) || shares.size() == kMostCompetitors) continue;
      competitors.push_back(process_and_owner(gpu_process.described()));
      shares.push_back(*gpu_process.utilization);
    }
    finding.facts = {{Fact::Seconds, contended_.seconds},
                     {Fact::Competitors, competitors},
                     {Fact::CompetitorShares, shares},
                     {Fact::OtherProcesses, run.events.others_on(gpu.gpu().id, contended_.end)}};
    findings.push_back(std::move(finding));
  }

 private:
  GpuWindow contended_;
};

}  // namespace

template <>
Detectors detectors_of<FindingId::Contention>() {
  return {.of_each_gpu = {make<ContentionDetector>}};
}

}  // namespace gpuwhy::diagnose
