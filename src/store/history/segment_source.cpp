#include "store/history/segment_source.h"

#include <deque>

#include "base/text.h"
#include "model/history/sample_part.h"
#include "model/history/spread_usage.h"
#include "os/signals.h"
#include "store/recording_source.h"

namespace gpuwhy::store {
namespace {

constexpr Duration kRounding = 1s;  // of the times in a segment's name

struct Summaries {
  std::vector<Sample> samples;
  bool is_whole = false;
};

class SegmentSource final : public Source {
 public:
  SegmentSource(std::string folder, Segment segment, const HistoryQuery& query)
      : folder_(std::move(folder)),
        segment_(std::move(segment)),
        since_(query.since.value_or(Time::min())),
        until_(query.until.value_or(Time::max())),
        reached_(std::max(since_, segment_.start)) {}

  // False if a file has been removed.
  Result<bool> start(HistoryDetail wanted) {
    const bool is_within = segment_.start >= since_ && segment_.end <= until_;
    const bool prefers_summaries = wanted == HistoryDetail::Summaries || (wanted != HistoryDetail::Finest && is_within);
    if (detail_name().empty() || (prefers_summaries && segment_.has(SegmentForm::Summary))) {
      const auto done = start_with_summaries(wanted == HistoryDetail::Usage && is_within);
      if (!done || *done || detail_name().empty()) return done;
    }
    return open(detail_name(), {since_, until_}).map([&](std::unique_ptr<Source> file) {
      detail_ = std::move(file);
      return detail_ != nullptr;
    });
  }

  SourceInfo info() const override { return info_; }
  std::vector<std::string> notes() const override { return notes_; }
  std::optional<double> fraction_read() const override { return detail_ ? detail_->fraction_read() : 1; }

  Result<std::optional<Sample>> next() override {
    while (ready_.empty() && detail_) {
      if (auto done = read_detail(); !done) return fail(done.error());
    }
    if (ready_.empty()) return std::nullopt;
    Sample sample = std::move(ready_.front());
    ready_.pop_front();
    return sample;
  }

 private:
  // An open file stays until the packed one has been made from it.
  const std::string& detail_name() const {
    return segment_.name(segment_.has(SegmentForm::Open) ? SegmentForm::Open : SegmentForm::Packed);
  }

  // Null if it is not there.
  Result<std::unique_ptr<Source>> open(const std::string& name, const FrameFilter& filter) const {
    const std::string path = folder_ + "/" + name;
    auto input = os::Input::open(path);
    if (input) return open_segment_file(std::move(*input), filter);
    if (os::path_exists(path)) return fail(input.error());
    return nullptr;
  }

  // Nothing if there is no such file.
  Result<std::optional<Summaries>> read_summaries(bool only_usage) {
    if (!segment_.has(SegmentForm::Summary)) return std::nullopt;
    const auto file = open(segment_.name(SegmentForm::Summary), {.only_usage = only_usage});
    if (!file) return fail(file.error());
    if (!*file) return std::nullopt;
    std::vector<Sample> samples;
    for (auto sample = (*file)->next(); !sample || *sample; sample = (*file)->next()) {
      if (!sample) return fail(sample.error());
      samples.push_back(std::move(**sample));
      info_ = (*file)->info();
    }
    if (!only_usage) spread_usage(samples);
    const bool is_whole = !samples.empty() && (*file)->notes().empty() &&
                          samples.front().time - samples.front().span <= segment_.start + kRounding &&
                          samples.back().time + kRounding >= segment_.end;
    return Summaries{std::move(samples), is_whole};
  }

  // False if they are gone, or if the detail must stand in for them.
  Result<bool> start_with_summaries(bool only_usage) {
    auto read = read_summaries(only_usage);
    if (!read) return fail(read.error());
    if (!*read) return false;
    const std::string& name = segment_.name(SegmentForm::Summary);
    if (!(*read)->is_whole && !detail_name().empty()) {
      tell_of_damage(name, "The full readings were used instead.");
      return false;
    }
    // The usage of what is left may have been in the part that is lost.
    if (!(*read)->is_whole && only_usage) return start_with_summaries(false);
    if (!(*read)->is_whole) tell_of_damage(name, "The missing part is left out.");
    for (Sample& sample : (*read)->samples) {
      if (auto part = part_within(std::move(sample), since_, until_)) ready_.push_back(std::move(*part));
    }
    return true;
  }

  Result<> read_detail() {
    auto sample = detail_->next();
    if (!sample) return fail(sample.error());
    if (!*sample) return end_detail(segment_.end.value_or(reached_));
    info_ = detail_->info();
    const Time start = (*sample)->time - (*sample)->span;
    if ((*sample)->time > until_) return end_detail(start);
    if ((*sample)->time < since_) return {};
    if (auto filled = fill_gap(start); !filled) return filled;
    reached_ = (*sample)->time;
    ready_.push_back(std::move(**sample));
    return {};
  }

  // A gap in which nothing was read is in the summaries too, and stays.
  Result<> fill_gap(Time end) {
    if (end - reached_ <= kRounding) return {};
    if (!summaries_) {
      auto read = read_summaries(false);
      if (!read) return fail(read.error());
      summaries_ = std::move(*read).value_or(Summaries{});
    }
    for (const Sample& sample : summaries_->samples) {
      auto part = sample.span > 0s ? part_within(sample, reached_, end) : std::nullopt;
      if (!part || part->span < 1ms) continue;
      ready_.push_back(std::move(*part));
      has_filled_ = true;
    }
    return {};
  }

  Result<> end_detail(Time end) {
    const std::unique_ptr<Source> file = std::move(detail_);
    // After a request to stop, a file seems to end early.
    if (os::stop_requested()) return {};
    if (auto filled = fill_gap(std::min(end, until_)); !filled) return filled;
    if (has_filled_) {
      tell_of_damage(detail_name(), "The missing part was read from its summary.");
      return {};
    }
    for (const std::string& note : file->notes()) notes_.push_back(sprint("{}: {}", detail_name(), note));
    if (file->notes().empty() && segment_.end <= until_ && end - reached_ > kRounding)
      tell_of_damage(detail_name(), "The missing part is left out.");
    return {};
  }

  void tell_of_damage(const std::string& name, std::string_view outcome) {
    if (!os::stop_requested()) notes_.push_back(sprint("{} is empty, cut short or damaged. {}", name, outcome));
  }

  std::string folder_;
  Segment segment_;
  Time since_;
  Time until_;
  SourceInfo info_;
  std::unique_ptr<Source> detail_;      // until its end
  Time reached_;                        // by the detail
  std::optional<Summaries> summaries_;  // read at the first gap in the detail
  bool has_filled_ = false;
  std::deque<Sample> ready_;
  std::vector<std::string> notes_;
};

}  // namespace

Result<std::unique_ptr<Source>> open_segment(const std::string& folder, const Segment& segment,
                                             const HistoryQuery& query) {
  auto source = std::make_unique<SegmentSource>(folder, segment, query);
  const auto started = source->start(query.detail);
  if (!started) return fail(started.error());
  if (!*started) return nullptr;
  return source;
}

}  // namespace gpuwhy::store
