#include "publish/alerts/alert.h"

#include <algorithm>

#include "base/masked_command.h"
#include "base/text.h"
#include "base/units.h"
#include "view/json/facts_json.h"
#include "view/text/servers_text.h"

namespace gpuwhy::publish {
namespace {

Json unix_time(Time time) { return Json::rounded(to_seconds(time), 3); }

Json job_object(const AlertJob& job) {
  return Json::object({{"user", Json::text_or_null(job.user)},
                       {"owner", Json::text_or_null(job.owner)},
                       {"pid", Json::or_null(job.pid)},
                       {"command", Json::text_or_null(job.command)}});
}

AlertJob stored_job(const JsonItem& json) {
  AlertJob job{
      .user = json["user"].as_string(), .owner = json["owner"].as_string(), .command = json["command"].as_string()};
  if (const auto pid = json["pid"].as_number()) job.pid = static_cast<int>(std::clamp(*pid, 0.0, 2e9));
  return job;
}

// A line for each.
std::string job_lines(const Alert& alert) {
  std::vector<std::string> lines;
  lines.reserve(alert.jobs.size());
  for (const AlertJob& job : alert.jobs) lines.push_back("Job: " + job.text());
  return join(lines, "\n");
}

Json object_of(const Alert& alert) {
  return Json::object(
      {{"schema", 1},
       {"status", alert.ended ? "resolved" : "firing"},
       {"name", alert.name},
       {"cause", Json::text_or_null(alert.cause)},
       {"severity", name_of(alert.severity)},
       {"host", Json::text_or_null(alert.host)},
       {"gpus", alert.gpu_ids},
       {"gpus_label", Json::text_or_null(alert.gpus)},
       {"owner", Json::text_or_null(alert.owner)},
       {"user", Json::text_or_null(alert.user)},
       {"jobs", Json::array(alert.jobs, job_object)},
       {"summary", alert.summary},
       {"evidence", alert.evidence},
       {"advice", alert.advice},
       {"facts", view::facts_json(alert.facts)},
       {"start", unix_time(alert.started)},
       {"end", alert.ended ? unix_time(*alert.ended) : Json(nullptr)},
       {"duration_seconds", alert.ended ? Json::rounded(to_seconds(alert.lasted), 3) : Json::omitted()}});
}

// An earlier release masked less.
std::vector<std::string> masked(std::vector<std::string> sentences) {
  for (std::string& sentence : sentences) sentence = with_commands_masked(sentence);
  return sentences;
}

// With these three escaped, no text can mention a channel or make a link.
std::string slack_text(const std::string& text) {
  return replaced(replaced(replaced(text, "&", "&amp;"), "<", "&lt;"), ">", "&gt;");
}

Json alertmanager_entry(const Alert& alert, Time now) {
  const auto date = [&](Time time) { return format_iso(std::min(time, now)) + "Z"; };
  const auto label = [](const std::string& text) { return text.empty() ? Json::omitted() : Json(text); };
  return Json::object(
      {{"labels", Json::object({{"alertname", alert.name},
                                {"severity", name_of(alert.severity)},
                                {"source", "gpuwhy"},
                                {"cause", label(alert.cause)},
                                {"host", label(alert.host)},
                                {"gpu", label(alert.gpus.substr(alert.gpus.find(' ') + 1))},
                                {"server", label(alert.facts.text(Fact::Server))},
                                {"address", label(alert.facts.text(Fact::ServerAddress))},
                                {"owner", label(alert.owner)},
                                {"user", label(alert.user)}})},
       {"annotations",
        Json::object({{"summary", alert.summary},
                      {"description", join(alert.evidence, " ")},
                      {"advice", join(alert.advice, " ")},
                      {"jobs", alert.jobs.empty() ? Json::omitted() : Json::multiline(job_lines(alert))}})},
       {"startsAt", date(alert.started)},
       {"endsAt", alert.ended ? Json(date(*alert.ended)) : Json::omitted()}});
}

}  // namespace

bool Alert::covers(const Entity& gpu) const {
  const auto has_id = [&](const std::string& id) { return std::ranges::count(gpu_ids, id) > 0; };
  return has_id(gpu.id) || has_id(gpu.pci_address) || has_id(gpu_id({.host = gpu.host, .index = gpu.index})) ||
         (gpu.uuid.empty() && std::ranges::count(gpu_labels, gpu_label(gpu)) > 0);
}

bool Alert::has_the_labels_of(const Alert& other) const {
  return name == other.name && cause == other.cause && severity == other.severity && gpu_ids == other.gpu_ids &&
         server() == other.server();
}

std::string Alert::title() const {
  std::vector<std::string> where{host, gpus, view::server_named_in(facts), owner, user.empty() ? "" : "user " + user};
  std::erase(where, "");
  return sprint("{} {}{}{}", ended ? "RESOLVED" : sprint("FIRING {}", name_of(severity)), name,
                where.empty() ? "" : " on ", join(where, ", "));
}

std::string alert_json(const Alert& alert) { return object_of(alert).line(); }

std::string alerts_json(const std::vector<Alert>& alerts) {
  return Json::object({{"schema", 1}, {"alerts", Json::array(alerts, object_of)}}).line();
}

Json alert_to_store(const Alert& alert) {
  Json object = object_of(alert);
  object.set({{"gpu_labels", alert.gpu_labels},
              {"gpus_listed", Json::or_null(alert.gpus_listed)},
              {"driver_load", Json::or_null(alert.driver_load)}});
  return object;
}

std::optional<Alert> stored_alert(const JsonItem& json) {
  const auto text = [&](const char* key) { return json[key].as_string(); };
  const auto texts = [&](const char* key) { return json[key].as_strings(); };
  const auto time = [](double seconds) {
    return Time{std::chrono::round<std::chrono::milliseconds>(from_seconds(seconds))};
  };
  const auto start = json["start"].as_number();
  if (!start || text("name").empty()) return std::nullopt;
  Alert alert{.name = text("name"),
              .cause = text("cause"),
              .severity = severity_named(text("severity")).value_or(Severity::Warning),
              .host = text("host"),
              .gpu_ids = texts("gpus"),
              .gpus = text("gpus_label"),
              .owner = text("owner"),
              .user = text("user"),
              .summary = with_commands_masked(text("summary")),
              .evidence = masked(texts("evidence")),
              .advice = masked(texts("advice")),
              .started = time(*start),
              .facts = view::facts_from(json["facts"]),
              .lasted = from_seconds(json["duration_seconds"].as_number().value_or(0)),
              .gpu_labels = texts("gpu_labels")};
  std::ranges::transform(json["jobs"].as_array(), std::back_inserter(alert.jobs), stored_job);
  if (const auto end = json["end"].as_number()) alert.ended = time(*end);
  if (const auto count = json["gpus_listed"].as_number())
    alert.gpus_listed = static_cast<int>(std::clamp(*count, 0.0, 1e6));
  if (!json["driver_load"].is_null()) alert.driver_load = text("driver_load");
  if (json["gpu_labels"].is_array()) return alert;
  // The first release stored only what it sent.
  alert.gpu_labels = {alert.gpus};
  if (alert.name == name_of(FindingId::GpuFault) && alert.severity == Severity::Critical) alert.driver_load = "";
  return alert;
}

std::string slack_message(const Alert& alert) {
  std::string body = alert.ended ? sprint("It lasted {}.", human_duration(to_seconds(alert.lasted)))
                                 : sprint("{}\n{}", alert.summary, join(alert.evidence, " "));
  if (!alert.ended && !alert.jobs.empty()) body += "\n" + job_lines(alert);
  if (!alert.ended && !alert.advice.empty()) body += "\nTry: " + join(alert.advice, " ");
  const char* colour = alert.ended ? "good" : alert.severity == Severity::Critical ? "danger" : "warning";
  Json attachments = Json::array();
  attachments.push(
      Json::object({{"color", colour}, {"text", Json::multiline(slack_text(body))}, {"mrkdwn_in", Json::array()}}));
  return Json::object({{"text", slack_text(alert.title())}, {"mrkdwn", false}, {"attachments", std::move(attachments)}})
      .line();
}

std::string alertmanager_message(const std::vector<Alert>& alerts, Time now) {
  return Json::array(alerts, [&](const Alert& alert) { return alertmanager_entry(alert, now); }).line();
}

}  // namespace gpuwhy::publish
