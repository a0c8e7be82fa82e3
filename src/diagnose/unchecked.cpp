#include "diagnose/unchecked.h"

#include <algorithm>
#include <array>
#include <set>

#include "diagnose/kernels/traced.h"
#include "diagnose/window/process_kinds.h"

namespace gpuwhy::diagnose {
namespace {

constexpr auto kNames = std::to_array<std::pair<Evidence, std::string_view>>({
    {Evidence::Utilization, "utilization"},
    {Evidence::Power, "power"},
    {Evidence::Clocks, "clocks"},
    {Evidence::Throttling, "throttle-reasons"},
    {Evidence::Memory, "memory"},
    {Evidence::Temperature, "temperature"},
    {Evidence::Counters, "counters"},
    {Evidence::Processes, "processes"},
    {Evidence::Host, "host"},
    {Evidence::Links, "links"},
    {Evidence::Traffic, "link-traffic"},
    {Evidence::ServerMetrics, "server-metrics"},
    {Evidence::Trace, "trace"},
});

Evidence lacking(const FindingInfo& row, Evidence present) {
  if (row.is_in_traces && has_all(present, Evidence::Trace)) return Evidence::None;
  const bool has_stand_in = row.stand_in != Evidence::None && has_all(present, row.stand_in);
  const Evidence only_utilization = has_all(row.needs, Evidence::Utilization) ? Evidence::Utilization : Evidence::None;
  return without(has_stand_in ? only_utilization : row.needs, present);
}

bool may_communicate(const Run& run) {
  return run.gpus.size() > 1 ||
         std::ranges::any_of(run.gpus, [](const GpuRun& gpu) { return is_surely_a_rank(gpu.active); });
}

bool has_an_unread_server(const Run& run) {
  return std::ranges::any_of(
      run.gpus, [&](const GpuRun& gpu) { return runs_a_model_server(gpu.active) && run.server_on(gpu) == nullptr; });
}

}  // namespace

std::vector<Unchecked> unchecked_findings(const Run& run, const Findings& found) {
  const bool any_worked = std::ranges::any_of(run.gpus, [](const GpuRun& gpu) { return gpu.work.has_value(); });
  std::set<Evidence> coverages;
  for (const GpuRun& gpu : run.gpus) {
    if (gpu.work || !any_worked) coverages.insert(gpu.whole.coverage().evidence);
  }
  if (coverages.empty()) coverages.insert(Evidence::None);
  std::vector<Unchecked> unchecked;
  for (const FindingInfo& row : all_findings()) {
    if (row.horizon == Horizon::Watch || std::ranges::count(found, row.id, &Finding::id) > 0) continue;
    if (row.id == FindingId::CommunicationBound && !may_communicate(run)) continue;
    // A second's grace, so that watching for exactly that long is enough.
    Unchecked entry{
        .id = row.id,
        .lacks_time = run.seconds + 1 < to_seconds(row.needs_time) && !(row.is_in_traces && is_only_traces(run))};
    for (const Evidence present : coverages) entry.lacks = entry.lacks | lacking(row, present);
    if (row.id == FindingId::ServerSaturated && has_an_unread_server(run)) entry.lacks = Evidence::ServerMetrics;
    if (entry.lacks != Evidence::None || entry.lacks_time) unchecked.push_back(entry);
  }
  return unchecked;
}

std::vector<std::string_view> needs_of(const Unchecked& unchecked) {
  std::vector<std::string_view> names;
  for (const auto& [evidence, name] : kNames) {
    if (has_all(unchecked.lacks, evidence)) names.push_back(name);
  }
  if (unchecked.lacks_time) names.emplace_back("time");
  return names;
}

}  // namespace gpuwhy::diagnose
