#include "diagnose/real_work.h"

#include "diagnose/thresholds.h"
#include "diagnose/window/state.h"
#include "model/gpu_models.h"

namespace gpuwhy::diagnose {
namespace {

constexpr double kActivePipe = 0.05;
constexpr double kActiveDram = 0.10;
constexpr double kSomeMemory = 0.05;  // memory-busy
constexpr double kActiveMemory = 0.15;
constexpr double kHeavyMemory = 0.50;  // this much is work at any power

// Shares of full power. Spinning takes up to 0.2 on a large GPU, 0.4 on a desktop card and 0.5 on a 70 W one.
constexpr double kWorkingPower = 0.45;
constexpr double kWorkingPowerOfASmallBoard = 0.60;
constexpr double kWorkingPowerWhereKernelsEnd = 0.40;
constexpr double kWorkingPowerWithStillMemory = 0.70;
constexpr double kLightPower = 0.30;

// With no limit and no known product. Each is in watts, or times the least power seen.
constexpr double kMoreThanMostSpins = 160;  // with one of the next two
constexpr double kFarAboveIdle = 3;
constexpr double kFarAboveIdleWithQuietMemory = 6;

// Where kernels are seen to end, any one of these is enough.
constexpr double kAboveIdle = 1.8;
constexpr double kAboveAnyIdle = 130;
constexpr double kFullClock = 0.9;  // of what a well GPU holds

constexpr double kParkedMemoryClock = 200e6;  // a Radeon idles at 96 MHz, and works at 900 or more

bool is_still(const GpuWindow& working) {
  return at_least(working.mean(Metric::Utilization), threshold::kPinned) &&
         below(working.mean(Metric::MemoryBusy), threshold::kSpinMemoryBusy);
}

Doubt doubt_by_power(const GpuRun& gpu, const GpuWindow& working, double watts) {
  const bool kernels_end = below(working.mean(Metric::Utilization), threshold::kExactlyPinned) &&
                           below(gpu.work->utilization, 0.99) && !below(working.mean(Metric::MemoryBusy), kSomeMemory);
  if (const auto share = share_of_full_power(working)) {
    const bool is_small = board_size(working) == BoardSize::Small;
    double least = is_small ? kWorkingPowerOfASmallBoard : kernels_end ? kWorkingPowerWhereKernelsEnd : kWorkingPower;
    if (at_least(working.mean(Metric::Utilization), threshold::kExactlyPinned))
      least = highest_share_of_a_spin(working);
    if (is_still(working)) least = kWorkingPowerWithStillMemory;
    return *share >= least ? Doubt::None : Doubt::LightLoad;
  }
  const auto over_idle = ratio(watts, gpu.whole.metrics.min(Metric::Power));
  // Ranks that mostly wait for a slow link draw 270 W of an H100's 700, and hardly touch their memory.
  const bool is_plenty =
      working.metrics.has(Metric::MemoryBusy)
          ? watts >= kMoreThanMostSpins && at_least(over_idle, kFarAboveIdleWithQuietMemory)
          : watts >= threshold::kMoreThanAnySpin || (watts >= kMoreThanMostSpins && at_least(over_idle, kFarAboveIdle));
  const bool is_work = is_plenty || (kernels_end && (at_least(over_idle, kAboveIdle) || watts >= kAboveAnyIdle ||
                                                     at_least(share_of_full_clock(working), kFullClock)));
  return is_work ? Doubt::None : Doubt::UnknownPowerScale;
}

}  // namespace

Doubt doubt_of_real_work(const GpuRun& gpu) {
  const GpuWindow& working = gpu.fully_busy.empty() ? gpu.active : gpu.fully_busy;
  if (has_activity_counters(working)) {
    const bool is_active =
        at_least(busiest_pipe(working), kActivePipe) || at_least(working.mean(Metric::DramActive), kActiveDram);
    if (is_active) return Doubt::None;
  }
  if (below(working.metrics.max(Metric::MemoryClock), kParkedMemoryClock) && working.mean(Metric::MemoryClock) > 0.0)
    return Doubt::ParkedMemoryClock;
  const auto memory_busy = working.mean(Metric::MemoryBusy);
  if (at_least(memory_busy, below(share_of_full_power(working), kLightPower) ? kHeavyMemory : kActiveMemory))
    return Doubt::None;
  // An integrated GPU's power is mostly the CPU's.
  const auto watts = is_integrated(gpu.gpu()) ? std::nullopt : working.mean(Metric::Power);
  const Doubt by_power = watts > 0.0 ? doubt_by_power(gpu, working, watts.value_or(0)) : Doubt::OnlyUtilization;
  if (by_power == Doubt::None) return by_power;
  if (is_still(working) && watts) return Doubt::Spins;
  if (watts > 0.0) return by_power;
  return memory_busy || has_activity_counters(working) ? Doubt::LightLoad : Doubt::OnlyUtilization;
}

}  // namespace gpuwhy::diagnose
