#include "diagnose/window/process_kinds.h"

#include "base/text.h"
#include "diagnose/thresholds.h"
#include "diagnose/window/state.h"

namespace gpuwhy::diagnose {

namespace {

// "vllm" of "/opt/envs/x/bin/vllm". The folders say nothing: an environment is often named after a package.
std::string_view file_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

// A file's or a module's name, or the title that a server gives its processes, as in "VLLM::EngineCore".
bool names_a_server(std::string_view name) {
  const std::string_view first = name.substr(0, name.find_first_of(".:"));
  return is_one_of(first,
                   {"vllm", "sglang", "tritonserver", "triton_python_backend_stub", "ollama", "ollama_llama_server",
                    "llama-server", "torchserve", "tensorflow_model_server", "text-generation-server",
                    "text-generation-launcher", "text-generation-router", "text_generation_server"}) ||
         // A script such as vllm_server.py or serve_sglang.py, but not train_with_vllm.py.
         (contains_any(name, {"vllm", "sglang"}) && contains(name, "serve"));
}

// What a Python interpreter runs: the module after -m, or else the script.
bool runs_a_server(std::span<const std::string_view> arguments) {
  for (size_t i = 0; i < arguments.size(); ++i) {
    const std::string_view word = arguments[i];
    if (word == "-c") return false;
    if (word == "-x" || word == "-w") {
      ++i;  // -X and -W take a value
    } else if (word.starts_with("-m") && word.size() > 2) {
      return names_a_server(word.substr(2));
    } else if (!word.starts_with('-')) {
      return names_a_server(file_name(word)) || word.ends_with("entrypoints/openai/api_server.py") ||
             word.ends_with("sglang/launch_server.py") || file_name(word) == "model_service_worker.py";
    }
  }
  return false;
}

}  // namespace

bool is_model_server(const GpuProcess& gpu_process) {
  if (!gpu_process.process) return false;
  const std::string command = lowercase(gpu_process.process->command);
  const auto words = split_words(command);
  if (words.empty()) return false;
  const std::string_view program = file_name(words.front());
  return program.starts_with("python") ? runs_a_server(std::span(words).subspan(1)) : names_a_server(program);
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
