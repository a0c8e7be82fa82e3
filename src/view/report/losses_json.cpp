#include "view/report/losses_json.h"

#include "base/units.h"
#include "view/report/history_json.h"
#include "view/text/figures_text.h"
#include "view/text/fleet_text.h"

namespace gpuwhy::view {
namespace {

struct LossSum {
  std::string_view name;
  double seconds = 0;
  double cost = 0;
};

Json share_json(std::string_view name, double share, double seconds, const std::string& cost = "") {
  return Json::object({{"name", name},
                       {"share", report_number(share)},
                       {"percent", percent(share)},
                       {"time", human_duration(seconds)},
                       {"cost", cost}});
}

// A GPU that is split into MIG instances counts as those.
double device_seconds(const diagnose::Run& run) {
  double seconds = 0;
  for (const diagnose::GpuRun& gpu : run.gpus)
    seconds += run.gpus.instances_of(gpu.gpu().id).empty() ? gpu.whole.seconds : 0;
  return seconds;
}

}  // namespace

Json states_json(const diagnose::Run& run) {
  if (!is_fleet(run) && std::ranges::any_of(run.gpus, has_misleading_states)) return Json::array();
  StateSeconds seconds{};
  double total = 0;
  for (const diagnose::GpuRun& gpu : run.gpus) {
    for (size_t i = 0; i < seconds.size(); ++i) {
      seconds[i] += gpu.whole.states[i];
      total += gpu.whole.states[i];
    }
  }
  Json states = Json::array();
  for (size_t i = 0; i < seconds.size(); ++i) {
    if (seconds[i] > 1e-3) states.push(share_json(name_of(static_cast<State>(i)), seconds[i] / total, seconds[i]));
  }
  return states;
}

// It counts the same findings as `Cost::lost`, whether or not the page has room to show each. The ledger has shared
// out the time, so they add up.
Json losses_json(const diagnose::Diagnosis& diagnosis) {
  std::vector<LossSum> kinds;
  LossSum all{"Total"};
  for (const Finding& finding : diagnosis.findings) {
    if (finding.suspected || finding.seconds_lost <= 0) continue;
    const auto same = std::ranges::find(kinds, name_of(finding.id), &LossSum::name);
    for (LossSum* sum : {same == kinds.end() ? &kinds.emplace_back(LossSum{name_of(finding.id)}) : &*same, &all}) {
      sum->seconds += finding.seconds_lost;
      sum->cost += finding.cost_lost.value_or(0);
    }
  }
  const double seconds = device_seconds(diagnosis.run);
  if (kinds.empty() || seconds <= 0) return Json::omitted();
  std::ranges::stable_sort(kinds, std::greater{}, &LossSum::seconds);
  const auto& cost = diagnosis.cost;
  const bool is_priced = cost && cost->total > 0;
  const auto share_of = [&](const LossSum& sum) { return is_priced ? sum.cost / cost->total : sum.seconds / seconds; };
  const auto part_json = [&](const LossSum& sum) {
    return share_json(sum.name, share_of(sum), sum.seconds, is_priced ? diagnose::money(sum.cost, cost->currency) : "");
  };
  double rounded_rows = 0;
  for (const LossSum& kind : kinds) rounded_rows += std::nearbyint(100 * share_of(kind));
  if (rounded_rows != std::nearbyint(100 * share_of(all))) all.name = "Total (the rows are rounded)";
  return Json::object({{"kinds", Json::array(kinds, part_json)}, {"total", part_json(all)}});
}

}  // namespace gpuwhy::view
