#pragma once

#include <functional>
#include <memory>
#include <unordered_map>

#include "ingest/trace/span_meaning.h"

namespace gpuwhy::ingest::trace {

// The CPU's side of a trace, indexed.
class HostTimeline {
 public:
  struct Launch {
    uint64_t key = 0;
    const HostSpan* call = nullptr;
    const HostThread* thread = nullptr;
  };

  // What a Python stack comes to.
  struct Site {
    FramePtr frame;  // the innermost in the user's own code
    std::optional<IdleCause> cause;
  };

  // It sorts each thread's spans, the outer before the inner.
  explicit HostTimeline(Trace& trace);

  const Names& names() const { return trace_.names; }

  // With PyTorch's operators in it, the time between spans is Python's.
  bool has_operators() const { return has_operators_; }

  // Null if the trace does not have it.
  const Launch* launch_of(const DeviceEvent& event) const;

  // The one that marks the steps, or else the process's first. Null if there is neither.
  const HostThread* main_thread_of(uint32_t id) const;

  // In time order, and none inside another.
  const std::vector<const HostSpan*>& steps_of(uint32_t id) const;

  // When the process first began a step or to load data.
  std::optional<Nanos> loop_start_of(uint32_t id) const;

  const SpanMeaning& meaning(const HostSpan& span);

  // `frames` is called only for a `key` that is new.
  const Site& site(uint64_t key, const std::function<std::vector<FramePtr>()>& frames);

 private:
  struct Process {
    const HostThread* main_thread = nullptr;
    std::vector<const HostSpan*> steps;
    std::optional<Nanos> loop_start;
  };

  void index(const HostThread& thread);
  const Process& process(uint32_t id) const;

  const Trace& trace_;
  bool has_operators_ = false;
  std::vector<Launch> launches_;  // sorted by key
  std::map<uint32_t, Process> processes_;
  std::vector<std::unique_ptr<SpanMeaning>> meanings_;  // by name and kind
  std::unordered_map<uint64_t, Site> sites_;
};

}  // namespace gpuwhy::ingest::trace
