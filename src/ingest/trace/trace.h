#pragma once

#include <algorithm>
#include <deque>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "model/kernels/occupancy.h"
#include "model/source.h"

// A profiler's events, as every reader of a trace leaves them. Profilers write them in no useful order, so all are held
// until the file ends, in a few dozen bytes each.
namespace gpuwhy::ingest::trace {

using Nanos = int64_t;
using NameId = uint32_t;  // 0 is the empty name

inline constexpr Nanos kMicrosecond = 1000;
inline constexpr Nanos kMillisecond = 1000 * kMicrosecond;
inline constexpr Nanos kSecond = 1000 * kMillisecond;
inline constexpr Nanos kLatestTime = Nanos{1} << 62;  // the year 2116; two times add up without overflow

inline double seconds_of(Nanos nanos) { return static_cast<double>(nanos) / kSecond; }

// The limits of one file. With these, it takes about 1.5 GB at most.
inline constexpr size_t kMostDeviceEvents = 10'000'000;
inline constexpr size_t kMostHostSpans = 20'000'000;
inline constexpr size_t kMostNameBytes = size_t{64} << 20;
inline constexpr size_t kLongestName = 8192;  // bytes
inline constexpr size_t kMostDevices = 64;
inline constexpr size_t kMostThreads = 4096;

class Names {
 public:
  Names() { id_of(""); }

  // 0 once they have filled their room.
  NameId id_of(std::string_view name);
  std::string_view operator[](NameId id) const { return texts_[id]; }
  size_t size() const { return texts_.size(); }
  bool is_full() const { return bytes_ >= kMostNameBytes; }

 private:
  std::deque<std::string> texts_;
  std::unordered_map<std::string_view, NameId> ids_;
  size_t bytes_ = 0;
};

enum class WorkKind : uint8_t { Kernel, CopyToGpu, CopyFromGpu, OtherCopy };

struct DeviceEvent {
  Nanos start = 0;
  Nanos end = 0;
  uint64_t size = 0;         // a kernel's blocks, or a copy's bytes
  uint32_t process = 0;      // as in HostThread
  uint32_t correlation = 0;  // with the call that launched it; 0 if that is not known
  NameId name = 0;
  NameId group = 0;  // of a collective: its operation and process group
  uint32_t shared_bytes = 0;
  uint16_t threads = 0;
  uint8_t registers = 0;
  WorkKind kind = WorkKind::Kernel;
  bool is_pageable = false;

  LaunchShape shape() const { return {size, shared_bytes, threads, registers}; }
};

enum class SpanKind : uint8_t { Operator, Range, Runtime, Python };

// Those of a thread nest.
struct HostSpan {
  Nanos start = 0;
  Nanos end = 0;
  NameId name = 0;
  SpanKind kind = SpanKind::Operator;
  // A runtime call's correlation. Of any other, the name that is its Python stack, as PyTorch wrote it until 1.10.
  uint32_t link = 0;
};

struct HostThread {
  uint32_t process = 0;
  bool is_main = false;
  std::deque<HostSpan> spans;
};

struct TracedDevice {
  std::string name;
  SmLayout sms;
  std::deque<DeviceEvent> events;
};

// One kernel's totals, from a profiler's summary.
struct KernelSum {
  NameId name = 0;
  uint64_t calls = 0;
  Nanos time = 0;
};

struct Trace {
  std::string name;            // of the file
  std::string format;          // as in JSON
  std::optional<Nanos> epoch;  // the Unix time from which its times count, if it says
  std::string host;
  std::string vendor;
  std::optional<int> rank;
  std::optional<int> world_size;
  Names names;
  std::map<int, TracedDevice> devices;
  std::deque<HostThread> threads;
  std::vector<KernelSum> sums;  // in place of events
  std::vector<std::string> notes;

  // These count what they leave out: events with impossible times, and those beyond the limits.
  void add(int device, const DeviceEvent& event);
  void add(uint32_t process, uint64_t thread, bool is_main, const HostSpan& span);

  void note_cut();

  size_t device_events = 0;
  size_t host_spans = 0;
  size_t unreadable = 0;
  size_t beyond_limits = 0;

 private:
  std::map<std::pair<uint32_t, uint64_t>, HostThread*> threads_by_id_;
};

// A count from a file, which may hold anything.
template <typename Count>
Count clamped(int64_t count) {
  return static_cast<Count>(
      std::min<uint64_t>(static_cast<uint64_t>(std::max<int64_t>(count, 0)), std::numeric_limits<Count>::max()));
}

// Of a grid's or a block's three sides.
int64_t volume_of(int64_t x, int64_t y, int64_t z);

// `value` in units of `unit` nanoseconds. Nothing unless it is from 0 to kLatestTime.
std::optional<Nanos> to_nanos(std::optional<double> value, Nanos unit);

}  // namespace gpuwhy::ingest::trace
