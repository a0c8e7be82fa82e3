#include "diagnose/resolve/summarize.h"

#include "diagnose/account/ledger.h"
#include "diagnose/account/owner_split.h"
#include "diagnose/notes.h"
#include "diagnose/resolve/grouping.h"
#include "diagnose/resolve/overrule.h"
#include "diagnose/resolve/waiting_ranks.h"

namespace gpuwhy::diagnose {
namespace {

std::vector<Loss> apportion_and_group(Findings& findings, const Run& run) {
  fold_waiting_ranks(findings);
  add_waiting_peers(findings, run);
  std::vector<Loss> losses = apportion_losses(findings, run);
  findings = group_alike(std::move(findings), run);
  return losses;
}

// No longer watch can confirm a suspicion then. A hang's detector says this itself.
void note_the_jobs_end(Findings& findings, const Run& run) {
  if (!run.job.exit_status()) return;
  for (Finding& finding : findings) {
    if (finding.suspected && finding.id != FindingId::Hang) finding.facts.set(Fact::HasJobEnded, true);
  }
}

// Of the model's size, what the user says comes before what the server does. Its tokens cost only its own GPUs.
void reconcile(ServerFigures& server, const Efficiency& efficiency, std::optional<Cost>& cost) {
  if (const auto& model = efficiency.model; model && model->mbu)
    server.mbu = *model->mbu <= 1 ? model->mbu : std::nullopt;
  if (cost && !server.server->gpus.empty()) cost->per_million_tokens = server.cost_per_million_tokens;
}

}  // namespace

Findings resolve(Findings findings, const Run& run) {
  drop_overruled(findings, run);
  apportion_and_group(findings, run);
  return findings;
}

Diagnosis summarize(Run run, Findings findings, Findings withheld, const Assumptions& assumptions) {
  drop_overruled(findings, run);
  note_the_jobs_end(findings, run);
  Findings ungrouped = findings;
  std::vector<Loss> losses = apportion_and_group(findings, run);

  Assessment assessment = assess(run, findings, withheld);
  std::vector<std::string> notes = notes_on(run, assessment.overall.verdict);
  std::ranges::move(notes_on_owners(run), std::back_inserter(notes));
  Efficiency efficiency = assess_efficiency(run, assumptions.workload, assumptions.peak_tflops, notes);
  const auto& throughput = efficiency.throughput;
  const auto tokens_per_second =
      throughput && throughput->unit() == "tokens" ? std::optional(throughput->per_second) : std::nullopt;
  auto cost = assess_cost(run, assumptions.prices, tokens_per_second, findings, notes);
  std::vector<ServerFigures> servers = figures_of_servers(run, assumptions.prices);
  if (efficiency.is_the_servers) reconcile(servers.front(), efficiency, cost);
  const auto energy = kilowatt_hours(run, findings);
  auto owners = split_among_owners(run, assumptions.prices);
  return {std::move(run),        std::move(findings), std::move(efficiency), std::move(cost),   energy,
          std::move(notes),      std::move(owners),   std::move(ungrouped),  std::move(losses), std::move(withheld),
          std::move(assessment), std::move(servers)};
}

}  // namespace gpuwhy::diagnose
