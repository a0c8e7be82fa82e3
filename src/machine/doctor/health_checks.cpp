#include <algorithm>

#include "base/text.h"
#include "base/units.h"
#include "diagnose/faults/incident.h"
#include "machine/doctor/checks.h"
#include "machine/pick/fitness.h"
#include "model/faults/complaint.h"

namespace gpuwhy::machine {
namespace {

constexpr const char* kPowerCycle =
    "Power the machine off and on. If it recurs, check the GPU's power cables, riser and seating.";

const diagnose::GpuStatus* listed_at(const Examination& examination, const std::string& address) {
  const auto found = std::ranges::find_if(examination.gpus, [&](const diagnose::GpuStatus& status) {
    return status.gpu->kind == EntityKind::Gpu && !address.empty() && status.gpu->pci_address == address;
  });
  return found == examination.gpus.end() ? nullptr : &*found;
}

BusDevice device_of(const Examination& examination, const BusGpu& gpu) {
  const auto found = examination.bus.find(gpu.pci_address);
  return found == examination.bus.end() ? BusDevice{} : found->second;
}

// An unclaimed card may be one that only drives the console, but not if its twins are at work.
bool should_be_listed(const Examination& examination, const BusGpu& gpu) {
  const BusDevice device = device_of(examination, gpu);
  if (device.is_virtual || gpu.asleep || !examination.reads(gpu.vendor)) return false;
  if (!gpu.kernel_driver.empty()) return is_one_of(gpu.kernel_driver, {"nvidia", "amdgpu"});
  return !device.model.empty() && std::ranges::any_of(examination.installation.gpus, [&](const BusGpu& other) {
    return other.vendor == gpu.vendor && device_of(examination, other).model == device.model &&
           listed_at(examination, other.pci_address) != nullptr;
  });
}

// How many GPUs may be on the bus and not in the driver's list, with nothing wrong that another check does not tell.
size_t excused_count(const Examination& examination) {
  const auto denied = std::ranges::count_if(examination.installation.nodes, [](const DeviceNode& node) {
    return node.vendor == "nvidia" && !node.is_shared && node.access != NodeAccess::Allowed;
  });
  const auto nameless = std::ranges::count_if(examination.gpus, [](const diagnose::GpuStatus& status) {
    return status.gpu->kind == EntityKind::Gpu && status.gpu->pci_address.empty();
  });
  return denied + nameless;
}

std::string gpus_at(const std::vector<std::string>& addresses) {
  return sprint("the GPU{} at {}", addresses.size() == 1 ? "" : "s", listed(addresses));
}

// A reset leaves no line in the log. But if the driver asked for a recovery over this fault, and now asks for none, it
// has had one.
bool has_been_recovered(const Fault& fault, const diagnose::GpuStatus* gpu, const Examination& examination) {
  constexpr Duration kAftermath = 10s;  // in which the fault's last lines may follow the request
  if (gpu == nullptr || gpu->health != Health::Ok || gpu->gpu->detail(kRecoveryDetail) != "None") return false;
  return std::ranges::any_of(examination.kernel_faults, [&](const Fault& request) {
    return request.kind == FaultKind::Xid && request.code == 154 && request.address == fault.address &&
           fault.time <= request.time + kAftermath && needs_reset(meaning_of(request).remedy);
  });
}

constexpr auto is_a_failed_count = [](const auto& missing) {
  const auto& [metric, why] = missing;
  return why == Absence::Failed &&
         (metric == Metric::EccUncorrected || metric == Metric::RemapPending || metric == Metric::RemapFailed);
};

CheckResult judge_incident(const diagnose::Incident& incident, const Examination& examination) {
  const diagnose::FaultGroup& main = *incident.main;
  const diagnose::GpuStatus* gpu = listed_at(examination, main.first.address);
  const bool is_programs = is_a_programs_fault(incident.cause());
  const Grade grade = needs_reset(incident.remedy())                     ? Grade::Critical
                      : is_programs || incident.remedy() == Remedy::None ? Grade::Info
                                                                         : Grade::Warning;
  const std::string place = gpu != nullptr               ? gpu_label(*gpu->gpu)
                            : main.first.address.empty() ? "A GPU"
                                                         : "The device at " + main.first.address;
  CheckResult result{grade, std::string(name_of(incident.cause())),
                     sprint("{}, {} ago: {}.", place, human_duration(to_seconds(examination.now - main.end())),
                            diagnose::fault_phrase(main, true))};
  if (grade > Grade::Info)
    result.cure = join(advice_for(case_of(incident), gpu != nullptr ? gpu->gpu.get() : nullptr), " ");
  if (gpu != nullptr) result.gpus = {gpu->gpu};
  return result;
}

}  // namespace

void check_bus(const Examination& examination, CheckResults& results) {
  std::vector<std::string> silent;
  std::vector<std::string> unlisted;
  size_t unclaimed = 0;
  size_t matched = 0;
  for (const BusGpu& gpu : examination.installation.gpus) {
    if (device_of(examination, gpu).silent) {
      silent.push_back(gpu.pci_address);
    } else if (listed_at(examination, gpu.pci_address) != nullptr) {
      ++matched;
    } else if (should_be_listed(examination, gpu)) {
      unlisted.push_back(gpu.pci_address);
      unclaimed += gpu.kernel_driver.empty() ? 1 : 0;
    }
  }
  if (!silent.empty())
    results.push_back(
        {Grade::Critical, "silent", sprint("The PCI bus gets no answer from {}.", gpus_at(silent)), kPowerCycle});
  const bool may_be_hidden =
      examination.installation.container != Container::None || unlisted.size() <= excused_count(examination);
  if (!unlisted.empty() && may_be_hidden && unclaimed == 0) {
    results.push_back(
        {Grade::Info, "hidden", sprint("Not checked, since it cannot be opened from here: {}.", gpus_at(unlisted))});
  } else if (!unlisted.empty()) {
    results.push_back({Grade::Critical, "unlisted",
                       sprint("The driver sees {} of the {} GPUs on the PCI bus, and not {}.", matched,
                              matched + unlisted.size(), gpus_at(unlisted)),
                       sprint("'sudo dmesg' says why. {}", kPowerCycle)});
  } else if (silent.empty() && matched > 0) {
    results.push_back({Grade::Ok, "", "The driver sees every GPU on the PCI bus that it should."});
  }
}

void check_gpu_count(const Examination& examination, CheckResults& results) {
  if (!examination.expected_gpus || examination.left_asleep || !examination.driver_failure.empty()) return;
  const auto found = std::ranges::count_if(of_main_vendor(examination.gpus), [](const diagnose::GpuStatus& status) {
    return status.gpu->kind == EntityKind::Gpu;
  });
  if (found >= *examination.expected_gpus) {
    results.push_back({Grade::Ok, "", sprint("The driver sees {}.", counted(static_cast<double>(found), "GPU"))});
    return;
  }
  results.push_back(
      {Grade::Critical, "too-few",
       sprint("The driver sees {} of the {} GPUs that --gpu-count expects.", found, *examination.expected_gpus),
       kPowerCycle});
}

void check_memory(const Examination& examination, CheckResults& results) {
  const size_t before = results.size();
  bool any_counted = false;
  for (const diagnose::GpuStatus& status : examination.gpus) {
    const Entity& gpu = *status.gpu;
    const auto add = [&](Grade grade, const char* cause, const std::string& what, std::string cure) {
      results.push_back({grade, cause, sprint("{} has {}.", gpu_label(gpu), what), std::move(cure), {status.gpu}});
    };
    const auto uncorrected = status.value(Metric::EccUncorrected);
    any_counted = any_counted || uncorrected;
    if (status.value(Metric::RemapFailed) > 0.0) {
      add(Grade::Critical, "remap-failed", "a bad memory row that could not be replaced",
          advice_for(Remedy::Replace, gpu));
    } else if (uncorrected > 0.0) {
      // amdgpu resets the GPU by itself, and goes on counting.
      add(gpu.vendor == "amd" ? Grade::Warning : Grade::Critical, "uncorrected",
          sprint("had {} since the driver was loaded", counted(*uncorrected, "uncorrectable memory error")),
          advice_for(Remedy::Reset, gpu));
    } else if (status.value(Metric::RemapPending) > 0.0) {
      add(Grade::Critical, "remap-pending", "a bad memory row that waits for a reset to be replaced",
          "Reset the GPU when its jobs have ended: " + command_to_reset(gpu));
    } else if (status.health == Health::Ok && std::ranges::any_of(status.missing, is_a_failed_count)) {
      add(Grade::Info, "not-read", "counts of memory errors that the driver failed to give", "");
    }
  }
  if (any_counted && results.size() == before) results.push_back({Grade::Ok, "", "No uncorrectable memory errors."});
}

void check_nvlink(const Examination& examination, CheckResults& results) {
  for (const diagnose::GpuStatus& status : examination.gpus) {
    const std::string down = nvlinks_down(status, examination.gpus);
    if (down.empty()) continue;
    results.push_back({Grade::Critical,
                       "links-down",
                       sprint("{}: {}.", gpu_label(*status.gpu), down),
                       "'nvidia-smi nvlink --status' shows which. " + advice_for(Remedy::Reset, *status.gpu),
                       {status.gpu}});
  }
}

void check_kernel_log(const Examination& examination, CheckResults& results) {
  constexpr size_t kMostTold = 16;
  if (examination.installation.gpus.empty() && examination.gpus.empty() && examination.kernel_faults.empty()) return;
  if (!examination.kernel_log_failure.empty()) {
    results.push_back(
        {Grade::Info, "unreadable",
         sprint("Past faults were not checked, since /dev/kmsg cannot be read: {}.", examination.kernel_log_failure),
         "Run this as root, outside any container; or: sudo dmesg | gpuwhy explain -"});
    return;
  }
  diagnose::FaultLog log;
  for (const Fault& fault : examination.kernel_faults) {
    const diagnose::GpuStatus* gpu = listed_at(examination, fault.address);
    const bool has_started_since = fault.kind == FaultKind::InitFailed && gpu != nullptr && gpu->health == Health::Ok;
    const bool may_be_no_gpu = gpu == nullptr && vendor_of(fault).empty();
    if (!has_started_since && !may_be_no_gpu && !has_been_recovered(fault, gpu, examination)) log.add(fault, "");
  }
  std::vector<diagnose::Incident> incidents = diagnose::incidents_in(log);
  if (incidents.empty()) results.push_back({Grade::Ok, "", "The kernel log has no unresolved GPU fault."});
  incidents.resize(std::min(incidents.size(), kMostTold));
  for (const diagnose::Incident& incident : incidents) results.push_back(judge_incident(incident, examination));
}

std::map<std::string, std::string> standing_faults(const Examination& examination) {
  CheckResults results;
  check_kernel_log(examination, results);
  std::map<std::string, std::string> faults;
  for (const CheckResult& result : results) {
    if (result.grade == Grade::Critical && !result.gpus.empty())
      faults.try_emplace(result.gpus.front()->id,
                         sprint("the kernel log has a {} fault that needs a reset", result.cause));
  }
  return faults;
}

}  // namespace gpuwhy::machine
