#include "store/history/reader.h"

#include <algorithm>

#include "base/text.h"
#include "os/clock.h"
#include "os/signals.h"
#include "store/history/segments.h"
#include "store/recording_source.h"

namespace gpuwhy::store {
namespace {

constexpr Duration kLookAgainAfter = 1s;
constexpr size_t kMostDamageNotes = 5;

tl::unexpected<Error> refuse_empty(const std::string& folder) {
  const std::vector<Segment> segments = list_segments(folder);
  if (segments.empty()) return fail("the history in {} is empty", folder);
  const Segment& last = segments.back();
  return fail("the history in {} has no readings in that time. It starts at {}, and its last segment {} at {}.", folder,
              describe_time(segments.front().start, TimeBase::Utc), last.end ? "ends" : "starts",
              describe_time(last.end.value_or(last.start), TimeBase::Utc));
}

class HistorySource final : public Source {
 public:
  HistorySource(std::string folder, const HistoryQuery& query)
      : query_(query), info_{SourceKind::History, std::move(folder)} {
    if (query.follow && query.follow->length) follow_until_ = os::uptime() + *query.follow->length;
    list_from(0);
  }

  // Reads ahead by a sample, so that info() is known.
  Result<> start() {
    auto first = read();
    if (!first) return fail(first.error());
    ahead_ = std::move(*first);
    if (!ahead_ && query_.must_have_readings) return refuse_empty(info_.name);
    return {};
  }

  SourceInfo info() const override { return info_; }

  Result<std::optional<Sample>> next() override {
    if (ahead_) return std::exchange(ahead_, std::nullopt);
    while (true) {
      auto sample = read();
      if (!sample || *sample || !is_following()) return sample;
      os::sleep_for(kLookAgainAfter);
      list_from(number_);
    }
  }

  std::vector<std::string> notes() const override {
    std::vector<std::string> notes = damage_;
    if (set_back_at_) {
      notes.push_back(sprint("The clock was set back at {}, so some times occur twice. Both are counted.",
                             describe_time(*set_back_at_, info_.time_base)));
    }
    return notes;
  }

  std::optional<double> fraction_read() const override {
    if (query_.follow) return std::nullopt;
    if (segments_.empty()) return 1;
    const double unread = file_ ? 1 - file_->fraction_read().value_or(1) : 0;
    return (static_cast<double>(opened_) - unread) / static_cast<double>(segments_.size());
  }

 private:
  bool is_following() const {
    return query_.follow && !os::stop_requested() && (!follow_until_ || os::uptime() < *follow_until_) &&
           (!query_.until || os::wall_time() < *query_.until + 10s);
  }

  void list_from(uint64_t number) {
    segments_ = list_segments(info_.name);
    std::erase_if(segments_, [&](const Segment& segment) {
      return segment.number < number || (query_.until && segment.start > *query_.until) ||
             (query_.since && segment.end && *segment.end < *query_.since);
    });
    opened_ = 0;
  }

  bool is_wholly_within_range(const Segment& segment) const {
    return (!query_.since || segment.start >= *query_.since) && (!query_.until || segment.end <= query_.until);
  }

  SegmentForm best_form(const Segment& segment) const {
    using enum SegmentForm;
    const bool prefers_summary = query_.detail == HistoryDetail::Summaries ||
                                 (query_.detail == HistoryDetail::Usage && is_wholly_within_range(segment));
    if (prefers_summary && segment.has(Summary) && segment.number != number_) return Summary;
    return segment.has(Packed) ? Packed : segment.has(Open) ? Open : Summary;
  }

  // Once it is open, a file can be read to its end even if it is removed. Before that, it may have been replaced.
  Result<> open_next() {
    while (opened_ < segments_.size()) {
      const Segment& segment = segments_[opened_];
      const SegmentForm form = best_form(segment);
      const std::string path = info_.name + "/" + segment.name(form);
      auto input = os::Input::open(path);
      if (!input && (os::path_exists(path) || path == std::exchange(vanished_, path))) return fail(input.error());
      if (!input) {
        list_from(segment.number);
        continue;
      }
      // In following, the last segment is opened again for what has been added to it.
      const bool resumes = std::exchange(number_, segment.number) == segment.number && last_in_segment_;
      if (!resumes) last_in_segment_.reset();
      since_ = resumes ? std::optional(*last_in_segment_ + 1us) : query_.since;
      file_ = open_segment_file(
          std::move(*input),
          {since_, query_.until, query_.detail == HistoryDetail::Usage && form == SegmentForm::Summary});
      ++opened_;
      break;
    }
    return {};
  }

  void close_file() {
    for (const std::string& note : file_->notes()) {
      const std::string text = sprint("{}: {}", base_name(file_->info().name), note);
      if (damage_.size() < kMostDamageNotes && std::ranges::find(damage_, text) == damage_.end())
        damage_.push_back(text);
    }
    file_.reset();
  }

  void take_note_of(const Sample& sample) {
    const SourceInfo of_file = file_->info();
    info_.simulated = info_.simulated || of_file.simulated;
    info_.time_base = of_file.time_base;
    if (last_ && sample.time <= *last_ && !set_back_at_) set_back_at_ = last_;
    last_ = last_in_segment_ = sample.time;
  }

  // Nothing once all that was listed has been read.
  Result<std::optional<Sample>> read() {
    while (!os::stop_requested()) {
      if (auto opened = file_ ? Result<>() : open_next(); !opened) return fail(opened.error());
      if (!file_) break;
      auto sample = file_->next();
      if (!sample) return sample;
      if (!*sample || (query_.until && (*sample)->time > *query_.until)) {
        close_file();
      } else if (!since_ || (*sample)->time >= *since_) {
        take_note_of(**sample);
        return sample;
      }
    }
    return std::nullopt;
  }

  HistoryQuery query_;
  SourceInfo info_;
  std::optional<Duration> follow_until_;
  std::vector<Segment> segments_;
  size_t opened_ = 0;  // of those
  std::string vanished_;

  std::unique_ptr<Source> file_;
  uint64_t number_ = 0;
  std::optional<Time> since_;
  std::optional<Time> last_in_segment_;

  std::optional<Sample> ahead_;
  std::optional<Time> last_;
  std::optional<Time> set_back_at_;
  std::vector<std::string> damage_;
};

}  // namespace

Result<std::unique_ptr<Source>> read_history(const std::string& folder, const HistoryQuery& query) {
  auto source = std::make_unique<HistorySource>(folder, query);
  if (auto started = source->start(); !started) return fail(started.error());
  return source;
}

}  // namespace gpuwhy::store
