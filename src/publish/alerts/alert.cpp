#include "publish/alerts/alert.h"

#include "base/json_reader.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "base/units.h"
#include "view/json/facts_json.h"

namespace gpuwhy::publish {
namespace {

Json unix_time(Time time) { return Json::rounded(to_seconds(time), 3); }

Json object_of(const Alert& alert) {
  return Json::object({{"schema", 1},
                       {"status", alert.ended ? "resolved" : "firing"},
                       {"name", alert.name},
                       {"cause", Json::text_or_null(alert.cause)},
                       {"severity", name_of(alert.severity)},
                       {"host", Json::text_or_null(alert.host)},
                       {"gpus", alert.gpu_ids},
                       {"gpus_label", Json::text_or_null(alert.gpus)},
                       {"owner", Json::text_or_null(alert.owner)},
                       {"user", Json::text_or_null(alert.user)},
                       {"summary", alert.summary},
                       {"evidence", alert.evidence},
                       {"advice", alert.advice},
                       {"facts", view::facts_json(alert.facts)},
                       {"start", unix_time(alert.started)},
                       {"end", alert.ended ? unix_time(*alert.ended) : Json(nullptr)}});
}

std::optional<Alert> alert_from(const JsonItem& json) {
  const auto text = [&](const char* key) { return json[key].as_string(); };
  const auto texts = [&](const char* key) { return json[key].as_strings(); };
  const auto start = json["start"].as_number();
  if (!start || text("name").empty()) return std::nullopt;
  return Alert{text("name"),
               text("cause"),
               severity_named(text("severity")).value_or(Severity::Warning),
               text("host"),
               texts("gpus"),
               text("gpus_label"),
               text("owner"),
               text("user"),
               text("summary"),
               texts("evidence"),
               texts("advice"),
               Time{from_seconds(*start)},
               std::nullopt,
               view::facts_from(json["facts"])};
}

// With these three escaped, no text can mention a channel or make a link.
std::string slack_text(const std::string& text) {
  return replaced(replaced(replaced(text, "&", "&amp;"), "<", "&lt;"), ">", "&gt;");
}

Json alertmanager_entry(const Alert& alert) {
  const auto label = [](const std::string& text) { return text.empty() ? Json::omitted() : Json(text); };
  return Json::object({{"labels", Json::object({{"alertname", alert.name},
                                                {"severity", name_of(alert.severity)},
                                                {"source", "gpuwhy"},
                                                {"cause", label(alert.cause)},
                                                {"host", label(alert.host)},
                                                {"gpu", label(alert.gpus.substr(alert.gpus.find(' ') + 1))},
                                                {"owner", label(alert.owner)},
                                                {"user", label(alert.user)}})},
                       {"annotations", Json::object({{"summary", alert.summary},
                                                     {"description", join(alert.evidence, " ")},
                                                     {"advice", join(alert.advice, " ")}})},
                       {"startsAt", format_iso(alert.started) + "Z"},
                       {"endsAt", alert.ended ? Json(format_iso(*alert.ended) + "Z") : Json::omitted()}});
}

}  // namespace

std::string Alert::title() const {
  std::vector<std::string> where{host, gpus, owner};
  std::erase(where, "");
  return sprint("{} {}{}{}", ended ? "RESOLVED" : sprint("FIRING {}", name_of(severity)), name,
                where.empty() ? "" : " on ", join(where, ", "));
}

std::string alert_json(const Alert& alert) { return object_of(alert).line(); }

std::string alerts_json(const std::vector<Alert>& alerts) {
  return Json::object({{"schema", 1}, {"alerts", Json::array(alerts, object_of)}}).line();
}

std::vector<Alert> alerts_from_json(const std::string& text) {
  std::vector<Alert> alerts;
  const JsonItem root = parse_json(text).value_or(JsonItem{});
  for (const JsonItem& json : root["alerts"].as_array()) {
    if (auto alert = alert_from(json)) alerts.push_back(std::move(*alert));
  }
  return alerts;
}

std::string slack_message(const Alert& alert) {
  std::string body = alert.ended ? sprint("It lasted {}.", human_duration(to_seconds(*alert.ended - alert.started)))
                                 : sprint("{}\n{}", alert.summary, join(alert.evidence, " "));
  if (!alert.ended && !alert.advice.empty()) body += "\nTry: " + join(alert.advice, " ");
  const char* colour = alert.ended ? "good" : alert.severity == Severity::Critical ? "danger" : "warning";
  Json attachments = Json::array();
  attachments.push(
      Json::object({{"color", colour}, {"text", Json::multiline(slack_text(body))}, {"mrkdwn_in", Json::array()}}));
  return Json::object({{"text", slack_text(alert.title())}, {"mrkdwn", false}, {"attachments", std::move(attachments)}})
      .line();
}

std::string alertmanager_message(const std::vector<Alert>& alerts) {
  return Json::array(alerts, alertmanager_entry).line();
}

}  // namespace gpuwhy::publish
