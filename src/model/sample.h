#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.h"
#include "model/entity.h"
#include "model/kernels/kernel_profile.h"
#include "model/metric.h"

// The numbers of all the enumerations here are stored in recordings.
namespace gpuwhy::inline model {

// Why a reading has no value.
enum class Absence : uint8_t { None = 0, Unsupported = 1, Denied = 2, Failed = 3, Stale = 4 };

enum class Health : uint8_t { Ok = 0, Asleep = 1, Lost = 2, Unresponsive = 3 };

std::string_view name_of(Absence absence);
std::string_view name_of(Health health);

struct Reading {
  Metric metric{};
  Absence absence = Absence::None;
  Time time;
  Duration span{};   // the value is the mean over this long before `time`; zero for a value at that instant
  double value = 0;  // means nothing unless present()

  bool present() const { return absence == Absence::None; }
  bool operator==(const Reading&) const = default;
};

struct Stacks;
struct Summary;

// One entity's part of a sample. A metric's readings are in time order.
struct Observation {
  EntityPtr entity;
  Health health = Health::Ok;
  std::vector<Reading> readings;
  std::shared_ptr<const Summary> summary;  // only in long history, where the readings are means and peaks
  std::shared_ptr<const Stacks> stacks;    // only of a GPU process, while they are sampled
  // Only of a GPU. Beside live readings, it is of a trace that was taken a few seconds earlier.
  KernelProfile kernels;

  // Rounds to the metric's precision, so that a recording holds exactly what the live engine saw.
  void add(Metric metric, double value, Time time, Duration span = {});
  void add(Metric metric, std::optional<double> value, Time time, Absence otherwise = Absence::Unsupported);
  void add_absent(Metric metric, Absence why, Time time);

  // The newest value.
  std::optional<double> value(Metric metric) const;
};

enum class EventKind : uint8_t {
  Note = 0,            // something skipped or assumed, in `text`
  DriverStalled = 1,   // `text` is the call; `code` is how many milliseconds it was waited for
  DriverCrashed = 2,   // `text` is the call; `code` is the signal, or 0
  Xid = 3,             // `code` is the Xid; `text` is what the kernel log says, if it came from there
  ClockAnchor = 4,     // the wall clock is now `code` microseconds ahead of the timeline
  GpuCountFell = 5,    // a log lists only `code` GPUs at this tick, and does not say which is missing
  OthersOnGpu = 6,     // `text` names the processes on this GPU that were not chosen; empty when they have gone
  Baseline = 7,        // `text` is a job metric's name, then its values in earlier runs, separated by spaces
  GpuUnreachable = 8,  // a log has nvidia-smi's own complaint, in `text`
  KernelFault = 9,  // from the kernel log, other than an Xid: `text` is its kind, a space, and the line; `code` is its
                    // number, if any
  // The `text` of these is JSON. See model/jobs/.
  JobFailure = 10,
  CollectiveDump = 11,  // from PyTorch's flight recorder
  NcclStatus = 12,      // from NCCL's RAS service
  // The job is in the phase that `text` names from `time` on, or in none if it is empty. Each sample within a phase
  // says so again, so that any stretch of a recording stands alone.
  JobPhase = 13,
};

struct Event {
  EventKind kind = EventKind::Note;
  Time time;
  std::string entity;  // an id, or empty
  int64_t code = 0;
  std::string text;

  bool operator==(const Event&) const = default;
};

// One tick's worth. It stands alone: it carries the description of every entity that it has readings for.
struct Sample {
  Time time;
  Duration span{};  // the time before `time` that it stands for; zero for a snapshot or a first tick
  std::vector<Observation> observations;
  std::vector<Event> events;

  Observation& observe(EntityPtr entity, Health health = Health::Ok);
  const Observation* find(std::string_view id) const;
  void note(std::string text);
};

// A note, with `code` 1, that a GPU is there but its driver does not start. Other GPUs may be read all the same.
inline Event driver_failure(std::string why, Time time) { return {.time = time, .code = 1, .text = std::move(why)}; }
inline bool is_driver_failure(const Event& event) { return event.kind == EventKind::Note && event.code == 1; }

// A note, with `code` 2, that the job ended while PyTorch was tracing it for us.
inline Event end_while_traced(std::string text, Time time) {
  return {.time = time, .code = 2, .text = std::move(text)};
}
inline bool is_end_while_traced(const Event& event) { return event.kind == EventKind::Note && event.code == 2; }

Event baseline_event(Metric metric, const std::vector<double>& values, Time time);
std::optional<Metric> baseline_metric(const Event& event);
std::vector<double> baseline_values(const Event& event);

}  // namespace gpuwhy::inline model
