#include "view/wording/vendor_advice.h"

#include "base/shell_word.h"
#include "base/sprint.h"
#include "model/gpu_models.h"

namespace gpuwhy::view {
namespace {

bool is_amd(const Entity& gpu) { return gpu.vendor == "amd"; }

std::string device_folder(const Entity& gpu) {
  return "/sys/bus/pci/devices/" + word_to_paste(gpu.pci_address, "ADDRESS");
}

}  // namespace

std::string command_to_list_kernels(const Entity& gpu) {
  if (is_nvidia(gpu)) return "gpuwhy run --trace -- COMMAND for PyTorch, or else nsys profile --stats=true COMMAND";
  return is_amd(gpu) ? "rocprofv3 --kernel-trace --stats -- COMMAND" : "unitrace --device-timing COMMAND";
}

std::string command_to_find_memory_bound_kernels(const Entity& gpu) {
  return is_nvidia(gpu) ? "ncu --set roofline COMMAND" : command_to_list_kernels(gpu);
}

std::string command_to_set_power_limit(const Entity& gpu, double watts) {
  if (is_nvidia(gpu))
    return sprint("nvidia-smi -i {} -pl {:.0f}",
                  gpu.index ? std::to_string(*gpu.index) : word_to_paste(gpu.id, "INDEX"), watts);
  if (is_amd(gpu)) return sprint("echo {:.0f} | sudo tee {}/hwmon/hwmon*/power1_cap", watts * 1e6, device_folder(gpu));
  return sprint("write {:.0f} to the power limit (power*_max) in {}/hwmon/hwmon*", watts * 1e6, device_folder(gpu));
}

std::string command_to_see_power_limits(const Entity& gpu) {
  if (is_nvidia(gpu)) return "nvidia-smi --query-gpu=power.limit,power.default_limit --format=csv";
  return sprint("grep . {}/hwmon/hwmon*/power[0-9]_*", device_folder(gpu));
}

std::string command_to_reset_clocks(const Entity& gpu) {
  if (is_nvidia(gpu)) return "nvidia-smi --reset-gpu-clocks, and nvidia-smi --reset-applications-clocks";
  if (is_amd(gpu)) return sprint("echo auto | sudo tee {}/power_dpm_force_performance_level", device_folder(gpu));
  if (gpu.detail("kernel_driver") == "xe")
    return sprint("copy rp0_freq to max_freq in {}/tile0/gt0/freq0", device_folder(gpu));
  return sprint("copy gt_RP0_freq_mhz to gt_max_freq_mhz in {}/drm/card*", device_folder(gpu));
}

const char* graph_of_kernels(const Entity& gpu) {
  return is_nvidia(gpu) ? "a CUDA graph" : is_amd(gpu) ? "a HIP graph" : "a SYCL graph";
}

}  // namespace gpuwhy::view
