#include "base/text.h"
#include "diagnose/detect/detectors.h"
#include "diagnose/phrases.h"
#include "diagnose/thresholds.h"
#include "model/gpu_models.h"

namespace gpuwhy::diagnose {
namespace {

using namespace threshold;

// Simulation and rendering are right to use the FP32 pipe, so it matters what the process is.
std::optional<Confidence> sign_of_machine_learning(const GpuWindow& window) {
  if (window.tenants.empty() || !window.tenants.front().process) return std::nullopt;
  const std::string command = lowercase(window.tenants.front().process->command);
  if (at_least(window.host.mean(HostSignal::NamedWorkers), 0.5) ||
      contains_any(command, {"train", "torch", "finetun", "deepspeed", "tensorflow"}))
    return Confidence::High;
  return contains(command, "python") ? std::optional(Confidence::Medium) : std::nullopt;
}

}  // namespace

void report_no_tensor_cores(const Run& run, Findings& findings) {
  for (const GpuRun& gpu : run.gpus) {
    const GpuWindow& active = gpu.active;
    const auto while_busy = [&](Metric metric) { return ratio(active.mean(metric), active.mean(Metric::Utilization)); };
    const bool heavy_fp32 =
        at_least(while_busy(Metric::SmActive), kManySms) && at_least(while_busy(Metric::Fp32Active), kHeavyFp32);
    if (!gpu.work || gpu.work->seconds < kShortestRun || gpu.work->utilization < kLaunchBoundUtilization || !heavy_fp32)
      continue;
    if (!below(while_busy(Metric::TensorActive), kIdleTensor) || at_least(while_busy(Metric::Fp64Active), kFp64InUse))
      continue;
    if (!active.tenants.empty() && active.tenants.front().client->graphics_only) continue;
    const auto learning = sign_of_machine_learning(active);
    if (!learning && !active.tenants.empty() && !active.job().empty()) continue;

    Finding finding = finding_about(active, FindingId::NoTensorCores, learning ? Severity::Warning : Severity::Info,
                                    learning.value_or(Confidence::Low));
    finding.summary = "The tensor cores are idle: the arithmetic runs in plain FP32.";
    finding.evidence = {sprint("Activity: {}.", activity_phrase(active))};
    const GpuModel* model = find_gpu_model(gpu.gpu().name);
    if (const auto gain = model != nullptr ? ratio(model->fp16_tflops, model->fp32_tflops) : std::nullopt; gain > 1.0) {
      finding.evidence.push_back(
          sprint("This GPU's tensor cores are rated at {} times its FP32 rate.", human_number(*gain)));
      if (learning) finding.seconds_lost = active.metrics.sum(Metric::Fp32Active).value_or(0) * (1 - 1 / *gain);
    }
    if (learning != Confidence::High)
      finding.evidence.emplace_back("If this is a simulation and not a neural network, that is as it should be.");
    finding.advice = {"Use torch.autocast with bfloat16, or allow TF32: torch.set_float32_matmul_precision('high')",
                      "To see which kernels: torch.profiler.profile(activities=[ProfilerActivity.CUDA]), then "
                      "key_averages().table()"};
    findings.push_back(std::move(finding));
  }
}

}  // namespace gpuwhy::diagnose
