#include "machine/pick/allocation.h"

#include <algorithm>

#include <tuple>
#include "base/safe_text.h"
#include "base/text.h"
#include "model/gpu_models.h"
#include "model/hardware/instance.h"

namespace gpuwhy::machine {
namespace {

bool has_several_models(const std::vector<diagnose::GpuStatus>& gpus) {
  std::set<std::string> names;
  for (const diagnose::GpuStatus& status : gpus) names.insert(status.gpu->name);
  names.erase("");  // a lost GPU's
  return names.size() > 1;
}

bool are_nvidias(const std::vector<diagnose::GpuStatus>& gpus) {
  return std::ranges::all_of(gpus, [](const diagnose::GpuStatus& status) { return is_nvidia(*status.gpu); });
}

// ROCm counts in an order of its own, and each partition of a GPU as one. This is the first partition's number.
std::optional<int64_t> rocm_number(const Entity& gpu) {
  return parse_integer(split(gpu.detail("rocm_index"), ',').front());
}

bool is_numbered(const std::vector<diagnose::GpuStatus>& gpus, size_t position, int64_t number) {
  const std::string_view numbers = gpus[position].gpu->detail("rocm_index");
  if (numbers.empty()) return std::cmp_equal(position, number);
  return std::ranges::any_of(split(numbers, ','), [&](std::string_view one) { return parse_integer(one) == number; });
}

std::optional<size_t> position_of(std::string_view entry, const std::vector<diagnose::GpuStatus>& gpus) {
  if (const auto number = parse_integer(entry)) {
    for (size_t position = 0; position < gpus.size(); ++position) {
      if (is_numbered(gpus, position, *number)) return position;
    }
    return std::nullopt;
  }
  const auto is_named = [&](const diagnose::GpuStatus& status) {
    return entry.size() > 4 && status.gpu->uuid.starts_with(entry);
  };
  if (std::ranges::count_if(gpus, is_named) != 1) return std::nullopt;
  return std::ranges::find_if(gpus, is_named) - gpus.begin();
}

struct Listed {
  std::set<size_t> positions;
  bool by_number = false;
};

// As CUDA reads it: nothing counts after the first entry that names no GPU.
Listed read_list(std::string_view list, const std::vector<diagnose::GpuStatus>& gpus) {
  Listed listed;
  for (const std::string_view entry : split(list, ',')) {
    const auto position = position_of(trim(entry), gpus);
    if (!position) break;
    listed.positions.insert(*position);
    listed.by_number = listed.by_number || parse_integer(trim(entry));
  }
  return listed;
}

std::set<size_t> all_of(const std::vector<diagnose::GpuStatus>& gpus) {
  std::set<size_t> positions;
  for (size_t i = 0; i < gpus.size(); ++i) positions.insert(i);
  return positions;
}

Result<std::set<size_t>> allocated_by_slurm(const std::vector<diagnose::GpuStatus>& gpus,
                                            const JobEnvironment& environment) {
  // Where Slurm confines the job, only its own GPUs show, and they are numbered anew.
  if (!environment.slurm_gpus.empty() && split(environment.slurm_gpus, ',').size() >= gpus.size()) return all_of(gpus);
  Listed listed = read_list(environment.slurm_gpus, gpus);
  if (!listed.positions.empty()) return std::move(listed.positions);
  return fail("this Slurm job was given no GPU. Ask for one with --gpus; or, if Slurm does not manage them, set {}.",
              environment.variable);
}

bool goes_by_hip(const std::vector<diagnose::GpuStatus>& gpus, const JobEnvironment& environment) {
  return environment.hip_visible &&
         std::ranges::any_of(gpus, [](const diagnose::GpuStatus& status) { return status.gpu->vendor == "amd"; });
}

// The same allocation as one list for ROCr: HIP's numbers are places in ROCr's.
JobEnvironment without_hip(JobEnvironment environment) {
  std::string list = std::exchange(environment.hip_visible, std::nullopt).value_or("");
  if (environment.visible) {
    const auto outer = split(*environment.visible, ',');
    std::vector<std::string> entries;
    for (const std::string_view entry : split(list, ',')) {
      const auto place = parse_integer(trim(entry));
      if (!place || *place < 0 || std::cmp_greater_equal(*place, outer.size())) break;
      entries.emplace_back(outer[*place]);
    }
    list = join(entries, ",");
  }
  environment.visible = std::move(list);
  return environment;
}

std::string other_vendors_doubt(const std::vector<diagnose::GpuStatus>& gpus) {
  if (gpus.size() == 1 && gpus.front().gpu->detail("tiles").empty()) return "";
  for (const diagnose::GpuStatus& status : gpus) {
    if (status.gpu->vendor == "intel") return "Level Zero uses its own order, and may count each tile as a GPU";
    if (status.gpu->detail("rocm_index").empty()) return "ROCm's list of GPUs cannot be read";
    if (status.health == Health::Lost)
      return sprint("{} is lost, and a job may skip it when it numbers the GPUs", gpu_label(*status.gpu));
  }
  return "";
}

}  // namespace

const char* visibility_variable(std::string_view vendor) {
  return vendor == "amd" ? "ROCR_VISIBLE_DEVICES" : vendor == "intel" ? "ZE_AFFINITY_MASK" : "CUDA_VISIBLE_DEVICES";
}

std::vector<diagnose::GpuStatus> of_main_vendor(std::vector<diagnose::GpuStatus> gpus) {
  const auto rank = [](const diagnose::GpuStatus& status) {
    const Entity& gpu = *status.gpu;
    return std::tuple(gpu.vendor.empty(), gpu.detail("device_access") == "denied", is_integrated(gpu),
                      gpu.vendor != "nvidia", gpu.vendor != "amd");
  };
  if (gpus.empty()) return gpus;
  const std::string vendor = std::ranges::min_element(gpus, {}, rank)->gpu->vendor;
  // A GPU that stalled its driver at once has no vendor, and still takes up a number.
  std::erase_if(gpus, [&](const diagnose::GpuStatus& status) { return !is_one_of(status.gpu->vendor, {vendor, ""}); });
  // Level Zero puts the integrated GPU last.
  std::ranges::stable_sort(gpus, {}, [](const diagnose::GpuStatus& status) {
    return std::pair(rocm_number(*status.gpu).value_or(INT64_MAX),
                     status.gpu->vendor == "intel" && is_integrated(*status.gpu));
  });
  return gpus;
}

std::string variable_to_set(const std::vector<diagnose::GpuStatus>& gpus, const JobEnvironment& environment) {
  return goes_by_hip(gpus, environment) ? "HIP_VISIBLE_DEVICES" : environment.variable;
}

size_t job_number(const std::vector<diagnose::GpuStatus>& gpus, size_t position, const JobEnvironment& environment) {
  if (goes_by_hip(gpus, environment) && environment.visible) {
    const auto outer = split(*environment.visible, ',');
    return std::ranges::find_if(outer,
                                [&](std::string_view entry) { return position_of(trim(entry), gpus) == position; }) -
           outer.begin();
  }
  return rocm_number(*gpus[position].gpu).value_or(position);
}

std::string numbering_doubt(const std::vector<diagnose::GpuStatus>& gpus, const JobEnvironment& environment) {
  if (!are_nvidias(gpus)) return other_vendors_doubt(gpus);
  for (size_t i = 0; i < gpus.size(); ++i) {
    const Entity& gpu = *gpus[i].gpu;
    if (gpus[i].health == Health::Lost || gpus[i].health == Health::Unresponsive)
      return sprint("{} is {}, and a job may skip it when it numbers the GPUs", gpu_label(gpu),
                    name_of(gpus[i].health));
    if (is_split(gpu)) return sprint("{} is split by MIG", gpu_label(gpu));
    if (gpu.index != static_cast<int>(i)) return "a job's GPU numbers skip the GPUs that it may not open";
    if (i > 0 && gpu.pci_address < gpus[i - 1].gpu->pci_address) return "the indexes are not in the order of the bus";
  }
  if (environment.bus_order || !has_several_models(gpus)) return "";
  return "the models differ, and CUDA numbers the GPUs from fastest to slowest unless CUDA_DEVICE_ORDER is PCI_BUS_ID";
}

Result<std::set<size_t>> allocated_gpus(const std::vector<diagnose::GpuStatus>& gpus,
                                        const JobEnvironment& environment) {
  if (goes_by_hip(gpus, environment)) {
    if (auto allocated = allocated_gpus(gpus, without_hip(environment))) return allocated;
    return fail("HIP_VISIBLE_DEVICES={} allows none of the GPUs here",
                shortened(environment.hip_visible.value_or(""), 100));
  }
  if (!environment.visible) return environment.in_slurm_job ? allocated_by_slurm(gpus, environment) : all_of(gpus);
  const std::string setting = sprint("{}={}", environment.variable, shortened(*environment.visible, 100));
  if (trim(*environment.visible).empty()) {
    return fail("{0} is set and empty, which allows no GPU. To choose among all of them: unset {0}",
                environment.variable);
  }
  if (environment.visible->starts_with("MIG-"))
    return fail("{} gives a MIG instance, and only whole GPUs can be picked", setting);
  Listed listed = read_list(*environment.visible, gpus);
  if (listed.positions.empty()) return fail("{} allows none of the GPUs here", setting);
  // Slurm's numbers are the driver's, whatever CUDA would make of them.
  if (are_nvidias(gpus) && listed.by_number && listed.positions.size() < gpus.size() && has_several_models(gpus) &&
      !environment.bus_order && !environment.in_slurm_job) {
    return fail(
        "cannot tell which GPUs {} means, since the models differ and CUDA numbers the GPUs from fastest to slowest. "
        "Set CUDA_DEVICE_ORDER=PCI_BUS_ID to use the driver's numbers, or list UUIDs.",
        setting);
  }
  return std::move(listed.positions);
}

bool answers_to(const Entity& gpu, std::string_view name) {
  if (const auto index = parse_integer(name)) return gpu.index == *index;
  return (name.size() > 4 && gpu.uuid.starts_with(name)) ||
         (!name.empty() && gpu.pci_address == normal_pci_address(name));
}

}  // namespace gpuwhy::machine
