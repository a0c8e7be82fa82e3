#include "app/watch_parent.h"

#include "app/consume.h"
#include "base/text.h"
#include "os/console.h"
#include "os/file.h"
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
    check(store::Recorder::create(watch.recording, watch.force, source).map([&](store::Recorder created) {
      recorder_ = std::move(created);
    }));
  }

  void add(const Sample& sample) {
    if (recorder_) check(recorder_->add(sample));
  }

  void finish(std::vector<std::string>& notes) {
    if (recorder_) check(recorder_->finish());
    if (failure_) notes.push_back("The recording failed: " + as_sentence(failure_->message));
  }

 private:
  void check(const Result<>& done) {
    if (done) return;
    failure_ = done.error();
    recorder_.reset();
  }

  std::optional<store::Recorder> recorder_;
  std::optional<Error> failure_;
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
  bool has_begun = false;
  const auto done = consume(**source, {}, [&](Sample& sample) {
    if (os::parent_pid() != watch.pid) os::request_stop();
    if (!std::exchange(has_begun, true)) os::print("watching\n");
    history.add(sample);
    engine.add(sample);
    recorder.add(sample);
    return Result<>();
  });
  if (!done) return fail(done.error());

  Examined examined{conclude(engine, **source), (*source)->info()};
  history.finish();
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
