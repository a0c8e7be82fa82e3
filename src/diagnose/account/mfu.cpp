#include "diagnose/account/mfu.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/text.h"
#include "base/units.h"
#include "model/stats.h"

namespace gpuwhy::diagnose {
namespace {

struct PrecisionInfo {
  std::string_view name;
  double bytes;
  std::optional<double> GpuModel::* peak;
};

constexpr auto kPrecisions = std::to_array<PrecisionInfo>({
    {"bf16", 2, &GpuModel::fp16_tflops},
    {"fp32", 4, &GpuModel::fp32_tflops},
    {"tf32", 4, &GpuModel::tf32_tflops},
    {"fp8", 1, &GpuModel::fp8_tflops},
    {"fp4", 0.5, &GpuModel::fp4_tflops},
});

const PrecisionInfo& precision_of(const Workload& workload) {
  return kPrecisions[static_cast<size_t>(workload.precision)];
}

// PaLM's convention: a forward pass is 2N + 4 L d T, with no discount for the causal mask.
double forward_flops_per_token(const Workload& workload, ModelEfficiency& result) {
  const LanguageModel& model = workload.model;
  if (model.layers && model.attention_width && workload.sequence) {
    return 2 * *model.parameters + 4 * *model.layers * *model.attention_width * *workload.sequence;
  }
  const char* missing = model.layers && model.attention_width ? "--seq" : "--layers, --hidden and --seq";
  result.notes.push_back(sprint("Without {}, {} left out, so the figures are too low for long sequences.", missing,
                                workload.decode ? "attention and its KV cache are" : "attention is"));
  return 2 * *model.parameters;
}

// The backward pass is twice the forward: a matrix product has a gradient for each of its two inputs. Frozen weights
// need none, which saves 2N. Attention multiplies activations by activations, so it saves nothing.
double training_flops_per_token(const Workload& workload, double forward) {
  return 3 * forward - (workload.lora ? 2 * *workload.model.parameters : 0);
}

// Each step reads the weights once, whatever the batch, and each request's cache.
double bytes_per_decode_step(const Workload& workload, double batch) {
  constexpr double kBytesPerCachedElement = 2;
  const LanguageModel& model = workload.model;
  double weights = *model.parameters;
  if (model.all_parameters && model.expert_share) {
    // More requests wake more experts. This takes their choices as independent.
    weights += (*model.all_parameters - weights) * (1 - std::pow(1 - *model.expert_share, std::max(batch, 1.0) - 1));
  }
  const double per_layer = model.cached_per_layer.value_or(2 * model.attention_width.value_or(0));
  const double cache =
      batch * workload.sequence.value_or(0) * model.layers.value_or(0) * per_layer * kBytesPerCachedElement;
  return weights * workload.bytes_per_weight.value_or(precision_of(workload).bytes) + cache;
}

void add_bandwidth_use(const Workload& workload, ModelEfficiency& result) {
  if (!result.peak_gb_per_second) return;
  const double tokens = *workload.tokens_per_second;
  const double batch = workload.batch.value_or(ratio(tokens, workload.steps_per_second).value_or(1));
  if (!workload.batch && !workload.steps_per_second)
    result.notes.emplace_back("MBU assumes one request at a time; pass --batch if there were more.");
  result.mbu = bytes_per_decode_step(workload, batch) * tokens / batch /
               (workload.gpus.value_or(1) * *result.peak_gb_per_second * 1e9);
}

using GpuModels = std::vector<const GpuModel*>;

std::optional<double> shared_figure(const GpuModels& models, std::optional<double> GpuModel::* figure) {
  const auto differs = [&](const GpuModel* model) { return model->*figure != models.front()->*figure; };
  return models.empty() || std::ranges::any_of(models, differs) ? std::nullopt : models.front()->*figure;
}

std::string quoted_names(const GpuModels& models) {
  std::vector<std::string> names;
  names.reserve(models.size());
  for (const GpuModel* model : models) names.push_back(sprint("'{}'", model->name));
  return listed(names);
}

// Part of a name will do if all the products that it fits have the same peaks, as far as those are needed.
Result<> look_up_peaks(const Workload& workload, ModelEfficiency& result) {
  const GpuModel* exact = find_gpu_model(workload.gpu_name);
  const bool is_given = workload.peak_tflops || (workload.decode && workload.peak_gb_per_second);
  const GpuModels models = exact != nullptr ? GpuModels{exact}
                           : is_given       ? GpuModels{}
                                            : gpu_models_like(workload.gpu_name);
  const auto peak = precision_of(workload).peak;
  if (!result.peak_tflops) result.peak_tflops = shared_figure(models, peak);
  if (!result.peak_gb_per_second) result.peak_gb_per_second = shared_figure(models, &GpuModel::memory_gb_per_second);
  const bool is_enough = workload.decode ? result.peak_gb_per_second || is_given : result.peak_tflops.has_value();
  const auto has_a_peak = [&](const GpuModel* model) { return workload.decode || model->*peak; };
  if (!is_enough && models.size() > 1 && std::ranges::any_of(models, has_a_peak)) {
    return fail_usage("'{}' fits several GPUs with different peaks: {}. Pass one of these to --gpu-name",
                      workload.gpu_name, quoted_names(models));
  }
  if (!result.peak_tflops && !is_enough) {
    return fail_usage("the peak {} rate of {} is unknown; pass --peak-tflops", name_of(workload.precision),
                      workload.gpu_name.empty() ? "the GPU" : "'" + workload.gpu_name + "'");
  }
  if (exact == nullptr && !models.empty())
    result.notes.push_back(sprint("The peak for '{}' is that of {}.", workload.gpu_name, quoted_names(models)));
  return {};
}

}  // namespace

std::string_view name_of(Precision precision) { return kPrecisions[static_cast<size_t>(precision)].name; }

Result<ModelEfficiency> model_efficiency(const Workload& workload) {
  if (!workload.model.parameters) return fail_usage("the model's size is unknown; pass --model or --params");
  if (!workload.tokens_per_second) return fail_usage("the throughput is unknown; pass --tokens-per-second");
  ModelEfficiency result{.peak_tflops = workload.peak_tflops, .peak_gb_per_second = workload.peak_gb_per_second};
  if (auto found = look_up_peaks(workload, result); !found) return fail(found.error());

  const double forward = forward_flops_per_token(workload, result);
  result.flops_per_token = workload.decode ? forward : training_flops_per_token(workload, forward);
  result.tflops_per_gpu = result.flops_per_token * *workload.tokens_per_second / workload.gpus.value_or(1) / 1e12;
  result.mfu = ratio(result.tflops_per_gpu, result.peak_tflops);
  if (workload.decode) {
    add_bandwidth_use(workload, result);
  } else {
    result.hfu =
        *result.mfu * (1 + (workload.recompute ? forward / result.flops_per_token : 0));  // a second forward pass
  }
  if (larger(larger(result.mfu, result.hfu), result.mbu) > 1.0) {
    result.notes.emplace_back(
        "Over 100% is not possible: check the throughput, --gpus, --precision and the model's size.");
  }
  return result;
}

}  // namespace gpuwhy::diagnose
