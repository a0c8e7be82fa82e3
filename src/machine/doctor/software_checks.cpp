#include <algorithm>
#include <map>

#include "base/text.h"
#include "base/units.h"
#include "machine/doctor/checks.h"

namespace gpuwhy::machine {
namespace {

std::string unclaimed_cure(const Installation& installation, const std::string& vendor) {
  if (vendor != "nvidia") {
    return sprint(
        "Run 'sudo modprobe {}', and look in dmesg for missing firmware. A new GPU may need a newer kernel, and "
        "'nomodeset' on the kernel's command line stops the driver from loading.",
        vendor == "amd" ? "amdgpu" : "xe' or 'sudo modprobe i915");
  }
  if (!installation.nvidia.module_version.empty()) {
    return "The nvidia module is loaded, but did not attach to the GPU. The NVRM lines of 'sudo dmesg' say why: often "
           "the GPU needs a newer driver, or the open kernel module.";
  }
  std::string cure =
      installation.nvidia.library_path.empty()
          ? "Install the NVIDIA driver from your distribution's packages, and reboot."
          : "The driver is installed, so run 'sudo modprobe nvidia'. If there is no such module, the kernel was "
            "updated: install its headers and run 'sudo dkms autoinstall'.";
  if (installation.secure_boot)
    cure += " Secure Boot is on, so the module must be signed with an enrolled key ('mokutil --import').";
  return cure;
}

CheckResult judge_binding(const Examination& examination, const std::string& vendor, const std::string& driver,
                          const std::vector<std::string>& addresses) {
  const Installation& installation = examination.installation;
  const std::string which = addresses.size() == 1 ? sprint("the {} GPU at {}", vendor_title(vendor), addresses.front())
                                                  : sprint("{} {} GPUs", addresses.size(), vendor_title(vendor));
  if (is_passed_through(driver)) {
    return {Grade::Info, "passed-through", sprint("{} keeps {} for virtual machines.", driver, which),
            "To use one here, remove it from that driver's list of devices, and reboot."};
  }
  if (!driver.empty() && (vendor != "nvidia" || driver == "nvidia")) {
    const std::string& version = installation.nvidia.module_version;
    const std::string module = driver == "nvidia" && !version.empty() ? sprint("nvidia {}", version) : driver;
    return {Grade::Ok, "", sprint("The kernel module {} drives {}.", module, which)};
  }
  // Beside cards that work, it is often an old one that only drives the console.
  const Grade grade = examination.reads(vendor) ? Grade::Warning : grade_of_unusable(examination, vendor);
  const std::string where = installation.container == Container::None ? "" : "On the host, not in this container: ";
  if (driver.empty())
    return {grade, "no-driver", sprint("No kernel driver has claimed {}.", which),
            where + unclaimed_cure(installation, vendor)};
  return {grade, "wrong-driver", sprint("The kernel module {} has claimed {}, and CUDA cannot use it.", driver, which),
          sprint("{}Install the NVIDIA driver, put 'blacklist {}' in a file in /etc/modprobe.d, rebuild the initramfs, "
                 "and reboot.",
                 where, driver)};
}

}  // namespace

void check_kernel_driver(const Examination& examination, CheckResults& results) {
  std::map<std::pair<std::string, std::string>, std::vector<std::string>> addresses;
  for (const BusGpu& gpu : examination.installation.gpus)
    addresses[{gpu.vendor, gpu.kernel_driver}].push_back(gpu.pci_address);
  for (const auto& [key, alike] : addresses)
    results.push_back(judge_binding(examination, key.first, key.second, alike));
}

void check_library(const Examination& examination, CheckResults& results) {
  const NvidiaSoftware& nvidia = examination.installation.nvidia;
  const bool in_container = examination.installation.container != Container::None;
  // Whatever the files suggest, the library that was loaded works.
  if (examination.reads("nvidia")) {
    results.push_back({Grade::Ok, "", "NVIDIA's library loads, and its version matches the kernel module."});
  } else if (contains(nvidia.library_path, "/stubs/")) {
    results.push_back({Grade::Critical, "stub",
                       sprint("{} is the CUDA toolkit's stub, which is only for linking.", nvidia.library_path),
                       "Remove that folder from LD_LIBRARY_PATH."});
  } else if (nvidia.module_version.empty()) {
    return;
  } else if (!nvidia.library_version.empty() && nvidia.library_version != nvidia.module_version) {
    results.push_back(
        {Grade::Critical, "mismatch",
         sprint("Driver and library mismatch: the loaded kernel module is {}, and {} is {}.", nvidia.module_version,
                nvidia.library_path, nvidia.library_version),
         in_container ? "Remove the driver's packages from the image, so that the host's library is used. If the image "
                        "has none, the host's driver was upgraded: reboot the host."
                      : "Reboot, to load the upgraded module; or stop all GPU work and run 'sudo gpuwhy release -- "
                        "modprobe -r nvidia_drm nvidia_modeset nvidia_uvm nvidia && sudo modprobe nvidia'. If the "
                        "mismatch remains, two installations overlap: remove both and install one."});
  } else if (nvidia.library_path.empty() && !in_container &&
             contains(examination.driver_failure, "libnvidia-ml.so.1")) {
    results.push_back({Grade::Critical, "missing", "The kernel module is loaded, but libnvidia-ml.so.1 was not found.",
                       sprint("Install the driver's libraries at version {}, or add their folder to LD_LIBRARY_PATH.",
                              nvidia.module_version)});
  }
}

}  // namespace gpuwhy::machine
