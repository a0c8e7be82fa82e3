#include "diagnose/account/owners.h"
#include "diagnose/detect/detectors.h"
#include "diagnose/thresholds.h"
#include "model/gpu_models.h"

namespace gpuwhy::diagnose {
namespace {

using namespace threshold;

bool competes(const Tenant& tenant, const JobKey& job) {
  return at_least(tenant.utilization, kCompetingShare) && !tenant.client->graphics_only &&
         (!tenant.process || tenant.process->job != job);
}

// Sharing slows nobody until the GPU is full, and a neighbour that only holds memory takes no time.
bool is_contended(const GpuWindow& window) {
  if (window.tenants.empty() || !at_least(window.mean(Metric::Utilization), kRankBusy)) return false;
  const Tenant& main = window.tenants.front();
  if (!at_least(main.utilization, kCompetingShare) || main.client->graphics_only) return false;
  if (std::any_of(window.tenants.begin() + 1, window.tenants.end(),
                  [&](const Tenant& other) { return competes(other, window.job()); }))
    return true;
  // When one job was chosen, the others show only as time that is not its own.
  double own = 0;
  for (const Tenant& tenant : window.tenants) own += tenant.utilization.value_or(1);
  return window.metrics.min(Metric::ProcessCount) > static_cast<double>(window.tenants.size()) &&
         *window.mean(Metric::Utilization) - own >= 2 * kCompetingShare;
}

class ContentionDetector final : public Detector {
 public:
  void observe(const GpuWindow& window, const Window& /*all*/) override {
    if (is_contended(window)) contended_.merge(window);
  }

  void report(const GpuRun& gpu, const Run& run, Findings& findings) const override {
    if (contended_.seconds < std::max(kShortestRun, std::min(kBurstPause * gpu.active_seconds(), kLongLoss))) return;
    // The driver credits each slot of time to one process, so the shares are rough.
    Finding finding = finding_about(contended_, FindingId::Contention, Severity::Warning, Confidence::Medium);
    finding.summary = "Jobs share this GPU and slow each other: it is full, and they take turns.";
    std::vector<std::string> shares;
    for (const Tenant& tenant : contended_.tenants) {
      if (!at_least(tenant.utilization, kCompetingShare) || shares.size() == 4) continue;
      shares.push_back(sprint("{} gets {}", process_and_owner(tenant.described()), percent(*tenant.utilization)));
    }
    finding.evidence = {sprint("Of its time, {}.", listed(shares))};
    if (const std::string others = run.events.others_on(gpu.gpu().id, contended_.end); !others.empty())
      finding.evidence.push_back(sprint("Also on it: {}.", others));
    finding.advice = {is_nvidia(gpu.gpu()) ? "Give each job its own GPU (CUDA_VISIBLE_DEVICES). If they must share, "
                                             "MPS lets their kernels run side by side."
                                           : "Give each job its own GPU; 'gpuwhy pick' finds a free one."};
    findings.push_back(std::move(finding));
  }

 private:
  GpuWindow contended_;
};

}  // namespace

std::unique_ptr<Detector> make_contention_detector() { return std::make_unique<ContentionDetector>(); }

}  // namespace gpuwhy::diagnose
