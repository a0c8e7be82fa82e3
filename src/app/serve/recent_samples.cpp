#include "app/serve/recent_samples.h"

#include "os/signals.h"
#include "store/frame.h"

namespace gpuwhy::app {
namespace {

constexpr Duration kFresh = 12s;  // history is at most 10 s behind
constexpr Duration kPackedTogether = 10s;
constexpr Duration kPackedFor = 15min;

class JoinedSource final : public Source {
 public:
  JoinedSource(SourceInfo info, Time after, std::optional<Time> until)
      : info_(std::move(info)), after_(after), until_(until) {}

  SourceInfo info() const override { return info_; }
  std::vector<std::string> notes() const override { return history ? history->notes() : std::vector<std::string>{}; }

  Result<std::optional<Sample>> next() override {
    while (!os::stop_requested()) {
      auto sample = next_of_any_time();
      if (!sample || !*sample) return sample;
      if (until_ && (*sample)->time > *until_) break;
      if ((*sample)->time <= after_) continue;
      after_ = (*sample)->time;
      return sample;
    }
    return std::nullopt;
  }

  std::unique_ptr<Source> history;
  std::deque<std::string> frames;
  std::deque<Sample> fresh;

 private:
  Result<std::optional<Sample>> next_of_any_time() {
    if (history && !history_ended_) {
      auto sample = history->next();
      // What history lacks in the middle, as while the disk was full, is left out.
      if (!sample || *sample) return sample;
      history_ended_ = true;
    }
    if (unpacked_.empty() && !frames.empty()) {
      std::ranges::move(store::scan_frame(frames.front()).block.samples, std::back_inserter(unpacked_));
      frames.pop_front();
    }
    std::deque<Sample>& from = unpacked_.empty() ? fresh : unpacked_;
    if (from.empty()) return std::nullopt;
    Sample sample = std::move(from.front());
    from.pop_front();
    return sample;
  }

  SourceInfo info_;
  Time after_;
  std::optional<Time> until_;
  bool history_ended_ = false;
  std::deque<Sample> unpacked_;
};

}  // namespace

void RecentSamples::add(Sample sample, bool history_has_it) {
  const std::scoped_lock lock(mutex_);
  const Time now = sample.time;
  const auto is_older = [&](Time time, Duration age) { return std::chrono::abs(now - time) > age; };
  fresh_.push_back(std::move(sample));
  while (!packed_.empty() && is_older(packed_.front().end, kPackedFor)) packed_.pop_front();
  if (!is_older(fresh_.front().time, history_has_it ? kFresh : kFresh + kPackedTogether)) return;
  store::Block leaving;
  for (; is_older(fresh_.front().time, kFresh); fresh_.pop_front())
    leaving.samples.push_back(std::move(fresh_.front()));
  if (history_has_it) return;
  if (auto frame = store::encode_frame(leaving)) packed_.push_back({leaving.samples.back().time, std::move(*frame)});
}

Result<std::unique_ptr<Source>> RecentSamples::open(const std::string& folder, const SourceInfo& info, Time after,
                                                    std::optional<Time> until, store::HistoryDetail detail) const {
  auto source = std::make_unique<JoinedSource>(info, after, until);
  bool has_it_all = false;
  {
    const std::scoped_lock lock(mutex_);
    has_it_all = !fresh_.empty() && fresh_.front().time <= after;
    for (const Packed& packed : packed_) {
      if (packed.end > after) source->frames.push_back(packed.frame);
    }
    std::ranges::copy_if(fresh_, std::back_inserter(source->fresh),
                         [&](const Sample& one) { return one.time > after; });
  }
  if (folder.empty() || has_it_all) return source;
  auto history = store::read_history(folder, {after, until, detail});
  if (!history) return history;
  source->history = std::move(*history);
  return source;
}

}  // namespace gpuwhy::app
