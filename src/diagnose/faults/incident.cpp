#include "diagnose/faults/incident.h"

#include <algorithm>
#include <tuple>

#include "base/safe_text.h"
#include "base/text.h"

namespace gpuwhy::diagnose {
namespace {

// A lesser fault from this long before a worse one until this long after it is part of the same incident. Switches
// have been seen to notice a lost GPU 12 s late.
constexpr Duration kFaultLead = 10s;
constexpr Duration kFaultWake = 60s;

// What needs a reset comes before what does not, and among either a cause before its consequences. A timeout speaks
// for the bad command that led to it, since it is what the user sees.
auto weight_of(const FaultGroup& group) {
  const FaultMeaning& meaning = group.meaning;
  return std::tuple(needs_reset(meaning.remedy), !meaning.usually_follows, meaning.remedy,
                    meaning.cause != Cause::ApplicationFault, -group.start().time_since_epoch());
}

bool is_near(const Burst& burst, const FaultGroup& group) {
  return std::ranges::any_of(group.bursts, [&](const Burst& other) {
    return burst.start >= other.start - kFaultLead && burst.start <= other.end + kFaultWake;
  });
}

bool belongs_with(const FaultGroup& lesser, const FaultGroup& main) {
  if (lesser.before_start != main.before_start || lesser.first.host != main.first.host) return false;
  const bool same_device =
      lesser.gpu_id == main.gpu_id && (!main.gpu_id.empty() || lesser.first.address == main.first.address);
  // A switch loses its links to a GPU that has failed.
  const bool switch_saw_it =
      lesser.first.kind == FaultKind::Sxid &&
      (main.first.kind == FaultKind::Sxid || (needs_reset(main.meaning.remedy) && lesser.start() >= main.start()));
  if (!same_device && !switch_saw_it) return false;
  const auto near_main = [&](const Burst& burst) { return is_near(burst, main); };
  return lesser.meaning.usually_follows ? near_main(lesser.bursts.front())
                                        : std::ranges::all_of(lesser.bursts, near_main);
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

FaultCase case_of(const Incident& incident) {
  const FaultGroup& main = *incident.main;
  return {.cause = incident.cause(),
          .remedy = incident.remedy(),
          .vendor = vendor_of(main.first),
          .address = main.first.address,
          .hint = std::string(main.meaning.hint),
          .is_a_switchs = main.first.kind == FaultKind::Sxid,
          .has_relapsed = main.relapses > 0};
}

const FaultGroup* fault_behind(const FaultLog& log, std::string_view gpu_id, Time time) {
  for (const Incident& incident : incidents_in(log)) {
    const FaultGroup& main = *incident.main;
    if (main.gpu_id != gpu_id || main.fresh_start || main.start() > time + kFaultLead) continue;
    if (needs_reset(incident.remedy()) || (incident.remedy() == Remedy::RestartJob && time - main.end() <= kFaultWake))
      return &main;
  }
  return nullptr;
}

}  // namespace gpuwhy::diagnose
