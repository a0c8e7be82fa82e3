#include "diagnose/history/stretch_judge.h"

#include "diagnose/account/causes.h"

namespace gpuwhy::diagnose {
namespace {

// How much of a whole GPU a device stands for in one window.
struct Size {
  const GpuWindow* whole_gpu = nullptr;
  double share = 1;
};

// A GPU that is split stands only for what its instances leave. They go by their memory.
Size size_of(const GpuWindow& device, const Window& window) {
  const std::string& whole_id = device.gpu->parent.empty() ? device.gpu->id : device.gpu->parent;
  const GpuWindow* whole = nullptr;
  double instances = 0;
  for (const GpuWindow& other : window.gpus) {
    if (other.gpu->id == whole_id) whole = &other;
    if (other.gpu->parent == whole_id) instances += other.metrics.max(Metric::MemoryTotal).value_or(0);
  }
  if (whole == nullptr) return {&device};
  const double all = std::max(whole->metrics.max(Metric::MemoryTotal).value_or(0), instances);
  if (whole == &device) return {whole, 1 - ratio(instances, all).value_or(0)};
  return {whole, ratio(device.metrics.max(Metric::MemoryTotal), all).value_or(0)};
}

std::string key_of(const Portion& portion) {
  return portion.who ? owner_key(*portion.who) : std::string(name_of(portion.kind));
}

// What tells whose it is, without what would only make every summary larger.
EntityPtr in_brief(const EntityPtr& who) {
  if (!who) return nullptr;
  Entity brief = *who;
  brief.cpus.clear();
  brief.cgroup.clear();
  brief.details.clear();
  return share(std::move(brief));
}

}  // namespace

StretchJudge::StretchJudge(TimeBase time_base, Windower::Sink also) : engine_(time_base) {
  engine_.watch([this, also = std::move(also)](const Window& window) {
    observe(window);
    if (also) also(window);
  });
}

void StretchJudge::observe(const Window& window) {
  std::optional<Diagnosis> before;  // this window
  for (const GpuWindow& device : window.gpus) {
    const std::string& id = device.gpu->id;
    const std::vector<Portion> portions = portions_of(device);
    std::vector<std::string> keys;
    std::ranges::transform(portions, std::back_inserter(keys), key_of);

    Tenure& tenure = tenures_[id];
    if (std::ranges::none_of(keys, [&](const std::string& key) { return tenure.first_owners.contains(key); })) {
      if (tenure.whole_gpu) {
        if (!before) before = engine_.so_far();
        settle(id, *before);
        engine_.forget(id);
      }
      tenure = {.first_owners = {keys.begin(), keys.end()}};
    }

    const Size size = size_of(device, window);
    tenure.whole_gpu = size.whole_gpu->gpu;
    const auto watts = watts_of(*size.whole_gpu);
    for (size_t i = 0; i < portions.size(); ++i) {
      UsageShare& owner = tenure.owners[keys[i]];
      owner.party = name_of(portions[i].kind);
      if (!owner.who || owner.who->kind != EntityKind::Process) owner.who = portions[i].who;
      const double seconds = portions[i].share * size.share * device.seconds;
      owner.seconds += seconds;
      if (watts) owner.joules = owner.joules.value_or(0) + *watts * seconds;
    }
  }
}

void StretchJudge::settle(const std::string& id, const Diagnosis& diagnosis) {
  const GpuRun* gpu = diagnosis.run.find(id);
  if (gpu == nullptr) return;
  StretchVerdict& verdict = verdicts_[id];
  verdict.gpu = gpu->whole.gpu;
  std::ranges::copy_if(diagnosis.ungrouped, std::back_inserter(verdict.findings), [&](const Finding& finding) {
    return finding.needs_detail && !finding.suspected && !finding.gpus.empty() && finding.gpus.front()->id == id;
  });

  const Tenure& tenure = tenures_.at(id);
  StretchVerdict& of_whole_gpu = verdicts_[tenure.whole_gpu->id];
  of_whole_gpu.gpu = tenure.whole_gpu;
  const bool was_free = tenure.first_owners.contains(std::string(name_of(PartKind::Nobody)));
  const std::vector<CauseShare> causes = split_by_cause(*gpu, diagnosis.losses, was_free);
  for (const auto& [key, owner] : tenure.owners) {
    if (owner.seconds <= 0) continue;
    const EntityPtr who = in_brief(owner.who);
    for (const CauseShare& cause : causes) {
      of_whole_gpu.usage.push_back({owner.party, who, cause.cause, owner.seconds * cause.of_time,
                                    owner.joules ? std::optional(*owner.joules * cause.of_energy) : std::nullopt});
    }
  }
}

std::map<std::string, StretchVerdict> StretchJudge::finish() {
  const Diagnosis diagnosis = engine_.finish();
  for (const auto& [id, tenure] : tenures_) settle(id, diagnosis);
  return std::move(verdicts_);
}

}  // namespace gpuwhy::diagnose
