#include "app/consume.h"

#include "base/units.h"
#include "model/faults/fault_text.h"
#include "os/console.h"
#include "os/signals.h"

namespace gpuwhy::app {
namespace {

void tell_of_driver_faults(const Sample& sample) {
  for (const Event& event : sample.events) {
    if (event.kind != EventKind::DriverStalled && event.kind != EventKind::DriverCrashed) continue;
    const Observation* gpu = sample.find(event.entity);
    os::tell(sprint("driver-unresponsive{}: {}.", gpu != nullptr ? " on " + gpu_label(*gpu->entity) : "",
                    driver_fault_phrase(event)));
  }
}

std::string progress_text(const Source& source, const Progress& progress, Duration covered) {
  if (const auto fraction = source.fraction_read())
    return sprint("Reading {}: {}", source.info().name, percent(*fraction));
  const std::string so_far = human_duration(std::round(to_seconds(covered)));
  const bool has_length = progress.length && covered <= *progress.length;
  return sprint("{}: {}{} (Ctrl-C to finish now)", progress.verb, so_far,
                has_length ? " of " + human_duration(to_seconds(*progress.length)) : "");
}

}  // namespace

Result<> consume(Source& source, const Progress& progress, const std::function<Result<>(Sample&)>& take) {
  const bool live = source.info().kind == SourceKind::Live;
  os::ProgressLine line;
  Duration covered{};
  while (true) {
    auto sample = source.next();
    if (!sample) return fail(sample.error());
    if (!*sample) return {};
    covered = std::min(covered + (*sample)->span, kLongestDuration);
    if (live) tell_of_driver_faults(**sample);
    if (auto taken = take(**sample); !taken) return taken;
    if (!progress.verb.empty() && line.due()) line.show(progress_text(source, progress, covered));
  }
}

diagnose::Diagnosis conclude(diagnose::Engine& engine, const Source& source) {
  diagnose::Diagnosis diagnosis = engine.finish();
  std::vector<std::string> notes = source.notes();
  if (source.info().simulated)
    notes.emplace(notes.begin(), "These readings are simulated. gpuwhy diagnoses them in the same way as real ones.");
  if (os::stop_requested() && below(source.fraction_read(), 1))
    notes.push_back(sprint("Stopped after {} of the file.", percent(*source.fraction_read())));
  diagnosis.notes.insert(diagnosis.notes.begin(), notes.begin(), notes.end());
  return diagnosis;
}

}  // namespace gpuwhy::app
