#include "diagnose/window/process_kinds.h"

#include "base/text.h"
#include "diagnose/thresholds.h"
#include "diagnose/window/state.h"

namespace gpuwhy::diagnose {

bool is_model_server(const GpuProcess& gpu_process) {
  if (!gpu_process.process) return false;
  // The program only: a trainer's later options may well name one of these.
  const std::string command = lowercase(gpu_process.process->command);
  return contains_any(command.substr(0, command.find(" --")),
                      {"vllm", "sglang", "tritonserver", "ollama", "llama-server", "text-generation", "torchserve",
                       "tensorflow_model_server"});
}

bool runs_a_model_server(const GpuWindow& window) {
  return !window.processes.empty() && is_model_server(window.processes.front());
}

bool works_on_request(const GpuProcess& gpu_process) {
  return is_model_server(gpu_process) ||
         (gpu_process.process && contains_any(gpu_process.process->command, {"ipykernel", "ipython"}));
}

bool is_surely_a_rank(const GpuWindow& window) {
  return !window.job().empty() && ((!window.processes.empty() && window.processes.front().process->rank) ||
                                   at_least(nvlink_rate(window), threshold::kSpinNvlinkRate));
}

}  // namespace gpuwhy::diagnose
