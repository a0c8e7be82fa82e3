#include <algorithm>

#include "base/safe_text.h"
#include "base/text.h"
#include "base/units.h"
#include "ingest/log_format.h"
#include "ingest/round/log_timeline.h"
#include "ingest/round/roll_call.h"
#include "ingest/text/task_labels.h"

namespace gpuwhy::ingest {
namespace {

constexpr size_t kMostObservations = size_t{1} << 16;  // in one tick

class ParsedLog final : public Source {
 public:
  ParsedLog(std::unique_ptr<os::Input> input, const LogFormat& format, const LogOptions& options)
      : lines_(std::move(input)),
        format_(format),
        parser_(format.make_parser(options)),
        timestamps_(options.date_order),
        timeline_(options.interval) {}

  Result<> start() {
    if (auto read = read_until(1); !read) return read;
    if (parser_->ticks.empty()) {
      return fail("{} looks like the output of {}, but has no GPU readings{}", lines_.input().name(), format_.title,
                  first_skipped_.empty() ? "" : sprint(" ({})", first_skipped_));
    }
    const auto& stamp = parser_->ticks.front().time;
    time_base_ = !stamp ? TimeBase::Relative : stamp->zoned ? TimeBase::Utc : TimeBase::Local;
    return {};
  }

  SourceInfo info() const override {
    return {.name = lines_.input().name(),
            .simulated = parser_->simulated(),
            .time_base = time_base_,
            .format = std::string(format_.kind)};
  }

  Result<std::optional<Sample>> next() override {
    // The next tick tells a snapshot from a start, and a gap from a slow pace.
    if (auto read = read_until(2); !read) return fail(read.error());
    auto& ticks = parser_->ticks;
    if (ticks.empty()) return std::nullopt;
    LogTick tick = std::move(ticks.front());
    ticks.pop_front();
    --dated_;
    const auto stamp_of = [&](const LogTick& any) {
      return time_base_ == TimeBase::Relative ? std::nullopt : any.time;
    };
    const auto placement = timeline_.place(stamp_of(tick), ticks.empty() ? std::nullopt : stamp_of(ticks.front()),
                                           ticks.empty(), tick.length);
    Sample sample{placement.time, placement.span, std::move(tick.observations), std::move(tick.events)};
    for (Event& event : sample.events) event.time = sample.time;
    for (Observation& observation : sample.observations) {
      for (Reading& reading : observation.readings) reading.time = sample.time;
    }
    roll_.mark_missing(sample, placement.continues);
    if (roll_.size() > kMostGpus || sample.observations.size() > kMostObservations)
      return fail("{} has more than {} GPUs or {} processes at once", lines_.input().name(), kMostGpus,
                  kMostObservations);
    return sample;
  }

  std::vector<std::string> notes() const override {
    std::vector<std::string> notes = parser_->notes();
    if (skipped_ > 0)
      notes.push_back(sprint("Skipped {}. The first is {}.", counted(skipped_, "line"), first_skipped_));
    if (std::string note = labels_.note(); !note.empty()) notes.push_back(std::move(note));
    std::ranges::move(timeline_.notes(), std::back_inserter(notes));
    return notes;
  }

  std::optional<double> fraction_read() const override { return lines_.input().fraction_read(); }

 private:
  Result<> read_until(size_t ticks) {
    while (!ended_ && parser_->ticks.size() < ticks) {
      const auto line = lines_.next();
      if (!line) return fail(line.error());
      ended_ = !*line;
      const auto done = ended_ ? parser_->finish() : take(**line);
      if (!done && ended_) return fail("{}: {}", lines_.input().name(), done.error().message);
      if (!done) return fail("{}, line {}: {}", lines_.input().name(), (*line)->number, done.error().message);
      date_new_ticks();
    }
    return {};
  }

  Result<> take(Line line) {
    const auto text = labels_.strip(line.text, format_.marks);
    if (!text || trim(*text).empty()) return {};
    line.text = *text;
    const auto taken = parser_->take(line);
    if (!taken) return fail(taken.error());
    if (*taken) {
      // A parser learns that a tick has ended only from the next one's first line, which is after that one's date.
      if (date_read_ && dates_.size() < 2) dates_.push_back(*date_read_);
      date_read_.reset();
    } else if (const auto date = timestamps_.parse(trim(line.text))) {
      date_read_ = date;
    } else if (skipped_++ == 0) {
      first_skipped_ =
          sprint("line {}: '{}' is not from {}", line.number, shortened(trim(line.text), 60), format_.title);
    }
    return {};
  }

  void date_new_ticks() {
    for (; dated_ < parser_->ticks.size(); ++dated_) {
      if (dates_.empty()) continue;
      if (!parser_->ticks[dated_].time) parser_->ticks[dated_].time = dates_.front();
      dates_.pop_front();
    }
  }

  LineReader lines_;
  const LogFormat& format_;
  std::unique_ptr<LogParser> parser_;
  TimestampParser timestamps_;
  LogTimeline timeline_;
  RollCall roll_;
  TaskLabels labels_;
  TimeBase time_base_ = TimeBase::Relative;
  bool ended_ = false;
  std::optional<Timestamp> date_read_;  // on a line of its own, with none of the tool's since
  std::deque<Timestamp> dates_;         // of the ticks that the parser has begun
  size_t dated_ = 0;                    // how many of the parser's ticks have been offered one
  double skipped_ = 0;
  std::string first_skipped_;
};

}  // namespace

Result<std::unique_ptr<Source>> open_parsed_log(std::unique_ptr<os::Input> input, const LogFormat& format,
                                                const LogOptions& options) {
  auto source = std::make_unique<ParsedLog>(std::move(input), format, options);
  if (auto started = source->start(); !started) return fail(started.error());
  return source;
}

}  // namespace gpuwhy::ingest
