#include "ingest/wandb/run_file.h"

#include <algorithm>

#include "ingest/round/log_timeline.h"
#include "ingest/round/plausible.h"
#include "ingest/wandb/record_reader.h"
#include "ingest/wandb/run_records.h"

namespace gpuwhy::ingest::wandb {
namespace {

constexpr int64_t kInterrupted = 255;  // W&B's exit code for a KeyboardInterrupt
constexpr Duration kSlowestUsualPace = 2min;
constexpr std::string_view kWhyNoReadings =
    "W&B takes no GPU readings in a run of under 15 to 30 s, if it finds no GPU, or if its system metrics are turned "
    "off.";

class RunFile final : public Source {
 public:
  RunFile(std::unique_ptr<os::Input> input, const LogOptions& options, std::string_view metadata)
      : reader_(std::move(input)), follows_(options.follow), run_(options.keeps_all_gpus) {
    run_.rounds.machine.read_metadata(metadata);
  }

  Result<> start() {
    if (auto read = reader_.read_header().and_then([&] { return read_ahead(); }); !read) return read;
    const bool has_failed = !failures_.empty() || (run_.exit && run_.exit->code != 0 && !was_interrupted());
    if (run_.rounds.size() > 0 || has_failed) return {};
    const std::string& name = reader_.input().name();
    if (!reader_.notes().empty()) return fail("{} has no GPU readings. {}", name, reader_.notes().front());
    return fail(
        "{} has no GPU readings, and shows no failure. {}", name,
        run_.exit ? kWhyNoReadings : "W&B writes 32 KiB at a time, so a run that has just begun may have none yet.");
  }

  SourceInfo info() const override { return {.name = reader_.input().name(), .format = "wandb"}; }

  Result<std::optional<Sample>> next() override {
    if (auto read = read_ahead(); !read) return fail(read.error());
    run_.progress.choose(run_.length());
    if (run_.rounds.size() > 0) return sample_of_round();
    return std::exchange(has_told_the_end_, true) ? std::nullopt : std::optional(sample_of_the_end());
  }

  std::vector<std::string> notes() const override {
    std::vector<std::string> notes = run_.rounds.notes();
    if (!end_ && ended_) notes.push_back(sprint("The run has no GPU readings. {}", kWhyNoReadings));
    if (std::string note = run_.progress.note(); !note.empty()) notes.push_back(std::move(note));
    if (ended_ && !run_.exit) notes.emplace_back("The run has no exit code: it is still going, or it was killed.");
    if (was_interrupted()) notes.emplace_back("The run was stopped with Ctrl-C.");
    std::ranges::move(reader_.notes(), std::back_inserter(notes));
    std::ranges::move(timeline_.notes(), std::back_inserter(notes));
    return notes;
  }

  std::optional<double> fraction_read() const override { return reader_.input().fraction_read(); }

 private:
  bool was_interrupted() const { return run_.exit && run_.exit->code == kInterrupted; }

  // A round is placed in time by the one after it, which is not waited for in a file that is being written.
  Result<> read_ahead() {
    while (!ended_ && (run_.rounds.is_looking_ahead() || run_.rounds.size() < 2)) {
      if (follows_ && reader_.would_wait()) {
        run_.close_round();
        if (run_.exit) end();
        if (ended_ || run_.rounds.size() > 0) break;
      }
      const auto record = reader_.next();
      if (!record) return fail(record.error());
      if (!*record) {
        end();
      } else if (!run_.add(**record)) {
        reader_.count_damage();
      }
    }
    return {};
  }

  void end() {
    ended_ = true;
    run_.close_round();
    failures_ = run_.console.finish(end_ || run_.rounds.size() > 0);
  }

  Sample sample_of_round() {
    const Progress::Reports reports = run_.rounds.front().reports;
    run_.rounds.pop_into(builder_);
    LogTick tick = builder_.close();
    const bool has_next = run_.rounds.size() > 0;
    auto next = has_next ? std::optional(run_.rounds.front().stamp) : std::nullopt;
    // A laptop that sleeps wakes now and then. Those long steps are all gaps, and not a new pace.
    if (next && end_ && next->time - tick.time->time > kSlowestUsualPace) next.reset();
    const auto placement = timeline_.place(tick.time, next, ended_ && !has_next);
    shift_ = placement.time - tick.time->time;
    end_ = placement.time;
    Sample sample = to_sample(std::move(tick), placement.time, placement.span);
    if (placement.continues) run_.progress.add_readings(reports, shift_, sample.observations.back());
    return sample;
  }

  Sample sample_of_the_end() {
    Sample sample{std::max(end_.value_or(Time{}), run_.latest.value_or(Time{}) + shift_)};
    Observation& job = sample.observe(job_entity());
    run_.progress.add_readings(run_.progress.take(), shift_, job);
    // A run that was stopped neither failed nor did all its work.
    if (run_.exit && !was_interrupted()) {
      constexpr int64_t kStatusBits = 0xFF;  // as a shell sees sys.exit(-1)
      job.add(Metric::JobExitStatus, static_cast<double>(run_.exit->code & kStatusBits), sample.time);
      if (run_.exit->seconds > 0 && !run_.is_resumed)
        job.add(Metric::JobWallSeconds, static_cast<double>(run_.exit->seconds), sample.time);
    }
    for (const Failure& failure : failures_) sample.events.push_back(event_of(failure, sample.time));
    return sample;
  }

  RecordReader reader_;
  bool follows_;
  RunRecords run_;
  TickBuilder builder_;
  LogTimeline timeline_{std::nullopt};
  std::vector<Failure> failures_;
  std::optional<Time> end_;  // of the latest round that was given
  Duration shift_{};         // from the run's clock to the timeline
  bool ended_ = false;
  bool has_told_the_end_ = false;
};

}  // namespace

Result<std::unique_ptr<Source>> open_run_file(std::unique_ptr<os::Input> input, const LogOptions& options,
                                              std::string_view metadata) {
  auto source = std::make_unique<RunFile>(std::move(input), options, metadata);
  if (auto started = source->start(); !started) return fail(started.error());
  return without_power_spikes(std::move(source));
}

}  // namespace gpuwhy::ingest::wandb
