#include "ingest/trace/traced_gpu.h"

#include "base/digest.h"
#include "base/masked_command.h"
#include "base/safe_text.h"
#include "base/text.h"
#include "ingest/trace/gap_causes.h"
#include "ingest/trace/time_sweep.h"
#include "ingest/trace/traced_span.h"

namespace gpuwhy::ingest::trace {
namespace {

constexpr size_t kLongestCall = 120;

// A few hundred readings draw a chart.
Nanos reading_length(Nanos span) {
  if (span <= 3 * kSecond) return 10 * kMillisecond;
  return span <= 600 * kSecond ? 100 * kMillisecond : kSecond;
}

// --since and --until can cut only between ticks, and `export` has a row for each.
Nanos tick_length(Nanos span) { return span <= 5 * kSecond ? 100 * kMillisecond : kSecond; }

// Each name is looked into once.
class Kernels {
 public:
  explicit Kernels(const Names& names) : names_(names), kernels_(names.size()) {}

  const KernelPtr& operator[](NameId name) {
    if (!kernels_[name]) kernels_[name] = make_kernel(name == 0 ? "unnamed kernel" : names_[name]);
    return kernels_[name];
  }

 private:
  const Names& names_;
  std::vector<KernelPtr> kernels_;
};

class TickCutter {
 public:
  TickCutter(const Trace& trace, const TracedDevice& device, TracedSpan span, HostTimeline& host, Kernels& kernels)
      : trace_(trace),
        device_(device),
        kernels_(kernels),
        span_(std::move(span)),
        epoch_(trace.epoch.value_or(0)),
        reading_length_(reading_length(span_.end - span_.start)),
        sweep_(span_.start),
        gaps_(host, [this](Nanos until, const Place& place) { move_to(until, &place); }),
        tick_{time_at(span_.start)},
        reading_start_(span_.start) {}

  std::vector<TracedTick> cut() && {
    for (const DeviceEvent& event : device_.events) {
      pass_time_until(event.start, event);
      add(event);
    }
    pass_time_until(span_.end, device_.events.back());
    end_reading();
    end_tick();
    return std::move(ticks_);
  }

 private:
  Time time_at(Nanos nanos) const { return Time{Duration{(epoch_ + nanos) / kMicrosecond}}; }
  Nanos next_multiple(Nanos of) const { return sweep_.now() + of - (epoch_ + sweep_.now()) % of; }

  void pass_time_until(Nanos time, const DeviceEvent& next) {
    move_to(std::min(time, sweep_.busy_until()));
    if (sweep_.now() < time) {
      const Nanos waited = gaps_.explain(sweep_.now(), time, next);
      totals_.sync_seconds += seconds_of(waited);
    }
  }

  // `idle_at` is null while the GPU is busy.
  void move_to(Nanos time, const Place* idle_at = nullptr) {
    while (sweep_.now() < time) {
      const Nanos reading_end = next_multiple(reading_length_);
      const TracedSpan::Step* step = next_step_ < span_.steps.size() ? &span_.steps[next_step_] : nullptr;
      const bool is_in_a_step = step != nullptr && sweep_.now() >= step->start;
      const TimeSplit passed = sweep_.move_to(std::min({time, reading_end,
                                                        step == nullptr ? time
                                                        : is_in_a_step  ? step->end
                                                                        : step->start}));
      reading_.add(passed);
      if (idle_at != nullptr) add_idle(*idle_at, passed.idle);
      if (is_in_a_step) step_.add(passed);
      if (is_in_a_step && sweep_.now() == step->end) {
        totals_.steps.push_back({label(step->name), std::exchange(step_, {})});
        ++next_step_;
      }
      // The last microsecond would make a reading of no length.
      if (sweep_.now() != reading_end || span_.end - reading_end < kMicrosecond) continue;
      end_reading();
      if ((epoch_ + reading_end) % tick_length(span_.end - span_.start) == 0) end_tick();
    }
  }

  // People put anything in the names of their ranges.
  std::string label(NameId name) const {
    return shortened(with_urls_masked(printable(trace_.names[name])), kLongestCall);
  }

  void add_idle(const Place& place, double seconds) {
    const auto [known, is_new] = idle_.try_emplace({place.cause, place.call, place.frame.get()}, totals_.idle.size());
    if (is_new) totals_.idle.push_back({place.cause, label(place.call), place.frame});
    totals_.idle[known->second].seconds += seconds;
  }

  void add(const DeviceEvent& event) {
    const double seconds = seconds_of(event.end - event.start);
    if (event.kind == WorkKind::Kernel) return add_kernel(event, seconds);
    sweep_.add(event.kind == WorkKind::OtherCopy ? TimeSweep::kOtherCopy : TimeSweep::kHostCopy, event.end);
    if (event.kind == WorkKind::OtherCopy) return;
    CopyTotals& copies = totals_.copies;
    (event.kind == WorkKind::CopyToGpu ? copies.bytes_to_gpu : copies.bytes_from_gpu) +=
        static_cast<double>(std::min(event.size, kLargestCopy));
    copies.seconds += seconds;
    if (event.is_pageable) copies.pageable_seconds += seconds;
  }

  void add_kernel(const DeviceEvent& event, double seconds) {
    const KernelPtr& kernel = kernels_[event.name];
    const bool communicates = kernel->kernel_class == KernelClass::Collective;
    sweep_.add(communicates ? TimeSweep::kCommunication : TimeSweep::kCompute, event.end);
    const auto [known, is_new] = kernel_positions_.try_emplace(event.name, totals_.kernels.size());
    KernelTime& time = is_new ? totals_.kernels.emplace_back(KernelTime{kernel}) : totals_.kernels[known->second];
    ++time.calls;
    time.seconds += seconds;
    time.occupancy.add(theoretical_occupancy(event.shape(), device_.sms), seconds);
    time.sm_coverage.add(sm_coverage(event.shape(), device_.sms), seconds);
    // The stages of a pipeline are meant to wait for each other. An all-to-all uses the same kernel as they do.
    const std::string_view group = trace_.names[event.group];
    if (communicates && collectives_ < KernelProfile::kMostCollectives &&
        (!contains(kernel->name, "SendRecv") || group.starts_with("all"))) {
      ++collectives_;
      totals_.collectives.push_back({time_at(event.end), seconds, combined_hash(kernel->hash, stable_hash(group))});
    }
  }

  void end_reading() {
    const Time end = time_at(sweep_.now());
    const Duration span = end - time_at(std::exchange(reading_start_, sweep_.now()));
    if (span > 0s) readings_.add(Metric::Utilization, 1 - reading_.idle / reading_.seconds(), end, span);
    totals_.time.add(std::exchange(reading_, {}));
  }

  void end_tick() {
    tick_.end = time_at(sweep_.now());
    tick_.utilization = std::exchange(readings_.readings, {});
    totals_.sms = device_.sms;
    totals_.rank = trace_.rank;
    totals_.world_size = trace_.world_size;
    tick_.kernels = KernelProfile(std::exchange(totals_, {}));
    ticks_.push_back(std::exchange(tick_, {time_at(sweep_.now())}));
    kernel_positions_.clear();
    idle_.clear();
  }

  static constexpr uint64_t kLargestCopy = uint64_t{1} << 40;

  const Trace& trace_;
  const TracedDevice& device_;
  Kernels& kernels_;
  TracedSpan span_;
  Nanos epoch_;
  Nanos reading_length_;
  TimeSweep sweep_;
  GapCauses gaps_;
  std::vector<TracedTick> ticks_;
  size_t next_step_ = 0;
  size_t collectives_ = 0;

  // These are being filled.
  TracedTick tick_;
  Observation readings_;
  KernelTotals totals_;
  std::unordered_map<NameId, size_t> kernel_positions_;
  std::map<std::tuple<IdleCause, NameId, const Frame*>, size_t> idle_;
  Nanos reading_start_;
  TimeSplit reading_;
  TimeSplit step_;
};

// As by a process that only creates a context there.
bool is_only_touched(const TracedDevice& device) {
  constexpr size_t kFewEvents = 5;
  return device.events.size() < kFewEvents &&
         std::ranges::all_of(
             device.events, [](const DeviceEvent& event) { return event.end - event.start < kMillisecond; });
}

TracedGpu gpu_of_sums(const Trace& trace, Kernels& kernels) {
  KernelTotals totals;
  for (const KernelSum& sum : trace.sums)
    totals.kernels.push_back({kernels[sum.name], sum.calls, seconds_of(sum.time)});
  return {.ticks = {{.kernels = KernelProfile(std::move(totals))}}};
}

}  // namespace

Result<TracedFile> measure(std::unique_ptr<Trace> trace) {
  TracedFile file{trace->name, trace->format, trace->epoch ? TimeBase::Utc : TimeBase::Relative,
                  trace->host, trace->vendor, trace->rank,
                  {},          trace->notes};
  Kernels kernels(trace->names);
  if (!trace->sums.empty()) file.gpus.push_back(gpu_of_sums(*trace, kernels));
  HostTimeline host(*trace);
  Nanos room = kMostTracedTime;
  for (auto& [index, device] : trace->devices) {
    if (device.events.empty()) continue;
    if (is_only_touched(device) &&
        !std::ranges::all_of(trace->devices, [](const auto& any) { return is_only_touched(any.second); })) {
      file.notes.push_back(sprint("GPU {} is left out, since it has almost no events.", index));
      continue;
    }
    std::ranges::sort(device.events, {}, [](const DeviceEvent& event) { return std::pair(event.start, event.end); });
    TracedSpan span = span_of(device.events, host);
    if (span.note != nullptr) {
      std::erase_if(device.events,
                    [&](const DeviceEvent& event) { return event.end <= span.start && event.start < span.start; });
      for (DeviceEvent& event : device.events) event.start = std::max(event.start, span.start);
      file.notes.emplace_back(span.note);
    }
    room -= span.end - span.start;
    if (room < 0 || span.end >= kLatestTime - trace->epoch.value_or(0))
      return fail("the times in {} cover more than 48 hours of GPU time, so some of them are probably wrong",
                  file.name);
    file.gpus.push_back({index, device.name, TickCutter(*trace, device, std::move(span), host, kernels).cut()});
  }
  if (file.gpus.empty()) return fail("{} has no GPU events that are whole", file.name);
  return file;
}

}  // namespace gpuwhy::ingest::trace
