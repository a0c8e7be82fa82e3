#include "app/top/replay_buffer.h"

#include "base/units.h"
#include "diagnose/resolve/current_findings.h"
#include "store/frame.h"

namespace gpuwhy::app {
namespace {

constexpr size_t kTicksPerFrame = 64;
constexpr size_t kMostBytes = size_t{1} << 30;

}  // namespace

Result<> ReplayBuffer::append(Sample sample) {
  if (newest_.size() == kTicksPerFrame) {
    if (bytes_ > kMostBytes) return fail("only so much fits in {}; --since shows the rest", human_bytes(kMostBytes));
    store::Block block;
    block.samples = std::move(newest_);
    auto frame = store::encode_frame(block);
    newest_ = frame ? std::vector<Sample>() : std::move(block.samples);
    if (!frame) return fail(frame.error());
    frame->shrink_to_fit();
    bytes_ += frame->size();
    frames_.push_back(std::move(*frame));
  }
  times_.push_back(times_.empty() ? sample.time : std::max(sample.time, times_.back()));
  newest_.push_back(std::move(sample));
  return {};
}

void ReplayBuffer::set_verdicts(const view::Verdicts& verdicts) {
  if (times_.empty()) return;
  const view::Verdicts none;
  const view::Verdicts& before = verdicts_.empty() ? none : verdicts_.back().second;
  if (verdicts.basis == before.basis && verdicts.overall == before.overall && verdicts.findings.empty() &&
      before.findings.empty())
    return;
  std::optional<Severity> worst;
  for (const Finding& finding : verdicts.findings) {
    const auto was_shown = [&](const Finding& old) {
      return diagnose::is_same_trouble(old, finding) && old.suspected == finding.suspected;
    };
    if (std::ranges::none_of(before.findings, was_shown))
      worst = std::max<std::optional<Severity>>(worst, finding.severity);
  }
  // What the whole run adds at its end has happened there only if it has had no mark.
  if (worst && (verdicts.basis != view::Verdicts::Basis::WholeRun || marks_.empty()))
    marks_.emplace_back(size() - 1, *worst);
  constexpr size_t kBytesPerFinding = 1024;
  bytes_ += verdicts.findings.size() * kBytesPerFinding;
  verdicts_.emplace_back(size() - 1, verdicts);
}

size_t ReplayBuffer::tick_at(Time time) const {
  return std::max<ptrdiff_t>(std::ranges::upper_bound(times_, time) - times_.begin() - 1, 0);
}

Sample ReplayBuffer::sample_at(size_t tick) {
  const size_t frame = tick / kTicksPerFrame;
  if (frame == frames_.size()) return newest_[tick % kTicksPerFrame];
  if (std::exchange(decoded_frame_, frame) != frame) decoded_ = store::scan_frame(frames_[frame]).block.samples;
  return decoded_.size() == kTicksPerFrame ? decoded_[tick % kTicksPerFrame] : Sample{};
}

view::Verdicts ReplayBuffer::verdicts_at(size_t tick) const {
  const auto after = std::ranges::upper_bound(verdicts_, tick, {}, [](const auto& entry) { return entry.first; });
  return after == verdicts_.begin() ? view::Verdicts{} : std::prev(after)->second;
}

}  // namespace gpuwhy::app
