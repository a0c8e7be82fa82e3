#include "ingest/nvidia_smi/csv/smi_csv.h"

#include "ingest/nvidia_smi/csv/smi_row_reader.h"
#include "ingest/round/tick_builder.h"

namespace gpuwhy::ingest {
namespace {

constexpr size_t kRowsForLayout = 512;

class SmiCsvSource final : public Source {
 public:
  SmiCsvSource(std::unique_ptr<os::Input> input, const LogOptions& options) : rows_(std::move(input), options) {}

  Result<> start(const LogOptions& options) {
    if (auto started = rows_.start(); !started) return started;
    // Only a log that does not name its GPUs needs to be looked ahead in.
    while (!ended_ && (ahead_.empty() || (ahead_.front().gpu.entity->id.empty() && ahead_.size() < kRowsForLayout))) {
      if (auto read = read_ahead(); !read) return read;
    }
    const LogRow& first = ahead_.front();
    const auto& stamp = first.time ? first.time : first.block_time;
    time_base_ = !stamp ? TimeBase::Relative : stamp->zoned ? TimeBase::Utc : TimeBase::Local;
    ticks_.emplace(first.gpu.entity->id.empty() ? detect_layout(ahead_, ended_, options.gpu_count) : RowLayout{},
                   options.interval);
    return {};
  }

  SourceInfo info() const override {
    return {.name = rows_.input().name(), .time_base = time_base_, .format = "nvidia-smi-csv"};
  }

  Result<std::optional<Sample>> next() override {
    while (true) {
      LogRow row;
      const auto more = next_row(row);
      if (!more) return fail(more.error());
      if (!*more) return ticks_->finish(rows_.take_complaint());
      auto sample = ticks_->add(std::move(row));
      if (!sample || *sample) return sample;
    }
  }

  std::vector<std::string> notes() const override {
    std::vector<std::string> notes = rows_.notes();
    for (std::string& note : ticks_->notes()) notes.push_back(std::move(note));
    return notes;
  }

  std::optional<double> fraction_read() const override { return rows_.input().fraction_read(); }

 private:
  Result<bool> next_row(LogRow& row) {
    if (ahead_.empty()) return ended_ ? false : rows_.next(row);
    row = std::move(ahead_.front());
    ahead_.pop_front();
    return true;
  }

  Result<> read_ahead() {
    LogRow row;
    const auto more = rows_.next(row);
    if (!more) return fail(more.error());
    ended_ = !*more;
    if (*more) ahead_.push_back(std::move(row));
    return {};
  }

  SmiRowReader rows_;
  std::deque<LogRow> ahead_;
  bool ended_ = false;
  TimeBase time_base_ = TimeBase::Relative;
  std::optional<TickBuilder> ticks_;
};

}  // namespace

Result<std::unique_ptr<Source>> open_smi_csv(std::unique_ptr<os::Input> input, const LogOptions& options) {
  auto source = std::make_unique<SmiCsvSource>(std::move(input), options);
  if (auto started = source->start(options); !started) return fail(started.error());
  return source;
}

}  // namespace gpuwhy::ingest
