#include "diagnose/account/ledger.h"

#include <map>

namespace gpuwhy::diagnose {
namespace {

double share_within(const Finding& part, const Finding& whole) {
  const double shared = to_seconds(std::min(part.end, whole.end) - std::max(part.start, whole.start));
  return std::clamp(ratio(shared, to_seconds(part.end - part.start)).value_or(0), 0.0, 1.0);
}

// What `finding` has counted that belongs to `other`, which is about the same GPU.
double counted_by_both(const Finding& finding, const Finding& other, bool other_comes_first) {
  const bool both_idle = finding.id == FindingId::Underused &&
                         (other.id == FindingId::IdleHeld || other.id == FindingId::CheckpointStalls ||
                          other.id == FindingId::PeriodicStalls);
  const bool both_clock =
      is_in(FindingFamily::Clocks, finding) && is_in(FindingFamily::Clocks, other) && other_comes_first;
  return both_idle || both_clock ? other.seconds_lost * share_within(other, finding) : 0;
}

void remove_double_counting(Findings& ranked) {
  std::map<std::string_view, std::vector<Finding*>> by_gpu;
  for (Finding& finding : ranked) {
    if (!finding.gpus.empty()) by_gpu[finding.gpus.front()->id].push_back(&finding);
  }
  for (const auto& [gpu, findings] : by_gpu) {
    for (Finding* finding : findings) {
      for (const Finding* other : findings)
        finding->seconds_lost =
            std::max(0.0, finding->seconds_lost - counted_by_both(*finding, *other, other < finding));
    }
  }
}

}  // namespace

std::vector<Loss> apportion_losses(Findings& findings, const Run& run) {
  rank(findings);
  remove_double_counting(findings);
  std::map<std::string, double> unclaimed;
  for (const GpuRun& gpu : run.gpus) unclaimed[gpu.gpu().id] = gpu.whole.seconds;
  std::vector<Loss> losses;
  const auto claim = [&](const Finding& finding, const EntityPtr& gpu, double seconds) {
    const double granted = std::min(seconds, unclaimed[gpu->id]);
    unclaimed[gpu->id] -= granted;
    if (granted > 0 && !finding.suspected) losses.push_back({gpu->id, finding.id, finding.cause, granted});
    return granted;
  };
  // A GPU that waits for two slow peers waits only once.
  std::map<std::string, double> waited;
  for (Finding& finding : findings) {
    if (!finding.gpus.empty()) finding.seconds_lost = claim(finding, finding.gpus.front(), finding.seconds_lost);
    for (const auto* others : {&finding.waiting_gpus, &finding.odd_gpus}) {
      for (const EntityPtr& gpu : *others) {
        const double more = std::max(0.0, finding.seconds_waited - waited[gpu->id]);
        waited[gpu->id] += more;
        finding.seconds_lost += claim(finding, gpu, more);
      }
    }
  }
  std::ranges::stable_sort(losses, {}, &Loss::gpu);
  return losses;
}

}  // namespace gpuwhy::diagnose
