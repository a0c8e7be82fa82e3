#include "collect/install/installation_reader.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "collect/install/device_nodes.h"
#include "os/environment.h"
#include "os/file.h"

namespace gpuwhy::collect {
namespace {

constexpr std::array kLibraryFolders{
    "/usr/lib/x86_64-linux-gnu", "/usr/lib/aarch64-linux-gnu", "/usr/lib64",           "/usr/lib",
    "/usr/lib/wsl/lib",          "/usr/local/nvidia/lib64",    "/.singularity.d/libs", "/run/opengl-driver/lib",
};

std::string vendor_of(std::string_view id) {
  return id == "0x10de" ? "nvidia" : id == "0x1002" ? "amd" : id == "0x8086" ? "intel" : "";
}

std::vector<BusGpu> read_bus_gpus(const std::string& sysroot) {
  std::vector<BusGpu> gpus;
  const std::string folder = sysroot + "/sys/bus/pci/devices/";
  for (const std::string& address : os::list_folder(folder)) {
    const std::string device = folder + address;
    const std::string vendor = vendor_of(os::read_line(device + "/vendor"));
    const std::string kind = os::read_line(device + "/class");
    // AMD's Instinct boards are in the class of accelerators. Intel's devices in that class are no GPUs.
    if (vendor.empty() || !(kind.starts_with("0x03") || (vendor == "amd" && kind.starts_with("0x12")))) continue;
    gpus.push_back({address, vendor, std::string(base_name(os::read_link(device + "/driver").value_or(""))),
                    os::read_line(device + "/power/runtime_status").starts_with("suspend")});
  }
  std::ranges::sort(gpus, {}, &BusGpu::pci_address);
  return gpus;
}

bool is_version(std::string_view word) {
  return contains(word, ".") && word.find_first_not_of("0123456789.") == std::string_view::npos;
}

std::string module_version(const std::string& sysroot) {
  const std::string text = os::read_line(sysroot + "/proc/driver/nvidia/version");
  for (const std::string_view word : split_words(text)) {
    if (is_version(word)) return std::string(word);
  }
  return os::read_line(sysroot + "/sys/module/nvidia/version");
}

// The file that the links lead to is named for its version. Debian's go through /etc/alternatives.
std::string library_version(std::string path, const std::string& sysroot) {
  constexpr std::string_view kPrefix = "libnvidia-ml.so.";
  for (int hops = 0; hops < 8; ++hops) {
    const auto target = os::read_link(sysroot + path);
    if (!target) break;
    path = target->starts_with('/') ? *target : path.substr(0, path.rfind('/') + 1) + *target;
  }
  const std::string_view name = base_name(path);
  const std::string_view version = name.starts_with(kPrefix) ? name.substr(kPrefix.size()) : "";
  return is_version(version) ? std::string(version) : "";
}

NvidiaSoftware read_nvidia_software(const std::string& sysroot) {
  NvidiaSoftware software{.module_version = module_version(sysroot),
                          .capabilities = std::string(os::environment_variable("NVIDIA_DRIVER_CAPABILITIES"))};
  std::vector<std::string_view> folders = split(os::environment_variable("LD_LIBRARY_PATH"), ':');
  folders.insert(folders.end(), kLibraryFolders.begin(), kLibraryFolders.end());
  for (const std::string_view folder : folders) {
    const std::string path = sprint("{}/libnvidia-ml.so.1", folder);
    // An absolute link in another tree leads nowhere from here.
    if (!os::path_exists(sysroot + path) && (sysroot.empty() || !os::read_link(sysroot + path))) continue;
    software.library_path = path;
    software.library_version = library_version(path, sysroot);
    break;
  }
  return software;
}

Container find_container(const std::string& sysroot) {
  const std::string cgroup = os::read_line(sysroot + "/proc/1/cgroup");
  if (os::path_exists(sysroot + "/.singularity.d")) return Container::Apptainer;
  if (contains(cgroup, "kubepods") || os::path_exists(sysroot + "/run/secrets/kubernetes.io") ||
      (sysroot.empty() && !os::environment_variable("KUBERNETES_SERVICE_HOST").empty()))
    return Container::Kubernetes;
  if (os::path_exists(sysroot + "/run/.containerenv")) return Container::Podman;
  return os::path_exists(sysroot + "/.dockerenv") || contains(cgroup, "/docker") ? Container::Docker : Container::None;
}

// Four bytes of attributes, and then the value.
bool has_secure_boot(const std::string& sysroot) {
  const std::string path = sysroot + "/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c";
  const std::string variable = os::read_file(path, 16).value_or("");
  return variable.size() == 5 && variable.back() == 1;
}

}  // namespace

Installation read_installation(const std::string& sysroot) {
  Installation installation{.gpus = read_bus_gpus(sysroot),
                            .nvidia = read_nvidia_software(sysroot),
                            .container = find_container(sysroot),
                            .secure_boot = has_secure_boot(sysroot)};
  installation.nodes = read_device_nodes(installation.gpus, sysroot);
  return installation;
}

}  // namespace gpuwhy::collect
