#include "model/faults/setup_problem.h"

#include <array>
#include <utility>

#include "base/sprint.h"
#include "base/text.h"

namespace gpuwhy::inline model {
namespace {

constexpr std::string_view kContainerCure =
    "In a container, start it with the NVIDIA Container Toolkit (docker run --gpus all) and with 'utility' in "
    "NVIDIA_DRIVER_CAPABILITIES.";

// In lower case. The first that a line has counts.
constexpr auto kMessages = std::to_array<std::pair<std::string_view, SetupProblem>>({
    {"t communicate with the nvidia driver", SetupProblem::NotLoaded},  // after either kind of apostrophe
    {"nvml: driver not loaded", SetupProblem::NotLoaded},
    {"nvml error: driver not loaded", SetupProblem::NotLoaded},
    {"nvml: driver/library version mismatch", SetupProblem::VersionMismatch},
    {"nvml error: driver/library version mismatch", SetupProblem::VersionMismatch},
    {"initialize nvml: gpu access blocked", SetupProblem::Blocked},
    {"initialize nvml: insufficient permissions", SetupProblem::Blocked},
    {"nvml error: insufficient permissions", SetupProblem::Blocked},
    {"nvidia-smi has failed because you", SetupProblem::Blocked},
    {"initialize nvml: function not found", SetupProblem::OldLibrary},
    {"initialize nvml: nvml shared library not found", SetupProblem::NoLibrary},
    {"failed to initialize nvml: ", SetupProblem::FailedToStart},
    {"nvidia-smi has failed because ", SetupProblem::FailedToStart},
    {"t find libnvidia-ml.so", SetupProblem::NoLibrary},
    {"t find nvml.dll", SetupProblem::NoLibrary},
    {"nvidia-smi: command not found", SetupProblem::NoProgram},
    {"nvidia-smi: not found", SetupProblem::NoProgram},
    {"nvidia-smi: no such file", SetupProblem::NoProgram},
    {"command not found: nvidia-smi", SetupProblem::NoProgram},
    {"command 'nvidia-smi' not found", SetupProblem::NoProgram},
    {"'nvidia-smi' is not recognized", SetupProblem::NoProgram},
    {"nvidia-smi\": executable file not found", SetupProblem::NoProgram},
    {"nvidia-smi\\\": executable file not found", SetupProblem::NoProgram},
    {"inforom is corrupted", SetupProblem::CorruptInforom},
});

}  // namespace

SetupText text_of(SetupProblem problem, std::string_view detail) {
  switch (problem) {
    case SetupProblem::NotLoaded:
      return {"not-loaded", "the NVIDIA driver is installed, but its kernel module is not loaded",
              sprint("Run 'sudo modprobe nvidia' or reboot; after a kernel update, reinstall the driver so that the "
                     "module is rebuilt. {}",
                     kContainerCure)};
    case SetupProblem::VersionMismatch:
      return {"version-mismatch",
              sprint("driver/library version mismatch: the loaded NVIDIA kernel module{} is not the version of the "
                     "installed library, which happens when the driver's packages are upgraded",
                     detail),
              "Reboot, or stop all GPU work and reload the nvidia modules. If 'gpuwhy serve' is running, it holds the "
              "driver open; see 'gpuwhy release --help'."};
    case SetupProblem::Blocked:
      return {"blocked", "access to the NVIDIA driver is blocked",
              "Check that you may read and write /dev/nvidia* (often the video group). Under Slurm or Kubernetes, the "
              "job must have been given a GPU."};
    case SetupProblem::NoDevices:
      return {"no-devices", "the NVIDIA driver is loaded, but finds no GPU",
              "Look for the driver's messages (NVRM lines) in the kernel log: 'sudo dmesg | grep NVRM'."};
    case SetupProblem::OldLibrary:
      return {"old-library", "this libnvidia-ml.so.1 lacks nvmlInit_v2: it is very old, or not NVIDIA's",
              "Upgrade the driver."};
    case SetupProblem::NoLibrary:
      return {"no-library", "the driver's library libnvidia-ml.so.1 was not found",
              sprint("Install the NVIDIA driver, or add the library's folder to LD_LIBRARY_PATH. {}", kContainerCure)};
    case SetupProblem::NoProgram:
      return {"no-program", "nvidia-smi is not installed, or is not on PATH",
              sprint("Install the NVIDIA driver, which includes it. In WSL, it is in /usr/lib/wsl/lib. {}",
                     kContainerCure)};
    case SetupProblem::CorruptInforom:
      return {"corrupt-inforom", "a GPU's infoROM, which stores its settings and its history of errors, is corrupted",
              "The GPU usually still works. Switch the machine off and on, and update the driver. If the warning "
              "stays, give the GPU's vendor the output of nvidia-bug-report.sh."};
    case SetupProblem::FailedToStart:
      break;
  }
  return {"failed-to-start", sprint("the NVIDIA driver failed to start{}", detail),
          "Look for the driver's messages (NVRM lines) in the kernel log: 'sudo dmesg | grep NVRM'. A container loses "
          "its GPUs in this way after 'systemctl daemon-reload' on the host; restart it."};
}

std::string explanation_of(SetupProblem problem, std::string_view detail) {
  const SetupText text = text_of(problem, detail);
  return sprint("{}. {}", text.cause, text.cure);
}

std::optional<SetupProblem> setup_problem_in(std::string_view line) {
  // Other programs go on to say what kind of device they looked for.
  if (trim(line).ends_with("No devices were found")) return SetupProblem::NoDevices;
  if (contains(line, kNoDeviceHandle)) return std::nullopt;
  const std::string lower = lowercase(line);
  for (const auto& [words, problem] : kMessages) {
    if (contains(lower, words)) return problem;
  }
  return std::nullopt;
}

}  // namespace gpuwhy::inline model
