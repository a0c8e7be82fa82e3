#include "sources/replay.h"

#include <map>

#include "model/shift.h"
#include "os/clock.h"
#include "os/signals.h"
#include "sources/demo/demo.h"

namespace gpuwhy::sources {
namespace {

class Replay final : public Source {
 public:
  Replay(SourceOptions options, std::unique_ptr<Source> source, double speed)
      : options_(std::move(options)), source_(std::move(source)), speed_(speed) {}

  SourceInfo info() const override {
    SourceInfo info = source_->info();
    info.time_base = TimeBase::Utc;
    return info;
  }

  Result<std::optional<Sample>> next() override {
    // A demo would otherwise start again at the end of each --for.
    const auto& length = options_.live.length;
    if (os::stop_requested() || (length && reached_ - origin_ >= *length)) return std::nullopt;
    auto sample = source_->next();
    if (sample && !*sample && options_.source.starts_with(kDemoPrefix)) sample = start_again();
    if (!sample || !*sample) return sample;
    Sample& taken = **sample;
    // Gaps are closed, since nobody would wait through them.
    reached_ += taken.span;
    keep_ages(taken, reached_ - taken.time);
    shift(taken, reached_ - taken.time);
    const Duration due = began_ + from_seconds(to_seconds(reached_ - origin_) / speed_);
    while (!os::stop_requested() && os::uptime() < due) os::sleep_for(due - os::uptime());
    return sample;
  }

 private:
  // A process is moved once, so that its description stays the same from tick to tick.
  void keep_ages(Sample& sample, Duration by) {
    std::map<std::string, Duration> moved;
    for (Observation& observation : sample.observations) {
      if (!observation.entity->started) continue;
      Entity process = *observation.entity;
      *process.started += moved[process.id] = moved_.try_emplace(process.id, by).first->second;
      observation.entity = share(std::move(process));
    }
    moved_ = std::move(moved);
  }

  Result<std::optional<Sample>> start_again() {
    auto source = open_source(options_);
    if (!source) return fail(source.error());
    source_ = std::move(*source);
    auto first = source_->next();
    // It would stand for the same moment as the last one.
    return first && *first && (*first)->span == 0s ? source_->next() : first;
  }

  SourceOptions options_;
  std::unique_ptr<Source> source_;
  double speed_;
  Duration began_ = os::uptime();
  Time origin_ = os::wall_time();
  Time reached_ = origin_;
  std::map<std::string, Duration> moved_;
};

}  // namespace

Result<std::unique_ptr<Source>> open_replay(const SourceOptions& options, double speed) {
  auto source = open_source(options);
  if (!source) return source;
  return std::make_unique<Replay>(options, std::move(*source), speed);
}

}  // namespace gpuwhy::sources
