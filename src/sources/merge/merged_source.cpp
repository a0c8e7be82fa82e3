#include "sources/merge/merged_source.h"

#include <algorithm>
#include <deque>
#include <set>

#include "base/text.h"
#include "base/units.h"
#include "model/shift.h"
#include "model/stats.h"
#include "model/summary.h"
#include "sources/merge/fraction_read.h"
#include "sources/merge/identities.h"
#include "sources/merge/machine_names.h"
#include "sources/merge/server_gpus.h"
#include "sources/merge/tick_joiner.h"

namespace gpuwhy::sources {
namespace {

constexpr size_t kTicksToTellThePace = 6;

struct Part {
  std::unique_ptr<Source> source;
  std::string machine;
  std::deque<Sample> ahead;
  Duration shift{};
  bool ended = false;
  bool is_remote = false;
  std::string alias;  // of a remote machine
  std::string trouble;

  Result<> fill(size_t count) {
    while (!ended && ahead.size() < count) {
      auto sample = source->next();
      if (!sample && !is_remote) return fail(sample.error());
      if (!sample) trouble = as_sentence(sample.error().message) + " The rest of it is left out.";
      ended = !sample || !*sample;
      if (ended) break;
      put_on_machine(**sample, alias);
      ahead.push_back(std::move(**sample));
    }
    return {};
  }

  std::set<Metric> logged_metrics() const {
    std::set<Metric> metrics;
    if (ahead.empty() || source->info().kind != SourceKind::Log) return metrics;
    for (const Observation& any : ahead.front().observations) {
      for (const Reading& reading : any.readings) {
        if (is_device(*any.entity)) metrics.insert(reading.metric);
      }
    }
    return metrics;
  }

  Time next_time() const { return ahead.front().time + shift; }

  // A kernel log speaks only when something happens.
  bool has_a_pace() const { return source->info().kind != SourceKind::KernelLog; }

  Duration pace() const {
    std::vector<double> spans;
    for (const Sample& sample : ahead) {
      if (sample.span > 0s && has_a_pace()) spans.push_back(to_seconds(sample.span));
    }
    return from_seconds(median(spans).value_or(0));
  }
};

class MergedSource final : public Source {
 public:
  explicit MergedSource(std::vector<std::string> notes) : notes_(std::move(notes)) {}

  Result<> start(std::vector<MergePart> given) {
    std::vector<NamedFile> files;
    parts_ = std::vector<Part>(given.size());
    for (size_t i = 0; i < given.size(); ++i) {
      parts_[i].source = std::move(given[i].source);
      parts_[i].is_remote = given[i].is_remote;
      if (given[i].is_remote) parts_[i].alias = given[i].machine;
      const SourceInfo source = parts_[i].source->info();
      if (auto filled = parts_[i].fill(kTicksToTellThePace); !filled) return filled;
      files.push_back({source.name, kind_name(source), given[i].machine, parts_[i].logged_metrics()});
      step_ = std::max(step_, parts_[i].pace());
      info_.simulated = info_.simulated || source.simulated;
    }
    info_.name = sprint("{} {}", parts_.size(), parts_.front().is_remote ? "machines" : "files");
    place_on_machines(files);
    align_times();
    return {};
  }

  SourceInfo info() const override { return info_; }

  Result<std::optional<Sample>> next() override {
    std::optional<Time> earliest;
    for (const Part& part : parts_) {
      if (!part.ahead.empty()) earliest = std::min(earliest.value_or(part.next_time()), part.next_time());
    }
    if (!earliest) return std::nullopt;
    const auto covers_the_next_tick = [&](const Part& part) { return covers(part, *previous_ + step_); };
    const bool follows_on =
        previous_ && (*earliest <= *previous_ + step_ * 3 / 2 || std::ranges::any_of(parts_, covers_the_next_tick));
    Sample tick{follows_on ? *previous_ + step_ : *earliest};
    TickJoiner joiner(tick);
    for (Part& part : parts_) {
      auto samples = take(part, tick.time);
      if (!samples) return fail(samples.error());
      if (part.has_a_pace() && std::ranges::any_of(*samples, [](const Sample& sample) { return sample.span > 0s; }))
        tick.span = step_;
      joiner.add(std::move(*samples));
    }
    join_servers_to_gpus(tick);
    previous_ = tick.time;
    return tick;
  }

  std::vector<std::string> notes() const override {
    std::vector<std::string> notes = notes_;
    for (const Part& part : parts_) {
      if (!part.trouble.empty()) notes.push_back(part.trouble);
      for (const std::string& note : part.source->notes())
        notes.push_back(sprint("{}: {}", part.source->info().name, note));
    }
    return notes;
  }

  std::optional<double> fraction_read() const override { return mean_fraction_read(parts_); }

 private:
  static std::string own_host(const Part& part) {
    return part.ahead.empty() || part.ahead.front().observations.empty()
               ? ""
               : part.ahead.front().observations.front().entity->host;
  }

  void place_on_machines(std::vector<NamedFile>& files) {
    std::set<std::string> hosts;
    for (const Part& part : parts_) hosts.insert(own_host(part));
    const bool all_name_theirs = hosts.erase("") == 0;
    const bool user_said = std::ranges::none_of(files, [](const NamedFile& file) { return file.machine.empty(); });
    name_machines(files);
    const std::string only_host = hosts.size() == 1 ? *hosts.begin() : "";
    for (size_t i = 0; i < parts_.size(); ++i) {
      parts_[i].machine = files[i].machine.empty() ? only_host : files[i].machine;
      if (own_host(parts_[i]).empty()) hosts.insert(parts_[i].machine);
    }
    identities_.emplace(hosts.size() > 1);
    // Those that know a GPU's UUID go first, so that it is the id.
    for (const bool with_uuid : {true, false}) {
      for (const Part& part : parts_) {
        Sample first = part.ahead.empty() ? Sample{} : part.ahead.front();
        std::erase_if(first.observations,
                      [&](const Observation& gpu) { return gpu.entity->uuid.empty() == with_uuid; });
        identities_->rename(first, part.machine);
      }
    }
    if (all_name_theirs || user_said) return;
    notes_.push_back(sprint("The files were assumed to be from {}. If they are not, name each as MACHINE=FILE.",
                            hosts.size() > 1
                                ? sprint("{} machines: {}", hosts.size(), listed({hosts.begin(), hosts.end()}))
                                : "one machine"));
  }

  void align_times() {
    std::set<TimeBase> bases;
    std::optional<Time> start;
    for (const Part& part : parts_) {
      const TimeBase base = part.source->info().time_base;
      bases.insert(base);
      if (base != TimeBase::Relative && !part.ahead.empty() && (part.has_a_pace() || !start))
        start = std::min(start.value_or(part.next_time()), part.next_time());
    }
    info_.time_base = bases.contains(TimeBase::Local) ? TimeBase::Local : *bases.begin();
    for (Part& part : parts_) {
      if (start && !part.ahead.empty() && part.source->info().time_base == TimeBase::Relative)
        part.shift = *start - part.next_time();
    }
    if (bases.contains(TimeBase::Relative))
      notes_.emplace_back("Files with no timestamps were assumed to start at the same time as the others.");
    if (bases.contains(TimeBase::Utc) && bases.contains(TimeBase::Local))
      notes_.emplace_back("Some files name no time zone, and were assumed to be in UTC like the others.");
  }

  static bool covers(const Part& part, Time time) {
    return part.has_a_pace() && !part.ahead.empty() && part.next_time() - part.ahead.front().span < time;
  }

  // Each sample goes to the nearest tick. With no pace at all, they are snapshots, and all go to the one tick.
  Result<std::vector<Sample>> take(Part& part, Time time) {
    std::vector<Sample> samples;
    while (!part.ahead.empty() && (step_ == 0s || part.next_time() <= time + step_ / 2)) {
      samples.push_back(std::move(part.ahead.front()));
      part.ahead.pop_front();
      if (auto filled = part.fill(1); !filled) return fail(filled.error());
    }
    // Jitter can leave a tick empty. The next sample stands for that time too.
    if (samples.empty() && covers(part, time)) samples.push_back(stand_in_from(part.ahead.front(), time));
    for (Sample& sample : samples) {
      identities_->rename(sample, part.machine);
      shift(sample, part.shift);
    }
    return samples;
  }

  std::vector<Part> parts_;
  SourceInfo info_{.kind = SourceKind::Merged};
  std::optional<Identities> identities_;
  Duration step_{};
  std::optional<Time> previous_;
  std::vector<std::string> notes_;
};

}  // namespace

Result<std::unique_ptr<Source>> merge(std::vector<MergePart> parts, std::vector<std::string> notes) {
  auto source = std::make_unique<MergedSource>(std::move(notes));
  if (auto started = source->start(std::move(parts)); !started) return fail(started.error());
  return source;
}

}  // namespace gpuwhy::sources
