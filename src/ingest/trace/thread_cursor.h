#pragma once

#include "ingest/trace/host_timeline.h"

namespace gpuwhy::ingest::trace {

// Where a thread is at one moment.
struct Place {
  IdleCause cause = IdleCause::Unknown;
  NameId call = 0;
  FramePtr frame;
};

// Walks forward through a thread's spans, and knows which are open.
class ThreadCursor {
 public:
  // A call that may have waited for the GPU.
  struct Wait {
    Nanos start = 0;
    Nanos end = 0;
    Place place;
  };

  ThreadCursor(const HostThread& thread, HostTimeline& host)
      : next_(thread.spans.begin()), end_(thread.spans.end()), host_(host) {}

  // Never backwards.
  void move_to(Nanos time);

  // When place() may next change.
  Nanos next_change() const;

  bool is_in_a_span() const { return !open_.empty(); }
  Place place();

  // The latest that has begun, once.
  std::optional<Wait> take_wait() { return std::exchange(wait_, std::nullopt); }

 private:
  // With what it inherits from those around it.
  struct Open {
    const HostSpan* span = nullptr;
    std::optional<IdleCause> region;
    NameId range = 0;            // the innermost
    NameId outermost_aten = 0;   // the operator that the user's code called
    NameId call_stack = 0;       // as in HostSpan::link
    uint64_t python_frames = 0;  // a hash of them
  };

  void enter(const HostSpan& span);
  const HostTimeline::Site* site();

  std::deque<HostSpan>::const_iterator next_;
  std::deque<HostSpan>::const_iterator end_;
  HostTimeline& host_;
  std::vector<Open> open_;
  std::optional<Wait> wait_;
};

}  // namespace gpuwhy::ingest::trace
