#include "diagnose/resolve/summarize.h"

#include <set>
#include <tuple>

#include "base/text.h"
#include "diagnose/account/ledger.h"
#include "diagnose/account/owner_split.h"
#include "diagnose/notes.h"
#include "diagnose/phrases.h"
#include "diagnose/resolve/overrule.h"
#include "diagnose/thresholds.h"
#include "diagnose/window/process_kinds.h"

namespace gpuwhy::diagnose {
namespace {

// When one rank falls behind, its peers spin in a collective and read 100%. They lose the same time.
void add_waiting_peers(Finding& finding, const std::set<std::string>& gpus_with_gaps, const Run& run) {
  for (const GpuRun* peer : run.gpus_of(finding.job)) {
    const bool always_busy = at_least(peer->active.mean(Metric::Utilization), threshold::kWaitingPeer);
    const State state = peer->active.state();
    const bool may_be_waiting =
        is_surely_a_rank(peer->active) ||
        (!peer->active.tenants.empty() && state != State::ComputeBound && state != State::MemoryBound);
    if (always_busy && may_be_waiting && !gpus_with_gaps.contains(peer->gpu().id))
      finding.waiting_gpus.push_back(peer->whole.gpu);
  }
  finding.seconds_waited = finding.seconds_lost;
}

void tell_of_waiting_peers(Finding& finding, const Run& run) {
  const std::string laggard =
      finding.gpus.size() == 1 ? gpu_and_process(run.find(finding.gpus.front()->id)->active) : gpus_label(finding.gpus);
  finding.evidence.push_back(
      sprint("{} of the same job {} fully busy, as ranks do while they wait: the cause is on {}.",
             gpus_label(finding.waiting_gpus), finding.waiting_gpus.size() == 1 ? "reads" : "read", laggard));
}

bool are_alike(const Finding& group, const Finding& other, const Run& run) {
  if (group.gpus.empty() || other.gpus.empty()) return false;
  const auto kind = [](const Finding& finding) {
    return std::tie(finding.id, finding.cause, finding.severity, finding.suspected, finding.job);
  };
  if (kind(group) != kind(other) || concerns(group, other.gpus.front()->id)) return false;
  const double loss_apart = std::abs(group.seconds_lost / static_cast<double>(group.gpus.size()) - other.seconds_lost);
  const bool same_model = group.gpus.front()->name == other.gpus.front()->name;
  return !group.job.empty() || (group.id == FindingId::Hang && group.start <= other.end && other.start <= group.end) ||
         (group.id != FindingId::Hang && same_model && loss_apart <= threshold::kAlikeLoss * run.seconds);
}

// The one with the most at stake speaks for its group.
Findings group_alike(Findings findings, const Run& run) {
  rank(findings);
  Findings groups;
  std::vector<bool> figures_differ;
  for (Finding& finding : findings) {
    const auto group =
        std::ranges::find_if(groups, [&](const Finding& leader) { return are_alike(leader, finding, run); });
    if (group == groups.end()) {
      groups.push_back(std::move(finding));
      figures_differ.push_back(false);
      continue;
    }
    if (finding.summary != group->summary) figures_differ[group - groups.begin()] = true;
    group->gpus.push_back(finding.gpus.front());
    group->seconds_lost += finding.seconds_lost;
    group->start = std::min(group->start, finding.start);
    group->end = std::max(group->end, finding.end);
  }
  for (size_t i = 0; i < groups.size(); ++i) {
    Finding& group = groups[i];
    if (figures_differ[i])
      group.evidence.push_back(
          sprint("The figures are those of {}; the others are alike.", gpu_label(*group.gpus.front())));
    group.gpus.insert(group.gpus.end(), group.odd_gpus.begin(), group.odd_gpus.end());
    std::ranges::sort(group.gpus, {}, [](const EntityPtr& gpu) { return std::tie(gpu->host, gpu->index, gpu->id); });
  }
  return groups;
}

std::vector<Loss> apportion_and_group(Findings& findings, const Run& run) {
  std::set<std::string> gpus_with_gaps;
  for (const Finding& finding : findings) {
    if (is_in(FindingFamily::Gaps, finding)) gpus_with_gaps.insert(finding.gpus.front()->id);
  }
  for (Finding& finding : findings) {
    if (is_in(FindingFamily::Gaps, finding)) add_waiting_peers(finding, gpus_with_gaps, run);
  }
  std::vector<Loss> losses = apportion_losses(findings, run);
  findings = group_alike(std::move(findings), run);
  for (Finding& finding : findings) {
    // A log's first row stands for a stretch before it, which is no time to send anyone to.
    finding.start = std::max(finding.start, run.start);
    finding.end = std::max(finding.end, finding.start);
    if (is_in(FindingFamily::Gaps, finding) && !finding.waiting_gpus.empty()) tell_of_waiting_peers(finding, run);
  }
  rank(findings);
  return losses;
}

}  // namespace

Findings resolve(Findings findings, const Run& run) {
  drop_overruled(findings, run);
  apportion_and_group(findings, run);
  return findings;
}

Diagnosis summarize(Run run, Findings findings, const Assumptions& assumptions) {
  drop_overruled(findings, run);
  Findings ungrouped = findings;
  std::vector<Loss> losses = apportion_and_group(findings, run);

  std::vector<std::string> notes = notes_on(run);
  std::ranges::move(notes_on_owners(run), std::back_inserter(notes));
  Efficiency efficiency = assess_efficiency(run, assumptions.workload, assumptions.peak_tflops, notes);
  const auto& throughput = efficiency.throughput;
  const auto tokens_per_second =
      throughput && throughput->unit() == "tokens" ? std::optional(throughput->per_second) : std::nullopt;
  auto cost = assess_cost(run, assumptions.prices, tokens_per_second, findings, notes);
  const auto energy = kilowatt_hours(run, findings);
  auto owners = split_among_owners(run, assumptions.prices);
  return {std::move(run),   std::move(findings), std::move(efficiency), std::move(cost),  energy,
          std::move(notes), std::move(owners),   std::move(ungrouped),  std::move(losses)};
}

}  // namespace gpuwhy::diagnose
