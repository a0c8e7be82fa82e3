#include "app/watch_parent.h"

#include "app/consume.h"
#include "base/text.h"
#include "base/units.h"
#include "collect/job/process_ends.h"
#include "collect/job/reported_exception.h"
#include "os/console.h"
#include "os/file.h"
#include "os/output_file.h"
#include "os/parent_process.h"
#include "os/signals.h"
#include "store/recorder.h"

namespace gpuwhy::app {
namespace {

constexpr Duration kStartTimeStep = 20ms;  // the kernel counts a process's start in hundredths of a second

// A recording that fails is given up, and the verdict is kept.
class OptionalRecorder {
 public:
  OptionalRecorder(const ParentWatch& watch, const SourceInfo& source) {
    if (watch.recording.empty()) return;
    if (!os::check_output(watch.recording, watch.force)) {
      check(fail("{} already exists. Choose another name, or pass force=True to replace it.", watch.recording));
      return;
    }
    check(store::Recorder::create(watch.recording, watch.force, source).map([&](store::Recorder created) {
      recorder_ = std::move(created);
    }));
  }

  void add(const Sample& sample) {
    if (recorder_) check(recorder_->add(sample));
  }

  void finish(std::vector<std::string>& notes) {
    if (recorder_) check(recorder_->finish());
    if (!failure_.empty()) notes.push_back(failure_);
  }

 private:
  void check(const Result<>& done) {
    if (done) return;
    failure_ = "The recording failed: " + as_sentence(done.error().message);
    os::tell(failure_);
    recorder_.reset();
  }

  std::optional<store::Recorder> recorder_;
  std::string failure_;
};

// The parent's exception, as the end of its process would be told.
class ParentFailure {
 public:
  explicit ParentFailure(const ParentWatch& watch)
      : file_(watch.exception_file), process_{.kind = EntityKind::Process, .pid = watch.pid} {}

  void observe(const Sample& sample) {
    time_ = sample.time;
    for (const Observation& client : sample.observations) {
      if (client.entity->kind != EntityKind::Client) continue;
      const Observation* process = sample.find(client.entity->process);
      if (process == nullptr || process->entity->pid != process_.pid) continue;
      process_ = *process->entity;
      gpu_id_ = client.entity->gpu;
    }
  }

  std::optional<Sample> last_sample() const {
    constexpr size_t kLongestReport = 4 << 20;
    auto exception = collect::parse_reported_exception(os::read_file(file_, kLongestReport).value_or(""));
    if (!exception) return std::nullopt;
    const collect::Ending ending{
        .since = time_, .exception = std::make_shared<const collect::UncaughtException>(std::move(*exception))};
    return Sample{.time = time_, .events = {collect::end_event(process_, gpu_id_, ending, std::nullopt)}};
  }

 private:
  std::string file_;
  Entity process_;
  std::string gpu_id_;
  Time time_;
};

}  // namespace

Result<Examined> watch_parent(const ParentWatch& watch, sources::SourceOptions options,
                              const diagnose::Assumptions& assumptions, view::History& history) {
  options.selection.pids = {watch.pid};
  // Only those inherit the progress file's name. With the others' GPUs, the throughput would be of a part of the job.
  options.selection.descendants_since = options.live.clock.now() - kStartTimeStep;
  options.may_be_empty = true;
  options.live.progress_from = 0;
  options.live.stacks.open_memory = os::open_process_memory_through_parent;
  auto source = sources::open_source(options);
  if (!source) return fail(source.error());

  diagnose::Engine engine((*source)->info().time_base, assumptions);
  engine.watch([&](const Window& window) { history.add(window); });
  OptionalRecorder recorder(watch, (*source)->info());
  const auto take = [&](const Sample& sample) {
    history.add(sample);
    engine.add(sample);
    recorder.add(sample);
  };
  ParentFailure failure(watch);
  bool has_begun = false;
  const auto done = consume(**source, {}, [&](Sample& sample) {
    if (os::parent_pid() != watch.pid) os::request_stop();
    if (!std::exchange(has_begun, true)) os::print("watching\n");
    failure.observe(sample);
    take(sample);
    return Result<>();
  });
  if (!done) return fail(done.error());
  if (const auto last = failure.last_sample()) take(*last);

  Examined examined{conclude(engine, **source), (*source)->info()};
  history.finish();
  if (!os::stop_requested()) {
    examined.diagnosis.notes.push_back(sprint("The watch ended after {}, while the code that it watched still ran.",
                                              human_duration(examined.diagnosis.run.seconds)));
  }
  recorder.finish(examined.diagnosis.notes);
  if (os::parent_pid() != watch.pid) {
    os::remove_file(options.live.progress_file);
    return fail("the watched process has ended");
  }
  if (examined.diagnosis.run.gpus.empty() && examined.diagnosis.findings.empty())
    return fail("this process was not seen on a GPU. {}", join(examined.diagnosis.notes, " "));
  return examined;
}

}  // namespace gpuwhy::app
