#include "view/text/busy_text.h"

#include <algorithm>

#include "base/text.h"
#include "base/units.h"

namespace gpuwhy::view {
namespace {

constexpr const char* kWhileAtWork = "from the first work to the last";

bool has_two_figures(const diagnose::GpuRun& gpu) {
  return gpu.work && utilization_at_work(gpu) != overall_utilization(gpu);
}

}  // namespace

std::string overall_utilization(const diagnose::GpuRun& gpu) {
  const auto mean = gpu.whole.mean(Metric::Utilization);
  return mean ? percent(*mean) : "";
}

std::string utilization_at_work(const diagnose::GpuRun& gpu) {
  return gpu.work ? percent(gpu.work->utilization) : overall_utilization(gpu);
}

std::string utilization_phrase(const diagnose::GpuRun& gpu) {
  if (!has_two_figures(gpu)) return overall_utilization(gpu);
  return sprint("{} overall; {} {}", overall_utilization(gpu), utilization_at_work(gpu), kWhileAtWork);
}

std::string utilization_at_work_sentence(const diagnose::Run& run) {
  std::vector<std::pair<std::string, std::vector<EntityPtr>>> gpus_by_share;
  std::vector<EntityPtr> all;
  bool started_late = false;
  bool stopped_early = false;
  for (const diagnose::GpuRun& gpu : run.gpus) {
    if (!has_two_figures(gpu)) continue;
    all.push_back(gpu.whole.gpu);
    started_late = started_late || gpu.work->left_out_before > 0;
    stopped_early = stopped_early || gpu.work->left_out_after > 0;
    const std::string share = utilization_at_work(gpu);
    const auto same = std::ranges::find_if(gpus_by_share, [&](const auto& entry) { return entry.first == share; });
    (same == gpus_by_share.end() ? gpus_by_share.emplace_back(share, std::vector<EntityPtr>()) : *same)
        .second.push_back(gpu.whole.gpu);
  }
  std::vector<std::string> parts;
  parts.reserve(gpus_by_share.size());
  for (const auto& [share, gpus] : gpus_by_share) parts.push_back(sprint("{} on {}", share, gpus_label(gpus)));
  if (parts.empty()) return "";
  if (stopped_early && !started_late) {
    return sprint("{} stopped working before the end, which lowers the overall utilization. Before that, it was {}.",
                  gpus_label(all), join(parts, "; "));
  }
  return sprint("{} did no work at the start{}, which lowers the overall utilization. Counted {}, it was {}.",
                gpus_label(all), stopped_early ? " or at the end" : "", kWhileAtWork, join(parts, "; "));
}

std::string breakdown_scope(const diagnose::Run& run) {
  std::vector<std::string> parts;
  if (run.gpus.size() > 1) parts.emplace_back("mean of the GPUs in use");
  if (std::ranges::any_of(run.gpus, has_two_figures)) parts.emplace_back(kWhileAtWork);
  return parts.empty() ? "" : join(parts, ", ") + ": ";
}

std::string own_time_sentence(const Finding& finding, std::string_view text, const diagnose::Run& run) {
  // A slow start's figure is plainly that of the start.
  if (finding.gpus.empty() || finding.id == FindingId::SlowStart) return "";
  const diagnose::GpuRun* gpu = run.find((finding.measured_on ? finding.measured_on : finding.gpus.front())->id);
  if (gpu == nullptr) return "";
  const auto is_new = [&](double busy) {
    return percent(busy) != utilization_at_work(*gpu) && percent(busy) != overall_utilization(*gpu);
  };
  const auto idle = finding.facts.number(Fact::IdleShare);
  const auto seconds = finding.facts.number(Fact::Seconds);
  if (idle && is_new(1 - *idle) && below(seconds, gpu->active_seconds() - 1) && contains(text, percent(*idle)) &&
      !contains(text, human_duration(*seconds) + " of")) {
    return sprint("The {} is measured over the {} that show this pattern.", percent(*idle), human_duration(*seconds));
  }
  const auto busy = finding.facts.number(Fact::Utilization);
  if (busy && is_new(*busy) && contains(text, percent(*busy) + " busy"))
    return sprint("The {} is measured only while this was happening.", percent(*busy));
  return "";
}

}  // namespace gpuwhy::view
