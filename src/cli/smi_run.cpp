#include "cli/smi_run.h"

#include <algorithm>
#include <map>

#include "app/consume.h"
#include "base/units.h"
#include "cli/smi_status.h"
#include "cli/values.h"
#include "model/faults/setup_problem.h"
#include "model/others_commands.h"
#include "os/console.h"
#include "os/guarded_output.h"
#include "os/signals.h"
#include "os/user.h"
#include "view/smi/values.h"

namespace gpuwhy::cli {
namespace {

// Two ticks, as far apart as activity counters need.
constexpr Duration kMoment = 200ms;

bool is_gpu(const Observation& observation) { return observation.entity->kind == EntityKind::Gpu; }

// Sees a source before any GPUs are chosen, and can be ended from outside.
class Tap final : public WrappedSource {
 public:
  using WrappedSource::WrappedSource;

  Result<std::optional<Sample>> next() override {
    if (ended_) return std::nullopt;
    auto sample = WrappedSource::next();
    if (!sample || !*sample) return sample;
    gpu_count_ = std::ranges::count_if((*sample)->observations, is_gpu);
    split_gpus_.clear();
    for (const Observation& any : (*sample)->observations) {
      if (any.entity->kind != EntityKind::Instance) continue;
      if (const Observation* gpu = (*sample)->find(any.entity->parent)) split_gpus_.try_emplace(gpu->entity->id, *gpu);
    }
    for (const Event& event : (*sample)->events) note(event);
    return sample;
  }

  // nvidia-smi shows a MIG instance under its GPU, which choosing the instance has left out.
  void restore_parents(Sample& chosen) const {
    for (const auto& [id, gpu] : split_gpus_) {
      const auto parent = [](const Observation& any) -> const std::string& { return any.entity->parent; };
      if (chosen.find(id) == nullptr && std::ranges::count(chosen.observations, id, parent) > 0)
        chosen.observations.push_back(gpu);
    }
  }

  void end() { ended_ = true; }
  size_t gpu_count() const { return gpu_count_; }
  bool driver_stopped() const { return driver_stopped_; }

  // Why one vendor's GPUs are missing, where another's are read.
  const std::string& driver_failure() const { return driver_failure_; }

  // What nvidia-smi printed in place of a log's last readings.
  const std::string& saved_error() const { return saved_error_; }

 private:
  void note(const Event& event) {
    if (is_driver_failure(event)) driver_failure_ = event.text;
    if (event.kind == EventKind::DriverStalled || event.kind == EventKind::DriverCrashed) driver_stopped_ = true;
    if (event.kind != EventKind::GpuUnreachable) return;
    // Among readings, a lost GPU has its own row. A corrupt InfoROM is only a warning.
    const auto problem = setup_problem_in(event.text);
    if (problem ? problem != SetupProblem::CorruptInforom : gpu_count_ == 0 && contains(event.text, kNoDeviceHandle))
      saved_error_ = event.text;
  }

  std::map<std::string, Observation> split_gpus_;  // by id, from the latest sample
  std::string driver_failure_;
  std::string saved_error_;
  size_t gpu_count_ = 0;
  bool driver_stopped_ = false;
  bool ended_ = false;
};

// The driver is slow, and has yet to answer for it.
bool is_unread(const Observation& gpu) {
  return is_gpu(gpu) && gpu.health == Health::Ok && std::ranges::any_of(gpu.readings, [](const Reading& reading) {
           return reading.metric == Metric::MemoryUsed && reading.absence == Absence::Stale;
         });
}

bool awaits_second_reading(const Observation& gpu) {
  return is_gpu(gpu) && gpu.health == Health::Ok &&
         std::ranges::any_of(gpu.readings, [](const Reading& reading) { return reading.absence == Absence::Stale; });
}

// Says which samples end a frame.
class Pace {
 public:
  Pace(const SmiRun& run, const SourceInfo& source)
      : live_(run.source.is_watched()),
        is_log_(source.kind == SourceKind::Log),
        is_simulated_(source.simulated),
        period_(run.period.value_or(0s)),
        is_prompt_(run.is_prompt),
        warm_up_(live_ && (is_prompt_ ? run.frames == 1 : run.source.live.focus.needs_activity()) ? 1 : 0) {}

  bool is_due(const Sample& sample) {
    if (std::ranges::none_of(sample.observations, is_gpu)) return false;
    if (is_prompt_ && std::ranges::none_of(sample.observations, awaits_second_reading)) warm_up_ = 0;
    if (!due_ && live_ && (std::ranges::any_of(sample.observations, is_unread) || warm_up_-- > 0)) return false;
    // A signal ends a live source's wait, and it then takes a last sample.
    if (due_ && live_ && os::stop_requested()) return false;
    if (!due_ && !live_ && is_before_rates(sample)) return false;
    // A live source keeps the period itself. Of a file's ticks, the nearest is taken.
    if (!live_ && due_ && period_ > 0s && sample.time + sample.span / 2 < *due_) return false;
    due_ = std::max(due_.value_or(sample.time), sample.time - sample.span) + period_;
    return true;
  }

 private:
  // The first tick of a recording or a demo only starts the means.
  bool is_before_rates(const Sample& sample) const {
    return sample.span == 0s && !is_log_ &&
           (is_simulated_ || std::ranges::any_of(sample.observations, awaits_second_reading));
  }

  bool live_;
  bool is_log_;
  bool is_simulated_;
  Duration period_;
  bool is_prompt_;
  int warm_up_;  // ticks before rates and activity counters have their first difference
  std::optional<Time> due_;
};

// None unless all are indexes: any other name is known only once each GPU has been opened.
std::optional<std::vector<int>> indexes_in(const std::vector<std::string>& ids) {
  std::vector<int> indexes;
  for (const std::string& id : ids) {
    const auto index = parse_integer(id);
    if (!index) return std::nullopt;
    indexes.push_back(static_cast<int>(*index));
  }
  return indexes;
}

void prepare_live(SmiRun& run) {
  collect::LiveOptions& live = run.source.live;
  const sources::Selection& selection = run.source.selection;
  if (sources::chooses_owners(selection)) live.focus.each_tick.push_back(Metric::ProcessCount);
  if (run.stands_in) live.focus.may_wake = true;  // as nvidia-smi does, whose clients expect numbers
  if (run.stands_in && !selection.gpus.empty()) live.focus.indexes = indexes_in(selection.gpus);
  live.lookback = run.with_states ? diagnose::kStatusLookback : 1s;
  if (run.frames == 1 && run.is_prompt) {
    live.length = kMoment;
  } else if (run.frames == 1) {
    // Activity over a tenth of a second would land on a step or on a pause by chance.
    live.length = live.focus.needs_activity() ? 1s : 0s;
  } else if (run.period) {
    live.interval = *run.period;
  }
}

std::string trouble_in(const view::smi::Frame& frame, bool lists_processes) {
  std::vector<std::string> troubles;
  for (const view::smi::Gpu& gpu : frame.gpus) {
    if (gpu.health == Health::Lost || gpu.health == Health::Unresponsive)
      troubles.push_back(sprint("{} {}", gpu_label(*gpu.entity), view::smi::trouble_of(gpu)));
    // No rows would pass for a free GPU.
    const auto list = gpu.readings.find(Metric::ProcessCount);
    if (lists_processes && list != gpu.readings.end() && !list->second.present() && gpu.clients.empty())
      troubles.push_back(
          sprint("the processes of {} cannot be listed ({})", gpu_label(*gpu.entity), name_of(list->second.absence)));
  }
  return listed(troubles);
}

bool lists_others(const view::smi::Frame& frame, std::string_view user) {
  return std::ranges::any_of(frame.gpus, [&](const view::smi::Gpu& gpu) {
    return std::ranges::any_of(gpu.clients, [&](const view::smi::Client& client) {
      return client.process && is_anothers_command(*client.process, user);
    });
  });
}

std::string output_path(const SmiRun& run) { return run.filename.empty() ? "-" : run.filename; }

// The file is made with the first frame, so that a mistake leaves an older one alone.
class Output {
 public:
  explicit Output(const SmiRun& run)
      : path_(output_path(run)),
        header_(run.header),
        names_lost_gpus_(run.stands_in && !run.is_document),
        // As nvidia-smi's, these rows name only programs, and standard output is often a log that holds much else.
        may_be_private_(run.source.live.focus.names(Metric::ProcessCount) && path_ != "-") {}

  Result<> write(const view::smi::Frame& frame, const std::string& text) {
    if (frames_++ == 0) {
      auto created = os::create_guarded_output(path_, true, may_be_private_);
      if (!created) return fail(created.error());
      file_ = std::move(*created);
    }
    const std::string before = std::exchange(header_, {}) + (names_lost_gpus_ ? view::smi::lost_gpu_lines(frame) : "");
    const auto kept = may_be_private_ && lists_others(frame, user_) ? file_->keep_private() : Result<>();
    const auto wrote = kept.and_then([&] { return file_->write(before + text); });
    return wrote ? wrote : fail("cannot write {}: {}", path_ == "-" ? "the output" : path_, wrote.error().message);
  }

  int64_t frames() const { return frames_; }

 private:
  std::string path_;
  std::string header_;
  bool names_lost_gpus_;
  bool may_be_private_;
  std::string user_ = os::own_user_name();
  std::unique_ptr<os::GuardedOutput> file_;
  int64_t frames_ = 0;
};

Result<> check_each_matches(const std::vector<std::string>& ids, const Sample& sample) {
  for (const std::string& id : ids) {
    const auto is_named = [&](const Observation& any) {
      return is_device(*any.entity) && sources::names_device(id, *any.entity);
    };
    if (std::ranges::none_of(sample.observations, is_named)) return fail("--gpu {} matches no GPU of this machine", id);
  }
  return {};
}

// To nvidia-smi, a word that is no file is a wrong argument.
Error opening_error(Error error, const SmiRun& run) {
  if (run.stands_in && error.message.starts_with("cannot open") && contains(error.message, "No such file"))
    error.kind = Error::Kind::Usage;
  return error;
}

Result<int> ending_without_gpus(const SmiRun& run, const Tap& tap) {
  const Error none{"no GPU could be read"};
  if (!run.stands_in) return fail(none);
  if (!tap.driver_failure().empty()) return fail(Error{tap.driver_failure(), Error::Kind::NoDriver});
  if (tap.driver_stopped()) return fail(Error{none.message, Error::Kind::NoDriver});
  if (os::stop_requested()) return fail("stopped before the first reading");
  return end_with_no_devices(none);
}

Result<int> ending_of(const SmiRun& run, const Tap& tap, const view::smi::Frame& last) {
  const bool live = run.source.is_watched();
  if (run.stands_in && !tap.saved_error().empty()) return end_as_saved(tap.saved_error());
  if (last.gpus.empty()) return ending_without_gpus(run, tap);
  if (const int status = run.stands_in ? tell_of_broken_gpus(last) : kDone; status != kDone) return status;
  // The table and the report say so themselves where the processes are not known.
  const bool needs_processes = run.source.live.focus.names(Metric::ProcessCount) && !run.is_prompt;
  const std::string trouble = live ? trouble_in(last, needs_processes) : "";
  if (!trouble.empty()) return fail("{}. See 'gpuwhy explain'.", trouble);
  return kDone;
}

Result<Duration> parse_milliseconds(const std::string& text) {
  const auto milliseconds = parse_number(text);
  if (!milliseconds || *milliseconds < 1) return fail("'{}' is not a number of milliseconds, 1 or more", text);
  return from_seconds(*milliseconds / 1000);
}

}  // namespace

void add_loop_options(CommandLine& line, SmiRun& run) {
  line.parsed("-l,--loop", "SECONDS", parse_positive_duration, run.period,
              "Repeat until Ctrl-C (every 5 s if SECONDS is left out). From a file, print readings this far apart");
  line.parsed("--loop-ms", "N", parse_milliseconds, run.period, "The same as --loop, in milliseconds; also -lms");
}

void add_smi_options(CommandLine& line, SmiRun& run) {
  run.stands_in = line.stands_in();
  line.list("-i,--id", run.source.selection.gpus, "Only these GPUs; the same as --gpu");
  line.text("-f,--filename", "FILE", run.filename, "Write to FILE instead of stdout, and overwrite it");
  add_length_option(line, run.source, "Stop after this long");
  add_source_options(line, run.source);
}

Result<int> write_frames(SmiRun run, const Render& render) {
  if (auto free = sources::check_output_of(run.source, output_path(run), true); !free) return fail(free.error());
  if (run.source.is_watched()) prepare_live(run);
  os::stop_gracefully_on_signals();
  const std::vector<std::string> ids = std::exchange(run.source.selection.gpus, {});
  auto whole = sources::open_source(run.source);
  if (!whole) return fail(opening_error(whole.error(), run));
  auto tapped = std::make_unique<Tap>(std::move(*whole));
  Tap& tap = *tapped;
  const std::unique_ptr<Source> source = sources::select(std::move(tapped), {.gpus = ids});

  view::smi::FrameBuilder frames(source->info().time_base, run.with_states);
  Pace pace(run, source->info());
  Output output(run);
  view::smi::Frame last;
  bool has_unshown_gpus = false;
  const auto write_frame = [&] {
    last = frames.take();
    last.gpu_count = tap.gpu_count();
    if (output.frames() + 1 == run.frames) tap.end();
    return output.write(last, render(last));
  };
  auto done = app::consume(*source, {}, [&](Sample& sample) -> Result<> {
    tap.restore_parents(sample);
    const bool due = pace.is_due(sample);
    if (due && output.frames() == 0 && run.source.is_watched()) {
      if (auto matched = check_each_matches(ids, sample); !matched) return matched;
    }
    has_unshown_gpus = output.frames() == 0 && !due && std::ranges::any_of(sample.observations, is_gpu);
    frames.add(std::move(sample));
    return due ? write_frame() : Result<>();
  });
  // A recording of one tick has nothing better.
  if (done && has_unshown_gpus && !run.source.is_watched()) done = write_frame();
  if (!done) return fail(done.error());
  for (const std::string& note : source->notes()) os::tell(note);
  if (source->info().simulated) os::tell("These readings are simulated.");
  if (source->info().kind == SourceKind::FlightRecorder)
    return fail("dumps have no GPU readings. See 'gpuwhy explain'.");
  if (run.stands_in && ids.empty() && run.source.is_watched() && !tap.driver_failure().empty())
    return fail(Error{tap.driver_failure(), Error::Kind::NoDriver});
  return ending_of(run, tap, last);
}

}  // namespace gpuwhy::cli
