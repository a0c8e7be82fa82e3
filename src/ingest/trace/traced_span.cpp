#include "ingest/trace/traced_span.h"

namespace gpuwhy::ingest::trace {
namespace {

// The GPU lags behind the CPU, so an event belongs to the step in which it was launched.
std::optional<size_t> step_of(const DeviceEvent& event, const std::vector<const HostSpan*>& marks,
                              const HostTimeline& host) {
  const HostTimeline::Launch* launch = host.launch_of(event);
  if (launch == nullptr) return std::nullopt;
  const auto after = std::ranges::upper_bound(marks, launch->call->start, {}, &HostSpan::start);
  if (after == marks.begin() || (after == marks.end() && launch->call->start > marks.back()->end)) return std::nullopt;
  return after - marks.begin() - 1;
}

// A first step that loads kernels, compiles or starts the loader's workers says nothing of the others.
bool begins_with_a_warm_up(const std::vector<TracedSpan::Step>& steps) {
  constexpr Nanos kTimesAsLong = 3;
  const auto length_of = [](const TracedSpan::Step& step) { return step.end - step.start; };
  return steps.size() >= 3 && std::all_of(steps.begin() + 1, steps.end(), [&](const TracedSpan::Step& later) {
           return length_of(later) < length_of(steps.front()) / kTimesAsLong;
         });
}

// Work that was launched before the trace began is not in it. A stray event may then come long before the next, whose
// launch had to wait for that work. Returns the start of that next one.
std::optional<Nanos> start_after_unseen_work(const std::deque<DeviceEvent>& events, Nanos much,
                                             const HostTimeline& host) {
  constexpr size_t kMostStrays = 8;
  Nanos busy_until = events.front().end;
  for (size_t i = 1; i < std::min(events.size(), kMostStrays + 1) && busy_until - events.front().start < kMillisecond;
       ++i) {
    const Nanos gap = events[i].start - busy_until;
    const HostTimeline::Launch* launch = host.launch_of(events[i]);
    if (gap > much && launch != nullptr && launch->call->start < busy_until + gap / 2) return events[i].start;
    busy_until = std::max(busy_until, events[i].end);
  }
  return std::nullopt;
}

}  // namespace

TracedSpan span_of(const std::deque<DeviceEvent>& events, const HostTimeline& host) {
  TracedSpan span{events.front().start, events.front().end};
  const uint32_t process = events.front().process;
  const std::vector<const HostSpan*>& marks = host.steps_of(process);
  std::map<size_t, Nanos> ends;  // of the GPU's work for each step
  Nanos before_steps = 0;
  for (const DeviceEvent& event : events) {
    span.end = std::max(span.end, event.end);
    if (const auto step = marks.empty() || event.process != process ? std::nullopt : step_of(event, marks, host)) {
      ends[*step] = std::max(ends[*step], event.end);
    } else if (ends.empty()) {
      before_steps = span.end;
    }
  }
  // A profiler starts and stops while the GPU is idle, so that time is left out. But in a trace of a step or two, it
  // may hold the only wait for data that there is.
  const Nanos much = (span.end - span.start) / 4;
  if (const auto seen_from = start_after_unseen_work(events, much, host)) {
    span.start = *seen_from;
    span.note = "The GPU was probably still running work from before the trace at first, so that time is left out.";
  } else if (const auto start = host.loop_start_of(process); start && span.start - *start > much) {
    span.start = *start;
  }
  const bool has_a_long_tail = !ends.empty() && marks[ends.rbegin()->first]->end - span.end > much;
  if (has_a_long_tail) ends.rbegin()->second = span.end = marks[ends.rbegin()->first]->end;
  Nanos start = std::max(span.start, before_steps);
  for (const auto& [step, end] : ends) {
    if (end > start) span.steps.push_back({marks[step]->name, std::exchange(start, end), end});
  }
  if (begins_with_a_warm_up(span.steps)) {
    span.note = "The first step took over three times as long as any other. It is taken for a warm-up, and left out.";
    span.start = span.steps.front().end;
    span.steps.erase(span.steps.begin());
  }
  return span;
}

}  // namespace gpuwhy::ingest::trace
