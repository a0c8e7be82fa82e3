#include "diagnose/history/downsampler.h"

#include "diagnose/thresholds.h"

namespace gpuwhy::diagnose {
namespace {

constexpr Duration kMinute = 59500ms;  // sixty ticks of a second, whatever their jitter

// In each sample, so that it reaches whoever reads any of them, with any release.
constexpr const char* kNote =
    "Some of this time was read from history's one-minute summaries, which keep means and peaks. The states and "
    "findings for that time were made earlier from the full readings, about ten minutes at a time.";

// One GPU's or model server's summaries, each with the sample that holds it.
using Minutes = std::vector<std::pair<const Sample*, std::shared_ptr<Summary>>>;

// Each finding is spread over the minutes that it spans, so that any range of time finds its own part.
void attach(const StretchResult& result, const Minutes& minutes) {
  if (minutes.empty()) return;
  for (const Finding& finding : result.findings) {
    const auto overlap = [&](const Sample& sample) {
      const Duration shared = std::min(finding.end, sample.time) - std::max(finding.start, sample.time - sample.span);
      return to_seconds(finding.start == finding.end && shared == 0s ? 1us : std::max<Duration>(shared, 0s));
    };
    double all = 0;
    for (const auto& [sample, summary] : minutes) all += overlap(*sample);
    for (const auto& [sample, summary] : minutes) {
      if (overlap(*sample) > 0)
        summary->findings.push_back(keep(finding, sample->time - sample->span, sample->time, overlap(*sample) / all));
    }
  }
  std::ranges::copy(result.usage, std::back_inserter(minutes.back().second->usage));
}

}  // namespace

Downsampler::Downsampler(TimeBase time_base)
    : stretch_(time_base, [this](const Window& window) {
        minute_.add(window);
        window_is_open_ = false;
      }) {}

void Downsampler::add(const Sample& sample) {
  if (is_summary(sample) || std::chrono::abs(sample.time - sample.span - minute_.end()) > 1ms) close_minute();
  if (is_summary(sample)) {
    summaries_.push_back(sample);
    return;
  }
  minute_.add(sample);
  window_is_open_ = true;
  stretch_.add(sample);
  // Where it can, a minute ends with a window, so that the windows are those of any other reading of these samples.
  if (minute_.length() >= kMinute + (window_is_open_ ? from_seconds(2 * threshold::kWindowSeconds) : 0s))
    close_minute();
}

void Downsampler::close_minute() {
  if (minute_.empty()) return;
  if (window_is_open_) stretch_.end_window();
  summaries_.push_back(std::exchange(minute_, {}).summary());
  summaries_.back().note(kNote);
}

std::vector<Sample> Downsampler::finish() {
  close_minute();
  std::map<std::string, Minutes> by_gpu;
  for (Sample& sample : summaries_) {
    for (Observation& observation : sample.observations) {
      if (!observation.summary) continue;
      const auto editable = std::make_shared<Summary>(*observation.summary);
      observation.summary = by_gpu[observation.entity->id].emplace_back(&sample, editable).second;
    }
  }
  for (const auto& [id, result] : stretch_.finish()) attach(result, by_gpu[id]);
  return std::move(summaries_);
}

}  // namespace gpuwhy::diagnose
