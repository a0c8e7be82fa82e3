#pragma once

#include "ingest/trace/trace.h"
#include "model/kernels/kernel_profile.h"

// From a trace's events to what the engine takes: for each tick, utilization readings and a profile of kernels.
namespace gpuwhy::ingest::trace {

// Each but the last ends on a whole second of the clock, or in a short trace on a tenth of one.
struct TracedTick {
  Time start;
  Time end;
  std::vector<Reading> utilization;
  KernelProfile kernels;
};

struct TracedGpu {
  int device = 0;  // as the traced process numbers it
  std::string name;
  std::vector<TracedTick> ticks;  // at least one
};

struct TracedFile {
  std::string name;
  std::string format;
  TimeBase time_base = TimeBase::Relative;
  std::string host;
  std::string vendor;
  std::optional<int> rank;
  std::vector<TracedGpu> gpus;
  std::vector<std::string> notes;
};

inline constexpr Nanos kMostTracedTime = kSecond * 3600 * 48;  // of all a file's GPUs together

Result<TracedFile> measure(std::unique_ptr<Trace> trace);

}  // namespace gpuwhy::ingest::trace
