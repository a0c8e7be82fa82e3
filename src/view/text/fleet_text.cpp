#include "view/text/fleet_text.h"

#include <algorithm>
#include <set>

#include "base/safe_text.h"
#include "base/text.h"
#include "base/units.h"
#include "model/jobs/owner_job.h"
#include "view/text/figures_text.h"

namespace gpuwhy::view {
namespace {

constexpr size_t kMostRanked = 10;
constexpr size_t kMostTold = 3;

std::string hours(double seconds) {
  return sprint("{:.{}f}", seconds / 3600, seconds < 36 ? 3 : seconds < 36000 ? 1 : 0);
}

double gpu_seconds(const diagnose::Run& run) {
  double seconds = 0;
  for (const diagnose::GpuRun& gpu : run.gpus) seconds += gpu.gpu().kind == EntityKind::Gpu ? gpu.whole.seconds : 0;
  return seconds;
}

std::vector<Cell> ranking_row(const diagnose::Diagnosis& diagnosis, double seconds, double cost,
                              std::vector<Cell> words) {
  std::vector<Cell> row{{hours(seconds), Tone::Strong},
                        {percent(ratio(seconds, gpu_seconds(diagnosis.run)).value_or(0))}};
  if (diagnosis.cost) row.push_back({diagnose::money(cost, diagnosis.cost->currency)});
  std::ranges::move(words, std::back_inserter(row));
  return row;
}

}  // namespace

size_t machine_count(const diagnose::Run& run) {
  std::set<std::string_view> hosts;
  for (const diagnose::GpuRun& gpu : run.gpus) hosts.insert(gpu.gpu().host);
  return hosts.size();
}

bool is_fleet(const diagnose::Run& run) {
  return run.gpus.size() > kMostGpusListed && run.gpus.front().gpu().host != run.gpus.back().gpu().host;
}

std::string owner_of(const Finding& finding, const diagnose::Run& run) {
  const diagnose::GpuRun* gpu = finding.gpus.empty() ? nullptr : run.find(finding.gpus.front()->id);
  if (gpu == nullptr || finding.job.empty() || gpu->active.processes.empty()) return shortened(finding.job.text(), 80);
  const Entity& process = gpu->active.processes.front().described();
  const std::string label = job_of(process.belongs_to).text();
  return label.empty() ? process_label(process) : shortened(label, 80);
}

Table loss_ranking(const diagnose::Diagnosis& diagnosis) {
  constexpr std::array kSeverityTones{Tone::Plain, Tone::Warning, Tone::Critical};
  std::vector<const Finding*> losses;
  for (const Finding& finding : diagnosis.findings) {
    if (!finding.suspected && finding.seconds_lost > 0) losses.push_back(&finding);
  }
  std::ranges::stable_sort(losses, std::greater{}, &Finding::seconds_lost);
  Table table{.header = {"GPU-hours lost", "Share", "Cause", "Job", "Where"}};
  if (diagnosis.cost) table.header.emplace(table.header.begin() + 2, "Cost");
  double other_seconds = 0;
  double other_cost = 0;
  for (const Finding* finding : losses) {
    if (table.rows.size() == kMostRanked) {
      other_seconds += finding->seconds_lost;
      other_cost += finding->cost_lost.value_or(0);
      continue;
    }
    const std::string owner = owner_of(*finding, diagnosis.run);
    const auto& where = finding->odd_gpus.empty() ? finding->gpus : finding->odd_gpus;
    table.rows.push_back(
        ranking_row(diagnosis, finding->seconds_lost, finding->cost_lost.value_or(0),
                    {{full_name(finding->id, finding->cause), kSeverityTones[static_cast<size_t>(finding->severity)]},
                     owner.empty() ? Cell{"(not known)", Tone::Faint} : Cell{owner},
                     {where.empty() ? "" : (finding->odd_gpus.empty() ? "" : "waits for ") + gpus_label(where)}}));
  }
  if (losses.size() > kMostRanked) {
    table.rows.push_back(ranking_row(diagnosis, other_seconds, other_cost,
                                     {{sprint("{} more", losses.size() - kMostRanked), Tone::Faint}, {}, {}}));
  }
  return table;
}

std::vector<const Finding*> findings_to_show(const Findings& findings) {
  std::set<std::pair<FindingId, Cause>> kinds;
  std::vector<const Finding*> told;
  for (const Finding& finding : findings) {
    const bool is_new_kind = kinds.emplace(finding.id, finding.cause).second;
    if (is_new_kind || (told.size() < kMostTold && finding.severity == Severity::Critical)) told.push_back(&finding);
  }
  return told;
}

std::string more_findings_sentence(const Findings& findings) {
  std::map<std::string_view, int> counts;
  for (const Finding& finding : findings) ++counts[name_of(finding.id)];
  const auto told = findings_to_show(findings);
  for (const Finding* finding : told) --counts[name_of(finding->id)];
  std::vector<std::string> parts;
  for (const auto& [id, count] : counts) {
    if (count > 0) parts.push_back(sprint("{} {}", count, id));
  }
  if (parts.empty()) return "";
  return sprint("There are more like these: {}. Add --job or --host to see one in full, or --json to see them all.",
                listed(parts));
}

Rows fleet_totals(const diagnose::Diagnosis& diagnosis) {
  GpuWindow all;
  double lost = 0;
  for (const diagnose::GpuRun& gpu : diagnosis.run.gpus) {
    for (size_t i = 0; i < all.states.size(); ++i) all.states[i] += gpu.whole.states[i];
  }
  for (const Finding& finding : diagnosis.findings) lost += finding.suspected ? 0 : finding.seconds_lost;
  Rows rows{{{"GPU-hours", Tone::Faint},
             {sprint("{}, of which up to {} were lost", hours(gpu_seconds(diagnosis.run)), hours(lost))}}};
  if (const std::string states = states_phrase(all); !states.empty())
    rows.push_back({{"States", Tone::Faint}, {states}});
  return rows;
}

diagnose::Run with_gpus_of_interest(const diagnose::Diagnosis& diagnosis) {
  std::set<std::string> chosen;
  const auto choose = [&](const std::vector<EntityPtr>& gpus, size_t most) {
    for (size_t i = 0; i < std::min(most, gpus.size()) && chosen.size() < kMostGpusListed; ++i)
      chosen.insert(gpus[i]->id);
  };
  for (const Finding* finding : findings_to_show(diagnosis.findings)) {
    for (const auto* gpus : {&finding->odd_gpus, &finding->gpus, &finding->waiting_gpus}) choose(*gpus, 1);
  }
  const diagnose::Run& whole = diagnosis.run;
  diagnose::Run run{.time_base = whole.time_base,
                    .start = whole.start,
                    .end = whole.end,
                    .seconds = whole.seconds,
                    .span_seconds = whole.span_seconds};
  std::vector<diagnose::GpuRun> gpus;
  for (const diagnose::GpuRun& gpu : whole.gpus) {
    if (chosen.empty() ? gpus.size() < kMostGpusListed : chosen.contains(gpu.gpu().id)) gpus.push_back(gpu);
  }
  run.gpus = diagnose::GpuRuns(std::move(gpus));
  return run;
}

}  // namespace gpuwhy::view
