#include "base/text.h"
#include "diagnose/detect/traced/traced_rules.h"
#include "diagnose/thresholds.h"
#include "model/gpu_models.h"

namespace gpuwhy::diagnose {
namespace {

constexpr double kFewSms = 0.25;
constexpr double kMostlyComputing = 0.40;  // of the time; with less, the gaps matter more than the grids
constexpr double kMuchPlainMath = 0.20;    // of the time
constexpr double kUsualTensorGain = 4;     // what such kernels gain in practice; the ratings promise 8 and more
constexpr int kFirstWithTensorCores = 70;

void report_small_grids(const GpuRun& gpu, Findings& findings) {
  const KernelTotals& trace = trace_of(gpu);
  const double computing = trace.time.compute / trace.time.seconds();
  const auto coverage = sm_coverage_of(trace);
  if (!coverage || *coverage >= kFewSms || computing < kMostlyComputing) return;
  const auto short_kernels = std::ranges::find_if(findings, [&](const Finding& other) {
    return other.id == FindingId::LaunchBound && is_from_a_trace(other) && concerns(other, gpu.gpu().id);
  });
  if (short_kernels != findings.end()) return short_kernels->facts.set(Fact::SmCoverage, coverage);
  Finding& finding =
      findings.emplace_back(traced_finding(gpu, FindingId::LaunchBound, Cause::None, computing * (1 - *coverage)));
  finding.speedup.reset();  // the work may not divide any further
  const std::vector<KernelTime> kernels = kernels_by_name({&gpu, 1});
  const auto longest = std::ranges::find_if(kernels, has_a_small_grid);
  finding.facts.set({{Fact::Pattern, "small-grids"},
                     {Fact::Utilization, 1 - trace.time.idle / trace.time.seconds()},
                     {Fact::SmCoverage, coverage},
                     {Fact::SmCount, trace.sms.count},
                     {Fact::Kernel, longest != kernels.end() ? longest->kernel->name : ""}});
}

void report_copies(const GpuRun& gpu, Findings& findings) {
  const KernelTotals& trace = trace_of(gpu);
  const CopyTotals& copies = trace.copies;
  const double share = (trace.time.host_copies + idle_seconds_in(trace, {IdleCause::Copy})) / trace.time.seconds();
  if (share < threshold::kLossWorthTelling) return;
  Finding& finding = findings.emplace_back(traced_finding(gpu, FindingId::TransferBound, Cause::PcieTraffic, share));
  finding.facts.set({{Fact::Traffic, ratio(copies.bytes_to_gpu + copies.bytes_from_gpu, copies.seconds)},
                     {Fact::Direction, copies.bytes_to_gpu >= copies.bytes_from_gpu ? "to" : "from"},
                     {Fact::PageableShare, ratio(copies.pageable_seconds, copies.seconds)}});
}

// Where the trace does not describe the GPU, the names of cuBLAS's kernels begin with its generation.
bool may_have_tensor_cores(const GpuRun& gpu, const Kernel& plain) {
  const int capability = trace_of(gpu).sms.capability;
  if (contains_any(gpu.gpu().name, {"GTX", "T400", "T500", "T600", "T1000", "T1200", "T2000", "MX"})) return false;
  return capability != 0 ? capability >= kFirstWithTensorCores
                         : !contains_any(plain.name, {"maxwell", "pascal", "kepler"});
}

void report_plain_math(const GpuRun& gpu, Findings& findings) {
  const KernelTotals& trace = trace_of(gpu);
  const std::vector<KernelTime> kernels = kernels_by_name({&gpu, 1});
  double all = 0;
  double plain = 0;
  double on_tensor_cores = 0;
  const Kernel* longest = nullptr;
  for (const KernelTime& time : kernels) {
    all += time.seconds;
    if (time.kernel->arithmetic == Arithmetic::TensorCores) on_tensor_cores += time.seconds;
    if (time.kernel->arithmetic != Arithmetic::Plain) continue;
    plain += time.seconds;
    if (longest == nullptr) longest = time.kernel.get();
  }
  // A summary has no idle time, so its shares are of the kernels' time.
  const bool has_a_timeline = trace.time.seconds() > 0;
  const double share = std::min(1.0, ratio(plain, has_a_timeline ? trace.time.seconds() : all).value_or(0));
  if (longest == nullptr || share < kMuchPlainMath || !may_have_tensor_cores(gpu, *longest)) return;
  Finding& finding = findings.emplace_back(
      traced_finding(gpu, FindingId::NoTensorCores, Cause::None, share * (1 - 1 / kUsualTensorGain)));
  finding.severity = Severity::Warning;
  if (!has_a_timeline) finding.confidence = Confidence::Medium;
  const GpuModel* model = find_gpu_model(gpu.gpu().name);
  finding.facts.set(
      {{Fact::TimeShare, share},
       {Fact::TensorShare, on_tensor_cores / (on_tensor_cores + plain)},
       {Fact::Kernel, longest->name},
       {Fact::TensorGain, model != nullptr ? ratio(model->fp16_tflops, model->fp32_tflops) : std::nullopt}});
  if (trace.sms.capability != 0) finding.facts.set(Fact::Capability, trace.sms.capability / 10.0);
}

}  // namespace

void report_traced_work(const Run& run, Findings& findings) {
  for (const GpuRun& gpu : run.gpus) {
    if (gpu.whole.kernels.empty()) continue;
    const bool is_enough = is_enough_to_judge(trace_of(gpu));
    if (is_enough || trace_of(gpu).time.seconds() == 0) report_plain_math(gpu, findings);
    if (!is_enough) continue;
    report_small_grids(gpu, findings);
    report_copies(gpu, findings);
  }
}

}  // namespace gpuwhy::diagnose
