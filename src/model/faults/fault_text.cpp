#include "model/faults/fault_text.h"

#include "base/shell_word.h"
#include "base/sprint.h"
#include "base/units.h"

namespace gpuwhy::inline model {
namespace {

std::string how_to_find_the_bug(std::string_view vendor) {
  if (vendor == "nvidia") return "Find the kernel: run it under compute-sanitizer, or with CUDA_LAUNCH_BLOCKING=1.";
  if (vendor == "amd")
    return "Find the call: with AMD_SERIALIZE_KERNEL=3 for HIP, or with the validation layers for Vulkan.";
  return "Find the call that does it, with the API's validation layers.";
}

std::vector<std::string> advice_on_iommu(const FaultCase& fault, const Entity* gpu) {
  std::vector<std::string> advice;
  if (fault.vendor.empty() && gpu == nullptr) {
    advice.push_back(sprint("The log does not show whether this device is a GPU. Check with: lspci -s {}",
                            word_to_paste(fault.address, "ADDRESS")));
  }
  advice.emplace_back(
      "This can make a job on several GPUs hang at its first transfer between them. To confirm, run it with "
      "NCCL_P2P_DISABLE=1.");
  advice.emplace_back(
      "On bare metal, boot with iommu=pt or turn the IOMMU (AMD-Vi, VT-d) off, and turn ACS off in the BIOS. A host "
      "that runs virtual machines needs both on.");
  return advice;
}

// For the causes that a setting or a service cures. Empty for the others.
std::vector<std::string> advice_on_setup(const FaultCase& fault, const Entity* gpu) {
  if (fault.cause == Cause::Iommu) return advice_on_iommu(fault, gpu);
  if (fault.cause == Cause::Fabric) {
    return {
        "If the machine has just started, wait a few minutes. Otherwise check that Fabric Manager runs, and has the "
        "driver's version: systemctl status nvidia-fabricmanager",
        "If Fabric Manager is running, stop it, reset all the GPUs (sudo gpuwhy release -- nvidia-smi --gpu-reset) and "
        "start it again. In a rack of several machines, check nvidia-imex and the switch trays too. On a rented "
        "machine, ask for another."};
  }
  if (fault.cause != Cause::Licence) return {};
  return {"See why the vGPU gets no licence: journalctl -u nvidia-gridd",
          "Check the token in /etc/nvidia/ClientConfigToken, FeatureType in /etc/nvidia/gridd.conf, the clock, and the "
          "route to the licence server. Then restart nvidia-gridd."};
}

}  // namespace

std::string command_to_reset(const Entity& gpu) {
  const std::string index = gpu.index ? std::to_string(*gpu.index) : "";
  if (gpu.vendor == "amd") return "sudo gpuwhy release -- rocm-smi --gpureset -d " + (gpu.index ? index : "INDEX");
  const std::string which = gpu.pci_address.empty() ? index : word_to_paste(gpu.pci_address, "");
  return sprint("sudo gpuwhy release -- nvidia-smi --gpu-reset{}{}", which.empty() ? "" : " -i ", which);
}

std::string advice_for(Remedy remedy, const Entity& gpu) {
  const std::string& vendor = gpu.vendor;
  switch (remedy) {
    case Remedy::None:
      return "No action is needed now.";
    case Remedy::Watch:
      return "Work can continue. If the error keeps happening, report it to the vendor.";
    case Remedy::RestartJob:
      return "Start the job again. The GPU needs no reset.";
    case Remedy::Configure:
      return "Have the machine's administrator correct its setup.";
    case Remedy::Reset:
      if (vendor == "nvidia") return "Stop the jobs on it and reset it, or reboot: " + command_to_reset(gpu);
      return vendor == "amd"
                 ? "Stop the jobs on it and reboot, so that bad pages are retired. 'amd-smi bad-pages' lists them."
                 : "Stop the jobs on it, and reboot.";
    case Remedy::Reboot:
      return "Move the jobs away, and power the machine off and on.";
    case Remedy::Replace:
      break;
  }
  return "Take the GPU out of service and ask the vendor to replace it. A reset does not fix this.";
}

std::vector<std::string> advice_for(const FaultCase& fault, const Entity* gpu) {
  const std::string& hint = fault.hint;
  if (fault.cause == Cause::ApplicationFault) {
    return {hint.empty() ? how_to_find_the_bug(fault.vendor) : hint,
            "Suspect the GPU only if programs that work elsewhere fail on this one."};
  }
  std::vector<std::string> advice = advice_on_setup(fault, gpu);
  if (!advice.empty() && !needs_reset(fault.remedy)) return advice;
  if (fault.cause == Cause::NeedsReset && fault.vendor == "amd" && needs_reset(fault.remedy)) {
    advice.push_back("Stop the jobs on it and reset it, or reboot: " +
                     command_to_reset({.index = gpu != nullptr ? gpu->index : std::nullopt, .vendor = fault.vendor}));
  } else if (fault.cause == Cause::FirmwareFault && fault.remedy == Remedy::RestartJob) {
    advice.emplace_back("Start the job again. The driver usually resets the GPU by itself.");
  } else if (fault.is_a_switchs && needs_reset(fault.remedy)) {
    advice.emplace_back(
        "Stop all GPU jobs and Fabric Manager, and reset every GPU and switch, or reboot: sudo gpuwhy release -- "
        "nvidia-smi --gpu-reset");
  } else if (fault.remedy != Remedy::Watch || hint.empty()) {
    advice.push_back(
        advice_for(fault.remedy, gpu != nullptr ? *gpu : Entity{.pci_address = fault.address, .vendor = fault.vendor}));
  }
  if (!hint.empty()) advice.push_back(hint);
  if (fault.cause == Cause::Timeout) {
    advice.emplace_back(
        "If only one program causes it, look for a kernel or shader that never ends. If many programs do, try a newer "
        "driver, and undo any overclock.");
  } else if (needs_reset(fault.remedy) && fault.has_relapsed) {
    advice.emplace_back("A restart has not fixed it, so ask the vendor to test the hardware.");
  } else if (fault.cause == Cause::MemoryFault && fault.remedy >= Remedy::RestartJob) {
    advice.emplace_back("Go back to a checkpoint from before the error. If it recurs, have the vendor test the GPU.");
  }
  return advice;
}

std::string driver_stall_phrase(const std::string& call, double seconds) {
  return call.empty() ? "one round of readings took over " + human_duration(seconds)
                      : sprint("{} did not return within {}", call, human_duration(seconds));
}

std::string driver_crash_phrase(const std::string& call, double signal) {
  return sprint("the process that reads the driver {}{}",
                signal != 0 ? sprint("died of signal {:.0f}", signal) : "ended", call.empty() ? "" : " in " + call);
}

std::string driver_fault_phrase(const Event& event) {
  const auto code = static_cast<double>(event.code);
  return event.kind == EventKind::DriverStalled ? driver_stall_phrase(event.text, code / 1000)
                                                : driver_crash_phrase(event.text, code);
}

}  // namespace gpuwhy::inline model
