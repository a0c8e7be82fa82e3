#include "diagnose/window/process_kinds.h"

#include "base/text.h"
#include "diagnose/thresholds.h"
#include "diagnose/window/state.h"

namespace gpuwhy::diagnose {

bool is_model_server(const Tenant& tenant) {
  if (!tenant.process) return false;
  // The program only: a trainer's later options may well name one of these.
  const std::string command = lowercase(tenant.process->command);
  return contains_any(command.substr(0, command.find(" --")),
                      {"vllm", "sglang", "tritonserver", "ollama", "llama-server", "text-generation", "torchserve",
                       "tensorflow_model_server"});
}

bool runs_a_model_server(const GpuWindow& window) {
  return !window.tenants.empty() && is_model_server(window.tenants.front());
}

bool works_on_request(const Tenant& tenant) {
  return is_model_server(tenant) || (tenant.process && contains_any(tenant.process->command, {"ipykernel", "ipython"}));
}

bool is_surely_a_rank(const GpuWindow& window) {
  return !window.job().empty() && ((!window.tenants.empty() && window.tenants.front().process->rank) ||
                                   at_least(nvlink_rate(window), threshold::kSpinNvlinkRate));
}

}  // namespace gpuwhy::diagnose
