#include "diagnose/faults/incident.h"

#include <algorithm>
#include <tuple>

#include "base/safe_text.h"
#include "base/text.h"
#include "diagnose/thresholds.h"
#include "diagnose/vendor_advice.h"

namespace gpuwhy::diagnose {
namespace {

// What needs a reset comes before what does not, and among either a cause before its consequences. A timeout speaks
// for the bad command that led to it, since it is what the user sees.
auto weight_of(const FaultGroup& group) {
  const FaultMeaning& meaning = group.meaning;
  return std::tuple(stands(meaning.remedy), !meaning.usually_follows, meaning.remedy,
                    meaning.cause != Cause::ApplicationFault, -group.start().time_since_epoch());
}

bool is_near(const Burst& burst, const FaultGroup& group) {
  return std::ranges::any_of(group.bursts, [&](const Burst& other) {
    return burst.start >= other.start - threshold::kFaultLead && burst.start <= other.end + threshold::kFaultWake;
  });
}

bool belongs_with(const FaultGroup& lesser, const FaultGroup& main) {
  if (lesser.before_start != main.before_start || lesser.first.host != main.first.host) return false;
  const bool same_device =
      lesser.gpu_id == main.gpu_id && (!main.gpu_id.empty() || lesser.first.address == main.first.address);
  // A switch loses its links to a GPU that has failed.
  const bool switch_saw_it =
      lesser.first.kind == FaultKind::Sxid &&
      (main.first.kind == FaultKind::Sxid || (stands(main.meaning.remedy) && lesser.start() >= main.start()));
  if (!same_device && !switch_saw_it) return false;
  const auto near_main = [&](const Burst& burst) { return is_near(burst, main); };
  return lesser.meaning.usually_follows ? near_main(lesser.bursts.front())
                                        : std::ranges::all_of(lesser.bursts, near_main);
}

std::string how_to_find_the_bug(std::string_view vendor) {
  if (vendor == "nvidia") return "Find the kernel: run it under compute-sanitizer, or with CUDA_LAUNCH_BLOCKING=1.";
  if (vendor == "amd")
    return "Find the call: with AMD_SERIALIZE_KERNEL=3 for HIP, or with the validation layers for Vulkan.";
  return "Find the call that does it, with the API's validation layers.";
}

}  // namespace

Cause Incident::cause() const {
  const bool brought_on_by_program = std::ranges::any_of(companions, [&](const FaultGroup* group) {
    return group->meaning.cause == Cause::ApplicationFault && !group->meaning.usually_follows &&
           group->start() <= main->start();
  });
  return main->meaning.cause == Cause::Timeout && brought_on_by_program ? Cause::ApplicationFault : main->meaning.cause;
}

Remedy Incident::remedy() const {
  Remedy most = main->meaning.remedy;
  for (const FaultGroup* group : companions) most = std::max(most, group->meaning.remedy);
  return most;
}

std::vector<NamedProcess> Incident::processes() const {
  std::vector<NamedProcess> named = main->processes;
  for (const FaultGroup* group : companions) {
    // A cleanup names the victims.
    if (named.empty() && !is_only_cleanup(group->first)) named = group->processes;
  }
  return named;
}

std::vector<Incident> incidents_in(const FaultLog& log) {
  std::vector<const FaultGroup*> groups;
  for (const FaultGroup& group : log.groups()) groups.push_back(&group);
  std::ranges::stable_sort(groups, std::greater{}, [](const FaultGroup* group) { return weight_of(*group); });
  std::vector<Incident> incidents;
  for (const FaultGroup* group : groups) {
    const auto known =
        std::ranges::find_if(incidents, [&](const Incident& incident) { return belongs_with(*group, *incident.main); });
    if (known != incidents.end()) {
      known->companions.push_back(group);
    } else if (!is_only_cleanup(group->first)) {
      incidents.push_back({group});
    }
  }
  for (Incident& incident : incidents) std::ranges::stable_sort(incident.companions, {}, &FaultGroup::start);
  return incidents;
}

std::string fault_phrase(const FaultGroup& group, bool with_count) {
  std::vector<std::string> asides;
  if (std::string number = number_of(group.first); !number.empty()) asides.push_back(std::move(number));
  if (with_count && group.count() > 1) asides.push_back(sprint("{} times", group.count()));
  const std::string_view what = group.meaning.what;
  if (asides.empty()) return std::string(what);
  if (what.ends_with(')') && number_of(group.first).empty())
    return sprint("{}, {})", what.substr(0, what.size() - 1), join(asides, ", "));
  return sprint("{} ({})", what, join(asides, ", "));
}

std::string place_of(const Entity& gpu) {
  if (gpu.index || gpu.pci_address.empty()) return gpu_label(gpu);
  return sprint("GPU {}{}{}", printable(gpu.pci_address), gpu.host.empty() ? "" : " on ", printable(gpu.host));
}

std::string advice_for(Remedy remedy, const Entity& gpu) {
  const std::string& vendor = gpu.vendor;
  const std::string which =
      gpu.pci_address.empty() && gpu.index ? std::to_string(*gpu.index) : word_to_paste(gpu.pci_address, "");
  switch (remedy) {
    case Remedy::None:
      return "Nothing needs doing now.";
    case Remedy::Watch:
      return "Work can go on. If it keeps coming, report it to the vendor.";
    case Remedy::RestartJob:
      return "Start the job again. The GPU needs no reset.";
    case Remedy::Reset:
      if (vendor == "nvidia") {
        return sprint("Stop the jobs on it and reset it, or reboot: sudo nvidia-smi --gpu-reset{}{}",
                      which.empty() ? "" : " -i ", which);
      }
      return vendor == "amd"
                 ? "Stop the jobs on it and reboot, so that bad pages are retired. 'amd-smi bad-pages' lists them."
                 : "Stop the jobs on it, and reboot.";
    case Remedy::Reboot:
      return "Move the jobs away, and power the machine off and on.";
    case Remedy::Replace:
      break;
  }
  return "Take the GPU out of service and ask the vendor to replace it. A reset does not cure this.";
}

std::vector<std::string> advice_for(const Incident& incident, const Entity* gpu) {
  const FaultGroup& main = *incident.main;
  const std::string vendor = vendor_of(main.first);
  const std::string hint(main.meaning.hint);
  if (incident.cause() == Cause::ApplicationFault) {
    return {hint.empty() ? how_to_find_the_bug(vendor) : hint,
            "Suspect the GPU only if programs that work elsewhere fail on this one."};
  }
  std::vector<std::string> advice;
  if (main.first.kind == FaultKind::Sxid && stands(incident.remedy())) {
    advice.emplace_back("Stop all GPU jobs and Fabric Manager, and reset every GPU and switch, or reboot.");
  } else if (incident.remedy() != Remedy::Watch || hint.empty()) {
    advice.push_back(advice_for(incident.remedy(),
                                gpu != nullptr ? *gpu : Entity{.pci_address = main.first.address, .vendor = vendor}));
  }
  if (!hint.empty()) advice.push_back(hint);
  if (incident.cause() == Cause::Timeout) {
    advice.emplace_back(
        "If one program does it, look for a kernel or shader that never ends. If many do, try a newer driver, and "
        "undo any overclock.");
  } else if (stands(incident.remedy()) && main.relapses > 0) {
    advice.emplace_back("Starting afresh has not cured it, so have the vendor test the hardware.");
  } else if (incident.cause() == Cause::MemoryFault && incident.remedy() >= Remedy::RestartJob) {
    advice.emplace_back("Go back to a checkpoint from before it. If it recurs, have the vendor test the GPU.");
  }
  return advice;
}

}  // namespace gpuwhy::diagnose
