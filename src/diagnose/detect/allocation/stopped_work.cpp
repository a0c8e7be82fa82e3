#include "diagnose/detect/allocation/stopped_work.h"

#include <tuple>

#include "base/units.h"
#include "diagnose/account/owners.h"
#include "diagnose/thresholds.h"
#include "diagnose/window/process_kinds.h"

namespace gpuwhy::diagnose {
namespace {

constexpr double kLeastWork = 60;  // seconds; less may be only loading a model
constexpr double kTimesItsOwnPauses = 2;

}  // namespace

void StoppedWork::add(const Window& window) {
  for (const GpuWindow& gpu : window.gpus) {
    if (gpu.state() == State::Unknown) continue;
    if (gpu.tenants.empty() || gpu.tenants.front().client->graphics_only || works_on_request(gpu.tenants.front())) {
      by_gpu_.erase(gpu.gpu->id);
      continue;
    }
    Tenancy& tenancy = by_gpu_[gpu.gpu->id];
    if (const std::string& holder = gpu.tenants.front().client->id; tenancy.holder != holder) tenancy = {holder};
    if (!gpu.rhythm.worked) {
      tenancy.pause.merge(gpu);
      continue;
    }
    if (tenancy.worked_seconds >= kLeastWork)
      tenancy.longest_pause = std::max(tenancy.longest_pause, tenancy.pause.seconds);
    tenancy.worked_seconds += gpu.seconds;
    tenancy.pause.clear();
  }
}

Findings StoppedWork::findings() const {
  Findings findings;
  for (const auto& [id, tenancy] : by_gpu_) {
    const GpuWindow& pause = tenancy.pause;
    // One long stop does not excuse the next for ever.
    const double usual = std::min(kTimesItsOwnPauses * tenancy.longest_pause, threshold::kIdleHeld / 2);
    if (tenancy.worked_seconds < kLeastWork || pause.seconds < std::max(threshold::kStopped, usual)) continue;
    const auto same_job = std::ranges::find(findings, pause.job(), &Finding::job);
    if (same_job != findings.end() && !pause.job().empty()) {
      same_job->gpus.push_back(pause.gpu);
      same_job->seconds_lost += pause.seconds;
      continue;
    }
    const Entity& process = pause.tenants.front().described();
    Finding& finding =
        findings.emplace_back(finding_about(pause, FindingId::WorkStopped, Severity::Warning, Confidence::Medium));
    finding.seconds_lost = pause.seconds;
    finding.summary = sprint("The job is still there, but has done no work for {}.", human_duration(pause.seconds));
    finding.evidence = {
        sprint("{} had worked for {}.", process_and_owner(process, 60), human_duration(tenancy.worked_seconds))};
    finding.advice = {sprint("It may be saving, waiting for data, or deadlocked. py-spy dump --pid {} shows where.",
                             process.pid.value_or(0))};
  }
  for (Finding& finding : findings)
    std::ranges::sort(finding.gpus, {}, [](const EntityPtr& gpu) { return std::tie(gpu->host, gpu->index); });
  return findings;
}

}  // namespace gpuwhy::diagnose
