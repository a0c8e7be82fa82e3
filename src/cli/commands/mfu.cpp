#include "app/local_gpu.h"
#include "cli/commands.h"
#include "cli/shared_options.h"
#include "os/console.h"
#include "view/json/json.h"
#include "view/text/efficiency_text.h"

namespace gpuwhy::cli {
namespace {

struct Options {
  diagnose::Assumptions assumptions;
  bool json = false;
};

void declare(CommandLine& line, Options& options) {
  line.examples(
      {{"gpuwhy mfu ./llama-3-8b --seq 8k --tokens-per-second 60k --gpus 8", "training, on this machine's GPUs"},
       {"gpuwhy mfu --params 7B --lora --tokens-per-second 12k --peak-tflops 989.4", "LoRA fine-tuning, on any GPU"},
       {"gpuwhy mfu ./llama-3-8b --decode --seq 2k --tokens-per-second 140 --gpu-name 'NVIDIA H200'",
        "generating tokens"}},
      "MFU (model FLOPs utilization) is the share of the GPUs' peak FLOPS that the model's own math uses. HFU "
      "(hardware "
      "FLOPs utilization) also counts recomputation. MBU (model bandwidth utilization) is the share of the peak memory "
      "bandwidth that generating tokens uses.");
  line.common({"MODEL", "--params", "--seq", "--tokens-per-second", "--gpus", "--gpu-name", "--lora", "--decode"});
  line.flag("--json", options.json, "Print JSON");
  add_assumption_options(line, options.assumptions, {.price = false, .model_is_an_operand = true});
}

// What is missing from the command line is reported first, without waiting for a driver.
bool lacks_only_the_gpu(const diagnose::Workload& workload) {
  return workload.model.parameters && workload.tokens_per_second && workload.gpu_name.empty() &&
         !workload.peak_tflops && !(workload.decode && workload.peak_gb_per_second);
}

// Returns the note that says which was taken.
Result<std::string> take_local_gpu(diagnose::Workload& workload) {
  const auto local = app::find_local_gpu();
  if (!local) {
    return fail_usage(
        "name the GPU with --gpu-name, or give its --peak-tflops.\nThis machine has no GPU to use by default: {}",
        as_sentence(local.error().message));
  }
  workload.gpu_name = local->name;
  std::string note = sprint("No GPU was named, so this machine's was used: {}.", local->name);
  if (!workload.gpus && local->count > 1)
    note += sprint(" The result is for one GPU. If all {0} gave that throughput, add --gpus {0}.", local->count);
  return note;
}

}  // namespace

Result<int> mfu_command(CommandLine& line) {
  Options options;
  declare(line, options);
  if (auto ended = line.parse()) return *ended;
  diagnose::Workload& workload = options.assumptions.workload;
  const Result<std::string> gpu_note = lacks_only_the_gpu(workload) ? take_local_gpu(workload) : std::string();
  if (!gpu_note) return fail(gpu_note.error());
  diagnose::use_configured_peak(workload, options.assumptions.peak_tflops);
  auto efficiency = diagnose::model_efficiency(workload);
  if (!efficiency) return fail(efficiency.error());
  if (!gpu_note->empty()) efficiency->notes.insert(efficiency->notes.begin(), *gpu_note);
  return done_unless_failed(os::print(options.json
                                          ? view::mfu_json(*efficiency, workload)
                                          : view::mfu_text(*efficiency, workload, os::display_of(os::Stream::Out))));
}

}  // namespace gpuwhy::cli
