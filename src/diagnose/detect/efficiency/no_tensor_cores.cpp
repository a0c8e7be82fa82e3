#include "base/text.h"
#include "diagnose/detect/common_facts.h"
#include "diagnose/detect/detector.h"
#include "diagnose/thresholds.h"
#include "model/gpu_models.h"

namespace gpuwhy::diagnose {
namespace {

constexpr double kLeastUtilization = 0.4;  // with less, the gaps matter more than the arithmetic
constexpr double kManySms = 0.50;          // these four are shares of the busy time
constexpr double kHeavyFp32 = 0.20;
constexpr double kIdleTensor = 0.02;
constexpr double kFp64InUse = 0.10;

// Simulation and rendering are right to use the FP32 pipe, so it matters what the process is.
std::optional<Confidence> sign_of_machine_learning(const GpuWindow& window) {
  if (window.processes.empty())
    return contains_any(lowercase(window.job().text()), {"train", "torch", "finetun"}) ? std::optional(Confidence::Low)
                                                                                       : std::nullopt;
  if (!window.processes.front().process) return std::nullopt;
  const std::string command = lowercase(window.processes.front().process->command);
  if (at_least(window.host.mean(HostSignal::NamedWorkers), 0.5) ||
      contains_any(command, {"train", "torch", "finetun", "deepspeed", "tensorflow"}))
    return Confidence::High;
  return contains(command, "python") ? std::optional(Confidence::Medium) : std::nullopt;
}

void report_no_tensor_cores(const Run& run, Findings& findings) {
  for (const GpuRun& gpu : run.gpus) {
    const GpuWindow& active = gpu.active;
    const auto while_busy = [&](Metric metric) { return ratio(active.mean(metric), active.mean(Metric::Utilization)); };
    const bool heavy_fp32 =
        at_least(while_busy(Metric::SmActive), kManySms) && at_least(while_busy(Metric::Fp32Active), kHeavyFp32);
    if (!gpu.work || gpu.work->seconds < threshold::kShortestRun || gpu.work->utilization < kLeastUtilization ||
        !heavy_fp32)
      continue;
    if (!below(while_busy(Metric::TensorActive), kIdleTensor) || at_least(while_busy(Metric::Fp64Active), kFp64InUse))
      continue;
    if (!active.processes.empty() && active.processes.front().client->graphics_only) continue;
    const auto learning = sign_of_machine_learning(active);
    if (!learning) continue;
    const bool is_seen = learning > Confidence::Low;

    Finding finding =
        finding_about(active, FindingId::NoTensorCores, is_seen ? Severity::Warning : Severity::Info, *learning);
    add_activity_facts(finding.facts, active);
    finding.facts.set(Fact::IsTraining, learning == Confidence::High);
    const GpuModel* model = find_gpu_model(gpu.gpu().name);
    if (const auto gain = model != nullptr ? ratio(model->fp16_tflops, model->fp32_tflops) : std::nullopt; gain > 1.0) {
      finding.facts.set(Fact::TensorGain, gain);
      if (is_seen) finding.seconds_lost = active.metrics.sum(Metric::Fp32Active).value_or(0) * (1 - 1 / *gain);
    }
    findings.push_back(std::move(finding));
  }
}

}  // namespace

template <>
Detectors detectors_of<FindingId::NoTensorCores>() {
  return {.of_the_run = {report_no_tensor_cores}};
}

}  // namespace gpuwhy::diagnose
