#include "view/report/document.h"

#include "base/json_writer.h"
#include "base/safe_text.h"
#include "base/text.h"
#include "base/units.h"
#include "view/json/stacks_json.h"
#include "view/report/flames_json.h"
#include "view/report/history_json.h"
#include "view/report/losses_json.h"
#include "view/report/tables.h"
#include "view/text/alike.h"
#include "view/text/compare_text.h"
#include "view/text/explanation.h"
#include "view/text/figures_text.h"
#include "view/text/fleet_text.h"
#include "view/text/time_text.h"

namespace gpuwhy::view {
namespace {

Json cell_json(const Cell& cell) {
  constexpr std::array kTones{"plain", "strong", "faint", "good", "warning", "critical"};
  return Json::object({{"text", cell.text}, {"tone", kTones[static_cast<size_t>(cell.tone)]}});
}

Json rows_json(const Rows& rows) {
  return Json::array(rows, [](const std::vector<Cell>& row) { return Json::array(row, cell_json); });
}

Json table_json(const Table& whole) {
  const Table kept = without_empty_columns(whole);
  return Json::object({{"header", kept.header}, {"rows", rows_json(kept.rows)}});
}

Json titled_table_json(const TitledTable& titled) {
  return Json::object(
      {{"title", titled.title}, {"table", table_json(titled.table)}, {"caption", trim(titled.caption)}});
}

Json timed_table_json(const TimedTable& timed, const History& history) {
  const auto time_json = [&](const RowTime& time) {
    return Json::object({{"gpus", Json::array(std::array{time.gpu}, [](size_t gpu) { return Json(gpu); })},
                         {"first", time.spells.empty() ? Json::omitted() : report_time(time.first, history)},
                         {"spells", spells_json(time.spells, history)}});
  };
  Json table = table_json(timed.table);
  table.set("times", Json::array(timed.times, time_json));
  return table;
}

Json finding_place_json(const Finding& finding, const diagnose::Run& run, const History& history) {
  Json gpus = Json::array();
  for (const auto* group : {&finding.gpus, &finding.waiting_gpus, &finding.odd_gpus}) {
    for (const EntityPtr& gpu : *group) {
      if (const diagnose::GpuRun* shown = run.find(gpu->id)) gpus.push(shown - &run.gpus.front());
    }
  }
  return Json::object({{"id", name_of(finding.id)},
                       {"cause", name_of(finding.cause)},
                       {"gpus", std::move(gpus)},
                       {"from", report_time(finding.start, history)},
                       {"to", report_time(finding.end, history)}});
}

// The page itself puts alike findings on one card. GPUs that are only in the same doubt are put together here.
std::vector<Statement> with_plain_folded(const std::vector<Statement>& all) {
  const auto is_plain = [](const Statement& statement) { return statement.finding == nullptr; };
  const auto first = std::ranges::find_if(all, is_plain);
  const auto last = std::find_if_not(first, all.end(), is_plain);
  std::vector<Statement> statements(all.begin(), first);
  statements.reserve(all.size());
  for (Statement& statement : with_alike_folded({first, last})) {
    if (!statement.also.empty()) statement.why += " Also: " + join(statement.also, " ");
    statements.push_back(std::move(statement));
  }
  statements.insert(statements.end(), last, all.end());
  return statements;
}

Json verdicts_json(const Explanation& explanation, const diagnose::Run& run, const History& history) {
  return Json::array(with_plain_folded(explanation.verdicts), [&](const Statement& verdict) {
    return Json::object(
        {{"headline", cell_json(verdict.headline)},
         {"finding", verdict.finding != nullptr ? finding_place_json(*verdict.finding, run, history) : Json::omitted()},
         {"grade", verdict.grade},
         {"why", verdict.why},
         {"where", verdict.finding != nullptr ? where_json(verdict.finding->where) : Json::array()},
         {"advice", verdict.advice},
         {"worth", verdict.worth}});
  });
}

// The table's own text for each figure, by its name. The charts repeat it.
Json compared_figures_json(const diagnose::Comparison& comparison, const Table& changes) {
  Json figures = Json::object();
  for (size_t i = 0; i < comparison.changes.size(); ++i)
    figures.set(comparison.changes[i].name, std::vector{changes.rows.at(i)[1].text, changes.rows.at(i)[2].text});
  return figures;
}

Json run_json(const ReportedRun& reported) {
  const auto& [diagnosis, source, history] = reported;
  const std::optional<diagnose::Run> few =
      is_fleet(diagnosis.run) ? std::optional(with_gpus_of_interest(diagnosis)) : std::nullopt;
  const diagnose::Run& run = few ? *few : diagnosis.run;
  const Explanation explanation = explanation_of(diagnosis, source);
  constexpr size_t kMostTracedRows = 25;
  const Figures figures = figures_of(diagnosis, {}, kMostTracedRows);
  std::vector<std::string> notes = explanation.notes;
  if (few)
    notes.push_back(sprint("The charts and tables show {} of the {} GPUs. GPUs with findings were chosen first.",
                           run.gpus.size(), diagnosis.run.gpus.size()));
  if (!history.processes().is_complete())
    notes.push_back(sprint("This page shows only the {} processes that ran for longest.", ProcessLog::kMostShown));
  constexpr size_t kMostServersCharted = 8;
  const Servers& servers = diagnosis.servers;
  if (servers.size() > kMostServersCharted)
    notes.push_back(sprint("The charts show the {} servers with the longest queues.", kMostServersCharted));
  if (std::string note = one_scrape_note(servers); !note.empty()) notes.push_back(std::move(note));
  const bool has_history = run.seconds > 0 && (!run.gpus.empty() || !servers.empty());
  Json charted = has_history ? history_json(history, run, busiest(servers, kMostServersCharted)) : Json::omitted();
  if (has_history)
    charted.set("first_reading", report_time(is_watched(source) ? history.grid().start() : run.start, history));
  return Json::object(
      {{"name", report_name(reported)},
       {"simulated", source.simulated},
       {"heading", explanation.heading},
       {"verdicts", verdicts_json(explanation, run, history)},
       {"ranking", table_json(explanation.ranking)},
       {"servers", servers.empty() ? Json::omitted() : table_json(servers_table(servers, ServerTitles::Full))},
       {"states", states_json(diagnosis.run)},
       {"losses", losses_json(diagnosis)},
       {"totals", rows_json(figures.totals)},
       {"traced", Json::array(figures.traced, titled_table_json)},
       {"flames", flames_json(history.profiles())},
       {"phases", timed_table_json(phase_table(figures.phases), history)},
       {"phases_of", figures.phases.whose},
       {"gpus", table_json(figures.gpus)},
       {"hardware", table_json(hardware_table(run))},
       {"processes", timed_table_json(process_table(history, run), history)},
       {"notes", notes},
       {"history", std::move(charted)}});
}

}  // namespace

std::string report_name(const ReportedRun& run) {
  const auto& gpus = run.diagnosis.run.gpus;
  if (run.source.kind == SourceKind::Live && machine_count(run.diagnosis.run) == 1 && !gpus.front().gpu().host.empty())
    return printable(gpus.front().gpu().host);
  return printable(base_name(run.source.name));
}

std::string report_document(const ReportedRun& run, std::string_view version) {
  return Json::object({{"version", version}, {"runs", Json::array(std::array{run}, run_json)}}).compact();
}

std::string comparison_document(const diagnose::Comparison& comparison, const std::string& currency,
                                const ReportedRun& before, const ReportedRun& after, std::string_view version) {
  ComparisonWords words = words_for(comparison, currency);
  if (!words.coverage.empty()) words.remarks.insert(words.remarks.begin(), {{"Scope", Tone::Faint}, {words.coverage}});
  // With their folders, which may be all that tells the two apart.
  return Json::object({{"version", version},
                       {"comparison",
                        Json::object({{"sources", std::vector{before.source.name, after.source.name}},
                                      {"headline", cell_json(words.headline)},
                                      {"changes", table_json(words.changes)},
                                      {"figures", compared_figures_json(comparison, words.changes)},
                                      {"kernels", words.kernels ? titled_table_json(*words.kernels) : Json::omitted()},
                                      {"remarks", rows_json(words.remarks)}})},
                       {"runs", Json::array(std::array{before, after}, run_json)}})
      .compact();
}

}  // namespace gpuwhy::view
