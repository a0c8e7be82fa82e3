#include "model/finding.h"

#include "base/safe_text.h"
#include "base/text.h"

namespace gpuwhy::inline model {

std::string_view name_of(Severity severity) {
  constexpr std::array kNames{"info", "warning", "critical"};
  return kNames[static_cast<size_t>(severity)];
}

std::string_view name_of(Confidence confidence) {
  constexpr std::array kNames{"low", "medium", "high"};
  return kNames[static_cast<size_t>(confidence)];
}

std::optional<Severity> severity_named(std::string_view name) {
  for (const Severity severity : kSeverities) {
    if (name_of(severity) == name) return severity;
  }
  return std::nullopt;
}

Finding finding_about(const GpuWindow& episode, std::string id, Severity severity, Confidence confidence) {
  return {.id = std::move(id),
          .severity = severity,
          .confidence = confidence,
          .gpus = {episode.gpu},
          .job = std::string(episode.job()),
          .start = episode.start,
          .end = episode.end};
}

void rank(Findings& findings) {
  std::ranges::stable_sort(findings, std::greater{},
                           [](const Finding& finding) { return std::pair(finding.severity, finding.seconds_lost); });
}

bool is_about_gaps(const Finding& finding) {
  return is_one_of(finding.id, {"input-starved", "host-bound", "underused", "checkpoint-stalls"});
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

}  // namespace gpuwhy::inline model
