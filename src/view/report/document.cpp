#include "view/report/document.h"

#include "base/safe_text.h"
#include "base/text.h"
#include "base/units.h"
#include "view/json/json.h"
#include "view/report/history_json.h"
#include "view/report/json_text.h"
#include "view/report/tables.h"
#include "view/text/compare_text.h"
#include "view/text/explanation.h"
#include "view/text/figures_text.h"
#include "view/text/fleet_text.h"

namespace gpuwhy::view {
namespace {

using json_text::array;
using json_text::number;
using json_text::object;

std::string finding_json(const Finding& finding, Time origin) {
  return object({{"id", json_string(name_of(finding.id))},
                 {"from", number(to_seconds(finding.start - origin))},
                 {"to", number(to_seconds(finding.end - origin))}});
}

std::string verdicts_json(const Explanation& explanation, Time origin) {
  std::vector<std::string> verdicts;
  verdicts.reserve(explanation.verdicts.size());
  for (const Verdict& verdict : explanation.verdicts) {
    verdicts.push_back(object({{"headline", json_text::cell(verdict.headline)},
                               {"finding", verdict.finding != nullptr ? finding_json(*verdict.finding, origin) : ""},
                               {"grade", json_string(verdict.grade)},
                               {"why", json_string(verdict.why)},
                               {"advice", json_text::strings(verdict.advice)},
                               {"worth", json_string(verdict.worth)}}));
  }
  return array(verdicts);
}

std::string share_json(std::string_view name, double share, double seconds, const std::string& cost = "") {
  return object({{"name", json_string(name)},
                 {"share", number(share)},
                 {"percent", json_string(percent(share))},
                 {"time", json_string(human_duration(seconds))},
                 {"cost", json_string(cost)}});
}

// All the GPUs' time, by state.
std::string states_json(const diagnose::Run& run) {
  StateSeconds seconds{};
  double total = 0;
  for (const diagnose::GpuRun& gpu : run.gpus) {
    for (size_t i = 0; i < seconds.size(); ++i) {
      seconds[i] += gpu.whole.states[i];
      total += gpu.whole.states[i];
    }
  }
  std::vector<std::string> states;
  for (size_t i = 0; i < seconds.size(); ++i) {
    if (seconds[i] > 1e-3) states.push_back(share_json(name_of(static_cast<State>(i)), seconds[i] / total, seconds[i]));
  }
  return array(states);
}

// The ledger has shared out the time, so these add up.
std::string losses_json(const diagnose::Diagnosis& diagnosis, const Explanation& explanation) {
  const double total = diagnosis.run.seconds * static_cast<double>(diagnosis.run.gpus.size());
  std::vector<std::string> losses;
  for (size_t i = 0; i < explanation.verdicts.size() && total > 0; ++i) {
    const Verdict& verdict = explanation.verdicts[i];
    if (verdict.worth.empty()) continue;
    const Finding& finding = *verdict.finding;
    const std::string cost =
        diagnosis.cost && finding.cost_lost ? diagnose::money(*finding.cost_lost, diagnosis.cost->currency) : "";
    losses.push_back(
        object({{"verdict", number(static_cast<double>(i))},
                {"part", share_json(name_of(finding.id), finding.seconds_lost / total, finding.seconds_lost, cost)}}));
  }
  return array(losses);
}

std::string run_json(const ReportedRun& reported) {
  const auto& [diagnosis, source, history] = reported;
  const std::optional<diagnose::Run> few =
      is_fleet(diagnosis.run) ? std::optional(with_gpus_of_interest(diagnosis)) : std::nullopt;
  const diagnose::Run& run = few ? *few : diagnosis.run;
  const Explanation explanation = explanation_of(diagnosis, source);
  const Figures figures = figures_of(diagnosis);
  std::vector<std::string> notes = diagnosis.notes;
  if (few)
    notes.push_back(sprint("The charts and tables show {} of the {} GPUs, chosen from the findings.", run.gpus.size(),
                           diagnosis.run.gpus.size()));
  if (!history.processes().is_complete())
    notes.push_back(sprint("Only the {} processes that were seen for longest are listed.", ProcessLog::kMostShown));
  return object({{"name", json_string(report_name(reported))},
                 {"simulated", source.simulated ? "true" : "false"},
                 {"heading", json_text::strings(explanation.heading)},
                 {"verdicts", verdicts_json(explanation, history.grid().start())},
                 {"ranking", json_text::table(explanation.ranking)},
                 {"states", states_json(diagnosis.run)},
                 {"losses", losses_json(diagnosis, explanation)},
                 {"totals", json_text::rows(figures.totals)},
                 {"phases", json_text::table(figures.phases)},
                 {"phases_of", json_string(figures.phases_of)},
                 {"gpus", json_text::table(figures.gpus)},
                 {"hardware", json_text::table(hardware_table(run))},
                 {"processes", json_text::table(process_table(history, run))},
                 {"notes", json_text::strings(notes)},
                 {"history", run.seconds > 0 && !run.gpus.empty() ? history_json(history, run) : ""}});
}

}  // namespace

std::string report_name(const ReportedRun& run) {
  const auto& gpus = run.diagnosis.run.gpus;
  if (run.source.kind == "live" && machine_count(run.diagnosis.run) == 1 && !gpus.front().gpu().host.empty())
    return printable(gpus.front().gpu().host);
  return printable(base_name(run.source.name));
}

std::string report_document(const ReportedRun& run, std::string_view version) {
  return object({{"version", json_string(version)}, {"runs", array({run_json(run)})}});
}

std::string comparison_document(const diagnose::Comparison& comparison, const std::string& currency,
                                const ReportedRun& before, const ReportedRun& after, std::string_view version) {
  const ComparisonWords words = words_for(comparison, currency);
  // With their folders, which may be all that tells the two apart.
  return object({{"version", json_string(version)},
                 {"comparison", object({{"sources", json_text::strings({before.source.name, after.source.name})},
                                        {"headline", json_text::cell(words.headline)},
                                        {"changes", json_text::table(words.changes)},
                                        {"remarks", json_text::rows(words.remarks)}})},
                 {"runs", array({run_json(before), run_json(after)})}});
}

}  // namespace gpuwhy::view
