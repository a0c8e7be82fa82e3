#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/time.h"
#include "model/kernels/kernel.h"
#include "model/kernels/occupancy.h"
#include "model/profile/stack.h"

// What a profiler's trace shows of one GPU. All times are in seconds.
namespace gpuwhy::inline model {

// Each moment counts once, for the first of these that runs in it.
struct TimeSplit {
  double compute = 0;
  double communication = 0;
  double copies = 0;  // and memsets
  double idle = 0;

  double overlapped_communication = 0;  // part of `compute`
  double host_copies = 0;               // part of `copies`: to or from the host

  double seconds() const { return compute + communication + copies + idle; }
  void add(const TimeSplit& other);
};

// In the order of a recording.
inline constexpr std::array kSplitTimes{&TimeSplit::compute,
                                        &TimeSplit::communication,
                                        &TimeSplit::copies,
                                        &TimeSplit::idle,
                                        &TimeSplit::overlapped_communication,
                                        &TimeSplit::host_copies};

// A mean over the time for which it is known.
struct TimedMean {
  double weighted = 0;
  double seconds = 0;

  void add(std::optional<double> value, double for_seconds) {
    if (value) add({*value * for_seconds, for_seconds});
  }
  void add(const TimedMean& other) {
    weighted += other.weighted;
    seconds += other.seconds;
  }
  std::optional<double> value() const { return seconds > 0 ? std::optional(weighted / seconds) : std::nullopt; }
};

struct KernelTime {
  KernelPtr kernel;
  uint64_t calls = 0;
  double seconds = 0;
  TimedMean occupancy;
  TimedMean sm_coverage;

  void add(const KernelTime& other);
};

// What the CPU was doing while the GPU had nothing to run. Only the names are stored, so the numbers may change.
enum class IdleCause : uint8_t {
  InlineData,  // a DataLoader with no workers
  Data,        // any other loader
  Sync,        // launching, after a wait for the GPU had let its queue run empty
  Launch,
  Python,
  CpuOperator,
  Blocked,
  Allocator,
  Copy,  // staging pageable memory
  Compile,
  Gc,
  Logging,
  Checkpoint,
  Collective,      // on the CPU
  Driver,          // any other long call of the GPU's runtime
  BetweenKernels,  // the next was launched in time, and began a few microseconds later
  Queued,          // it was launched in time, and waited for longer
  Unknown,
  Count
};

std::string_view name_of(IdleCause cause);
IdleCause idle_cause_named(std::string_view name);

struct IdleTime {
  IdleCause cause = IdleCause::Unknown;
  std::string call;  // the operator, range or runtime function; may be empty
  FramePtr frame;    // the innermost in the user's own code; null in a trace with no stacks
  double seconds = 0;
};

// Between the host and the GPU.
struct CopyTotals {
  double bytes_to_gpu = 0;
  double bytes_from_gpu = 0;
  double seconds = 0;
  double pageable_seconds = 0;
};

inline constexpr std::array kCopyFigures{&CopyTotals::bytes_to_gpu, &CopyTotals::bytes_from_gpu, &CopyTotals::seconds,
                                         &CopyTotals::pageable_seconds};

// From the end of the GPU's work for the step before to the end of its work for this one.
struct TracedStep {
  std::string name;
  TimeSplit time;
};

// One run of a collective that every rank has to join before any can leave it.
struct CollectiveRun {
  Time end;
  double seconds = 0;
  uint64_t kind = 0;  // a hash of the kernel and its process group
};

struct KernelTotals {
  TimeSplit time;  // all 0 where a profiler gives only each kernel's total
  CopyTotals copies;
  double sync_seconds = 0;  // in which the CPU waited for the GPU
  std::vector<KernelTime> kernels;
  std::vector<IdleTime> idle;
  std::vector<TracedStep> steps;           // the first ones
  std::vector<CollectiveRun> collectives;  // likewise
  SmLayout sms;
  std::optional<int> rank;
  std::optional<int> world_size;
};

// It is bounded, and merges as windows do. Copies are cheap.
class KernelProfile {
 public:
  // Beyond the first two, the smallest lose their names. No time, class or cause is lost.
  static constexpr size_t kMostKernels = 512;
  static constexpr size_t kMostIdlePlaces = 256;
  static constexpr size_t kMostSteps = 1000;
  static constexpr size_t kMostCollectives = 4096;

  KernelProfile() = default;
  explicit KernelProfile(KernelTotals totals);

  bool empty() const { return totals_ == nullptr; }
  void merge(const KernelProfile& later);

  // Its kernels and idle times are sorted, the longest first.
  const KernelTotals& totals() const;

 private:
  std::shared_ptr<const KernelTotals> totals_;
};

}  // namespace gpuwhy::inline model
