#pragma once

#include "ingest/trace/thread_cursor.h"

namespace gpuwhy::ingest::trace {

// Says what the CPU did in each of one GPU's gaps, which it must be given in time order.
class GapCauses {
 public:
  using Sink = std::function<void(Nanos until, const Place& place)>;

  GapCauses(HostTimeline& host, Sink sink) : host_(host), sink_(std::move(sink)) {}

  // `next` ends the gap, unless the trace does; it is then the GPU's last event. The sink gets all of the gap, in
  // order. Returns how long the CPU had waited for the GPU just before.
  Nanos explain(Nanos from, Nanos to, const DeviceEvent& next);

 private:
  ThreadCursor& cursor_of(const HostThread& thread);
  Nanos take_wait(ThreadCursor& cursor, Nanos gap_start);
  void give(Nanos from, Nanos until, Place place, Nanos gap);

  HostTimeline& host_;
  Sink sink_;
  std::map<const HostThread*, ThreadCursor> cursors_;
  // But for its latest wait, the CPU would be this far ahead of the GPU, and that much launching would be hidden.
  Nanos lost_lead_ = 0;
  Place wait_;
};

}  // namespace gpuwhy::ingest::trace
