#include "collect/kernel/kernel_log.h"

#include <algorithm>
#include <set>

#include "base/text.h"
#include "collect/kernel/kmsg.h"
#include "model/faults/fault_catalogue.h"

namespace gpuwhy::collect {
namespace {

constexpr size_t kMostStanding = 256;

// Empty if it is none of the sample's GPUs.
std::string gpu_of(const Fault& fault, const Sample& sample) {
  std::vector<const Entity*> matches;
  for (const Observation& observation : sample.observations) {
    const Entity& gpu = *observation.entity;
    if (gpu.kind != EntityKind::Gpu) continue;
    // Older amdgpu messages name no GPU, which is no doubt where there is only one.
    if (fault.address.empty() ? gpu.vendor == vendor_of(fault) && fault.kind != FaultKind::FreshStart
                              : gpu.pci_address == fault.address)
      matches.push_back(&gpu);
  }
  return matches.size() == 1 ? matches.front()->id : "";
}

bool has_the_drivers_answer(const Sample& sample) {
  return std::ranges::any_of(sample.observations, [](const Observation& one) { return is_device(*one.entity); }) ||
         std::ranges::any_of(sample.events, [](const Event& event) {
           return event.kind == EventKind::DriverStalled || event.kind == EventKind::DriverCrashed;
         });
}

// Past faults that leave a GPU unfit, and of a storm only the start.
std::vector<Fault> still_standing(std::vector<Fault> history) {
  std::vector<Fault> standing;
  std::set<std::tuple<std::string, FaultKind, int64_t>> kinds;
  for (Fault& fault : history) {
    if (!needs_reset(meaning_of(fault).remedy) || standing.size() == 2 * kMostStanding) continue;
    const bool is_new = kinds.emplace(fault.address, fault.kind, fault.code).second;
    if (is_new || standing.size() < kMostStanding) standing.push_back(std::move(fault));
  }
  return standing;
}

class KernelLog final : public SideReader {
 public:
  KernelLog(Kmsg kmsg, Time now) : kmsg_(std::move(kmsg)), standing_(still_standing(kmsg_.read_history(now))) {}

  void read(Sample& sample) override {
    // Until the driver has listed its GPUs or failed to, an address cannot be matched to one. The log will keep.
    if (!told_ && !has_the_drivers_answer(sample)) return;
    tell_of_standing_faults(sample);
    for (const Fault& fault : kmsg_.read_news(sample.time)) {
      std::string gpu = gpu_of(fault, sample);
      // The log is the whole machine's. What programs do to GPUs that we were not given is their own affair.
      const bool on_anothers_gpu = gpu.empty() && !fault.address.empty() && fault.kind != FaultKind::Sxid;
      if (on_anothers_gpu && !needs_reset(meaning_of(fault).remedy)) continue;
      sample.events.push_back(event_of(fault, std::move(gpu)));
    }
  }

 private:
  // Again for each process that comes to the GPU: whoever follows one job drops a GPU's events until that job is on it.
  void tell_of_standing_faults(Sample& sample) {
    const bool first = !std::exchange(told_, true);
    if (standing_.empty()) return;
    std::set<std::string> clients;
    std::set<std::string> newly_used;
    for (const Observation& observation : sample.observations) {
      if (observation.entity->kind != EntityKind::Client) continue;
      clients.insert(observation.entity->id);
      if (!clients_.contains(observation.entity->id)) newly_used.insert(observation.entity->gpu);
    }
    clients_ = std::move(clients);
    if (!first && newly_used.empty()) return;
    for (const Fault& fault : standing_) {
      std::string gpu = gpu_of(fault, sample);
      if (fault.kind == FaultKind::InitFailed && !gpu.empty()) continue;  // it has started since
      if (first || newly_used.contains(gpu)) sample.events.push_back(event_of(fault, std::move(gpu)));
    }
  }

  Kmsg kmsg_;
  std::vector<Fault> standing_;
  std::set<std::string> clients_;
  bool told_ = false;
};

}  // namespace

std::unique_ptr<SideReader> open_kernel_log(const LiveOptions& options, const os::Clock& clock,
                                            const std::string& /*host*/) {
  if (!options.focus.everything_else) return nullptr;
  auto kmsg = Kmsg::open(options.sysroot);
  // Most distributions keep it from ordinary users. `doctor` says so.
  if (!kmsg) return nullptr;
  return std::make_unique<KernelLog>(std::move(*kmsg), clock.now());
}

}  // namespace gpuwhy::collect
