#include "model/finding.h"

#include "base/safe_text.h"
#include "base/text.h"

namespace gpuwhy::inline model {

Finding finding_about(const GpuWindow& episode, FindingId id, Severity severity, Confidence confidence) {
  return {.id = id,
          .severity = severity,
          .confidence = confidence,
          .gpus = {episode.gpu},
          .job = episode.job(),
          .start = episode.start,
          .end = episode.end};
}

Finding finding_about(const GpuWindow& episode, Cause cause, Severity severity, Confidence confidence) {
  Finding finding = finding_about(episode, finding_of(cause), severity, confidence);
  finding.cause = cause;
  return finding;
}

void rank(Findings& findings) {
  std::ranges::stable_sort(findings, std::greater{}, [](const Finding& finding) {
    // A broken GPU loses no time itself, and is the likely cause of whatever else is critical.
    const bool is_broken = finding.severity == Severity::Critical && info(finding.id).family == FindingFamily::Health;
    return std::tuple(finding.severity, is_broken, finding.seconds_lost);
  });
}

bool concerns(const Finding& finding, std::string_view gpu_id) {
  const auto is_it = [&](const EntityPtr& gpu) { return gpu->id == gpu_id; };
  return std::ranges::any_of(finding.gpus, is_it) || std::ranges::any_of(finding.waiting_gpus, is_it) ||
         std::ranges::any_of(finding.odd_gpus, is_it);
}

std::string gpus_label(const std::vector<EntityPtr>& gpus) {
  if (gpus.size() == 1) return gpu_label(*gpus.front());
  std::vector<std::string> ranges;
  for (size_t first = 0, last = 0; first < gpus.size(); first = ++last) {
    const auto runs_on = [](const Entity& one, const Entity& next) {
      return one.index && !one.instance && !next.instance && next.host == one.host &&
             next.index == int64_t{*one.index} + 1;
    };
    while (last + 1 < gpus.size() && runs_on(*gpus[last], *gpus[last + 1])) ++last;
    const std::string begins = gpu_label(*gpus[first]).substr(std::string_view("GPU ").size());
    ranges.push_back(last == first ? begins : sprint("{}-{}", begins, *gpus[last]->index));
  }
  constexpr size_t kMostRanges = 8;
  if (ranges.size() <= kMostRanges) return "GPUs " + join(ranges, ", ");
  return sprint("GPUs {}, {}, ... {} ({} in all)", ranges[0], ranges[1], ranges.back(), gpus.size());
}

std::string gpu_and_rank(const Entity& gpu, std::optional<double> rank, std::optional<double> pid) {
  if (!pid) return gpu_label(gpu);
  return sprint("{} ({}pid {:.0f})", gpu_label(gpu), rank ? sprint("rank {:.0f}, ", *rank) : "", *pid);
}

std::string gpu_and_rank(const GpuWindow& window) {
  if (window.processes.empty()) return gpu_label(*window.gpu);
  const Entity& process = window.processes.front().described();
  return gpu_and_rank(*window.gpu, process.rank, process.pid);
}

}  // namespace gpuwhy::inline model
