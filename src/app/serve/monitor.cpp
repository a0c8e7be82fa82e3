#include "app/serve/monitor.h"

#include "publish/metrics/native.h"

namespace gpuwhy::app {
namespace {

constexpr Duration kMemory = 1h;
constexpr Duration kJudgeEvery = 3900ms;   // half as often as for a person at a terminal: it is a quarter of our CPU
constexpr Duration kPassingFault = 10min;  // for which a fault that leaves the GPU fit stays a finding

// Until a stall is certain, the tracker still has the seconds before it.
void drop_stale_values(diagnose::GpuStatus& gpu) {
  const auto why = gpu.missing.find(Metric::MemoryUsed);
  if (why == gpu.missing.end() || why->second != Absence::Stale) return;
  for (const auto& [metric, value] : std::exchange(gpu.metrics, {})) gpu.missing[metric] = Absence::Stale;
}

std::vector<publish::FindingChange> changes_between(const Findings& before, const Findings& after) {
  std::vector<publish::FindingChange> changes;
  const auto add_those_missing = [&](const Findings& from, const Findings& in, bool began) {
    for (const Finding& finding : from) {
      const auto is_it = [&](const Finding& other) {
        return !other.suspected && diagnose::is_same_trouble(finding, other);
      };
      if (!finding.suspected && std::ranges::none_of(in, is_it)) changes.push_back({finding, began});
    }
  };
  add_those_missing(before, after, false);
  add_those_missing(after, before, true);
  return changes;
}

}  // namespace

void Monitor::keep_baselines(const std::string& folder, Duration stretch) {
  stretch_ = stretch;
  if (folder.empty()) baselines_.reset();
  if (!folder.empty() && !baselines_) baselines_ = std::make_unique<BaselineKeeper>(folder);
}

void Monitor::start_afresh() {
  status_ = {};
  current_.emplace(TimeBase::Utc, kMemory);
}

void Monitor::add(const Sample& sample) {
  machine_ = {sample.time};
  std::ranges::copy_if(sample.observations, std::back_inserter(machine_.observations), [](const Observation& one) {
    const EntityKind kind = one.entity->kind;
    return kind == EntityKind::Host || kind == EntityKind::Sensor || kind == EntityKind::Job;
  });
  status_.add(sample);
  current_->add(sample, kJudgeEvery);
  totals_.add(sample);
  windower_.add(sample, [this](const Window& window) {
    totals_.add(window);
    owners_.add(window);
    stopped_.add(window);
    if (baselines_) baselines_->add(window, stretch_);
  });
}

Findings Monitor::findings() const {
  Findings findings = current_->shown();
  const Findings stopped = stopped_.findings();
  std::erase_if(findings, [&](const Finding& finding) {
    const auto says_more = [&](const Finding& other) { return concerns(other, finding.gpus.front()->id); };
    if (finding.id == FindingId::IdleHeld) return std::ranges::any_of(stopped, says_more);
    return finding.id == FindingId::GpuFault && finding.severity < Severity::Critical &&
           machine_.time - finding.end > kPassingFault;
  });
  // A rank that stops while the others spin is part of their hang.
  std::ranges::copy_if(stopped, std::back_inserter(findings), [&, all = findings](const Finding& finding) {
    return std::ranges::none_of(all, [&](const Finding& other) {
      return other.id == FindingId::Hang && !other.suspected && concerns(other, finding.gpus.front()->id);
    });
  });
  if (baselines_) std::ranges::move(baselines_->findings(), std::back_inserter(findings));
  std::ranges::stable_sort(findings, std::greater{}, &Finding::severity);
  return findings;
}

publish::Publication Monitor::publication(Duration clock_step) {
  publish::Publication publication{.time = machine_.time + clock_step,
                                   .started = started_,
                                   .gpus = diagnose::with_instances(status_.gpus()),
                                   .totals = totals_.totals(),
                                   .findings = findings()};
  for (diagnose::GpuStatus& gpu : publication.gpus) drop_stale_values(gpu);
  for (Finding& finding : publication.findings) {
    finding.start += clock_step;
    finding.end += clock_step;
  }
  publication.host = !publication.gpus.empty()        ? publication.gpus.front().gpu->host
                     : !machine_.observations.empty() ? machine_.observations.front().entity->host
                                                      : "";
  publication.changes = changes_between(published_, publication.findings);
  published_ = publication.findings;
  return publication;
}

void Monitor::add_families(publish::FamilySet& families, const publish::Publication& publication,
                           const std::vector<publish::Alert>& firing) const {
  for (const diagnose::GpuStatus& gpu : publication.gpus) {
    publish::add_gpu_families(families, gpu, publication.totals.at(gpu.gpu->id));
    owners_.add_to(families, gpu);
  }
  publish::add_machine_families(families, machine_);
  publish::add_finding_families(families, publication, firing);
}

}  // namespace gpuwhy::app
