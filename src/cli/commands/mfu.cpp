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
      {{"gpuwhy mfu --params 7B --layers 32 --hidden 4096 --seq 2048 --tokens-per-second 85000 --gpus 8 --peak-tflops "
        "989.4",
        ""},
       {"gpuwhy mfu --model-config config.json --decode --seq 2000 --tokens-per-second 140 --gpu-name 'NVIDIA H200'",
        ""}});
  line.flag("--json", options.json, "Print JSON");
  add_assumption_options(line, options.assumptions, {.price = false});
}

}  // namespace

Result<int> mfu_command(CommandLine& line) {
  Options options;
  declare(line, options);
  if (auto ended = line.parse()) return *ended;
  diagnose::Workload& workload = options.assumptions.workload;
  diagnose::use_configured_peak(workload, options.assumptions.peak_tflops);
  const auto efficiency = diagnose::model_efficiency(workload);
  if (!efficiency) return fail(efficiency.error());
  return done_unless_failed(os::print(options.json
                                          ? view::mfu_json(*efficiency, workload)
                                          : view::mfu_text(*efficiency, workload, os::display_of(os::Stream::Out))));
}

}  // namespace gpuwhy::cli
