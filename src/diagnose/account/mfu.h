#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "model/gpu_models.h"
#include "model/language_model.h"

namespace gpuwhy::diagnose {

enum class Precision : uint8_t { Bf16, Fp32, Tf32, Fp8, Fp4 };

// What the user says about a job and its hardware.
struct Workload {
  LanguageModel model;
  std::optional<double> sequence;  // tokens; in decoding, those cached for each request
  std::optional<double> tokens_per_second;
  std::optional<double> gpus;
  std::string gpu_name;
  std::optional<double> peak_tflops;  // of one GPU, as is the next
  std::optional<double> peak_gb_per_second;
  Precision precision = Precision::Bf16;
  bool recompute = false;  // full activation checkpointing
  bool lora = false;       // the weights are frozen

  bool decode = false;
  std::optional<double> batch;             // requests decoded together
  std::optional<double> steps_per_second;  // if measured
  std::optional<double> bytes_per_weight;
};

struct ModelEfficiency {
  double flops_per_token = 0;
  double tflops_per_gpu = 0;
  std::optional<double> peak_tflops;
  std::optional<double> mfu;
  std::optional<double> hfu;  // training only
  std::optional<double> peak_gb_per_second;
  std::optional<double> mbu;  // decoding only
  std::vector<std::string> notes;
};

// An error names the flag that is missing.
Result<ModelEfficiency> model_efficiency(const Workload& workload);

std::string_view name_of(Precision precision);

}  // namespace gpuwhy::diagnose
