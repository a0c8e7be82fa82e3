#include "view/wording/gpu_state.h"

#include "base/text.h"
#include "base/units.h"
#include "diagnose/kernels/traced.h"
#include "diagnose/real_work.h"
#include "diagnose/verdict.h"
#include "diagnose/window/state.h"
#include "model/gpu_models.h"
#include "model/hardware/instance.h"
#include "view/wording/phrases.h"
#include "view/wording/traced.h"

namespace gpuwhy::view {
namespace {

using diagnose::GpuRun;

constexpr double kWorthTelling = 0.10;  // of a video or copy engine

const char* whose_power(const GpuRun& gpu) {
  const std::string_view rail = gpu.gpu().detail("power_rail");  // where a log names it
  return is_integrated(gpu.gpu()) && (rail.empty() || rail.find("CPU") != std::string_view::npos) ? " (with the CPU)"
                                                                                                  : "";
}

// "busy 99% of the time at 620 of 700 W; SMs (compute units) 92%, ..."
std::string how_hard(const GpuRun& gpu) {
  const GpuWindow& active = gpu.at_work();
  const double utilization = gpu.work ? gpu.work->utilization : active.mean(Metric::Utilization).value_or(0);
  std::string text =
      gpu.is_snapshot() ? percent(utilization) + " busy" : sprint("busy {} of the time", percent(utilization));
  // The figures under the verdict cover the whole source, and would seem to contradict it.
  if (gpu.work && gpu.work->left_out_before + gpu.work->left_out_after > gpu.work->seconds)
    text += sprint(" in its {} of work", human_duration(gpu.work->seconds));
  if (active.metrics.has(Metric::Power)) text += " at " + power_phrase(active) + whose_power(gpu);
  if (diagnose::has_activity_counters(active)) {
    text += sprint("; {}", activity_phrase(active));
  } else if (active.metrics.has(Metric::MemoryBusy) && gpu.gpu().vendor == "amd") {
    text += sprint(", with its memory controller at {}", percent(active.mean(Metric::MemoryBusy).value_or(0)));
  } else if (const auto memory_busy = active.mean(Metric::MemoryBusy)) {
    text += sprint(", with its memory controller {} busy", percent(*memory_busy));
  }
  for (const auto& [metric, name] : {std::pair{Metric::VideoEngine, "video"}, {Metric::CopyEngine, "copy"}}) {
    if (const auto load = active.mean(metric); at_least(load, kWorthTelling))
      text += sprint(", and its {} engine at {}", name, percent(load.value_or(0)));
  }
  return text;
}

std::string describe_unknown(const GpuRun& gpu) {
  if (gpu.whole.health != Health::Ok) return sprint("No readings: the GPU is {}.", name_of(gpu.whole.health));
  if (is_split(gpu.gpu())) {
    const std::string power = power_phrase(gpu.whole);
    return sprint("The GPU is split by MIG (Multi-Instance GPU), so only its instances show any load.{}",
                  power.empty() ? "" : sprint(" It draws {}.", power));
  }
  if (const auto awake = gpu.whole.mean(Metric::Awake)) {
    return sprint(
        "No verdict: its utilization cannot be read. It is awake {} of the time, so it is busy for at most that long.",
        percent(*awake));
  }
  if (diagnose::has_activity_counters(gpu.whole))
    return sprint("No verdict: there is no utilization reading. Activity: {}.", activity_phrase(gpu.whole));
  const Stat* power = gpu.whole.metrics.find(Metric::Power);
  if (power == nullptr) return "No verdict: there is no utilization reading.";
  const std::string range =
      power->max - power->min >= 1 ? sprint(" on average, from {:.0f} to {:.0f} W", power->min, power->max) : "";
  return sprint("No verdict: there is no utilization reading. The GPU draws {}{}.", power_phrase(gpu.whole), range);
}

// What it holds at the end, or else the peak. A mean of changing amounts is one that was never held.
std::string memory_held(const GpuRun& gpu) {
  if (gpu.latest.state() == State::Held) return human_bytes(diagnose::memory_in_use(gpu.latest).value_or(0));
  const double mean = diagnose::memory_in_use(gpu.active).value_or(0);
  const std::string peak = human_bytes(gpu.active.metrics.max(Metric::MemoryUsed).value_or(mean));
  return peak == human_bytes(mean) ? peak : "up to " + peak;
}

std::string describe_work(const GpuRun& gpu) {
  const GpuWindow& active = gpu.active;
  const bool counters = diagnose::has_activity_counters(active);
  const auto codec = [&](Metric metric) { return percent(active.mean(metric).value_or(0)); };
  const bool encoding = active.mean(Metric::Encoder) >= active.mean(Metric::Decoder);
  const bool is_in_doubt = gpu.suspect_spell && !counters;
  const bool has_a_name = active.state() == State::ComputeBound || active.state() == State::MemoryBound;
  switch (has_a_name && is_in_doubt ? State::Busy : active.state()) {
    case State::Idle:
    case State::Held:
      if (gpu.work) return sprint("Mostly idle: {}.", how_hard(gpu));
      if (active.state() == State::Idle) return "Idle: the GPU does no work.";
      return sprint("No work, with {} of memory held.", memory_held(gpu));
    case State::Waiting:
      return sprint("Partly used: {}.", how_hard(gpu));
    case State::Spinning:
      return sprint("The GPU looks busy but does almost no work: {}.", how_hard(gpu));
    case State::LaunchBound:
      return sprint("Lightly loaded: {}.", how_hard(gpu));
    case State::TransferBound:
      return sprint("Moving data at {}: {}.",
                    human_rate(larger(diagnose::pcie_rate(active), diagnose::nvlink_rate(active)).value_or(0)),
                    how_hard(gpu));
    case State::MemoryBound:
      return sprint("{} by memory bandwidth: {}.", counters ? "Limited" : "Probably limited", how_hard(gpu));
    case State::ComputeBound:
      return sprint("{}, which is the goal: {}.", counters ? "Compute-bound" : "Probably compute-bound", how_hard(gpu));
    case State::CodecBound:
      if (active.mean(Metric::VideoEngine) > larger(active.mean(Metric::Encoder), active.mean(Metric::Decoder)))
        return sprint("Limited by the video engine, which is {} busy.", codec(Metric::VideoEngine));
      return sprint("Limited by the video {}, which is {} busy.", encoding ? "encoder" : "decoder",
                    codec(encoding ? Metric::Encoder : Metric::Decoder));
    case State::Busy:
      if (is_in_doubt || (gpu.work && diagnose::doubt_of_real_work(gpu) != diagnose::Doubt::None))
        return sprint("The GPU reports that it is {}.", how_hard(gpu));
      return sprint("Working: {}.", how_hard(gpu));
    default:
      return describe_unknown(gpu);
  }
}

}  // namespace

std::string describe_state(const GpuRun& gpu) {
  if (diagnose::is_only_traced(gpu)) return describe_traced_state(gpu);
  if (!has_stopped_and_stayed(gpu)) return describe_work(gpu);
  return sprint("{} That lasted {}. In the {} since then, the job has kept its GPU memory and done no work.",
                describe_work(gpu), human_duration(gpu.work->seconds), human_duration(gpu.work->left_out_after));
}

std::string describe_hung_state(State state) {
  return state == State::Spinning ? "Spinning since its job stopped: the GPU looks busy, but does no work."
                                  : "Idle since its job stopped.";
}

}  // namespace gpuwhy::view
