#pragma once

#include "ingest/trace/host_timeline.h"

namespace gpuwhy::ingest::trace {

// The time that a GPU is judged on, and its steps.
struct TracedSpan {
  struct Step {
    NameId name = 0;
    Nanos start = 0;
    Nanos end = 0;
  };

  Nanos start = 0;
  Nanos end = 0;
  const char* note = nullptr;  // why the events before `start` are left out, if there are any
  std::vector<Step> steps;     // in order, within the span
};

// `events` are sorted by their start, and there is at least one.
TracedSpan span_of(const std::deque<DeviceEvent>& events, const HostTimeline& host);

}  // namespace gpuwhy::ingest::trace
