#include "ingest/trace/trace.h"

#include <algorithm>
#include <cmath>

#include "base/sprint.h"
#include "base/text.h"

namespace gpuwhy::ingest::trace {
namespace {

// CUPTI gives 0 for a time that it does not know.
bool are_possible(Nanos start, Nanos end) { return start > 0 && end >= start && end < kLatestTime; }

}  // namespace

NameId Names::id_of(std::string_view name) {
  constexpr size_t kOverhead = 96;  // bytes, of a string and its entry in the map
  name = name.substr(0, kLongestName);
  if (const auto known = ids_.find(name); known != ids_.end()) return known->second;
  if (is_full()) return 0;
  bytes_ += name.size() + kOverhead;
  const auto id = static_cast<NameId>(texts_.size());
  ids_.emplace(texts_.emplace_back(name), id);
  return id;
}

void Trace::add(int device, const DeviceEvent& event) {
  if (!are_possible(event.start, event.end) || device < 0) {
    ++unreadable;
  } else if (device_events == kMostDeviceEvents || (devices.size() >= kMostDevices && !devices.contains(device))) {
    ++beyond_limits;
  } else {
    ++device_events;
    devices[device].events.push_back(event);
  }
}

void Trace::add(uint32_t process, uint64_t thread, bool is_main, const HostSpan& span) {
  if (!are_possible(span.start, span.end)) return;  // PyTorch writes such a span for a call that has not returned
  auto known = threads_by_id_.find({process, thread});
  if (known == threads_by_id_.end() && threads.size() < kMostThreads)
    known = threads_by_id_.try_emplace({process, thread}, &threads.emplace_back(HostThread{process, is_main})).first;
  if (known == threads_by_id_.end() || host_spans == kMostHostSpans) {
    ++beyond_limits;
    return;
  }
  ++host_spans;
  known->second->spans.push_back(span);
}

void Trace::note_cut() {
  notes.push_back(sprint("{} is cut short. The figures are for the events before the cut.", base_name(name)));
}

int64_t volume_of(int64_t x, int64_t y, int64_t z) {
  return int64_t{clamped<int32_t>(x)} * clamped<uint16_t>(y) * clamped<uint16_t>(z);
}

std::optional<Nanos> to_nanos(std::optional<double> value, Nanos unit) {
  const double nanos = value.value_or(-1) * static_cast<double>(unit);
  return nanos >= 0 && nanos < static_cast<double>(kLatestTime) ? std::optional(std::llround(nanos)) : std::nullopt;
}

}  // namespace gpuwhy::ingest::trace
