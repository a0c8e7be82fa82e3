#include "publish/alerts/alert.h"

#include <nlohmann/json.hpp>

#include "base/safe_text.h"
#include "base/text.h"
#include "base/units.h"

namespace gpuwhy::publish {
namespace {

using Json = nlohmann::ordered_json;

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

double unix_time(Time time) { return std::round(to_seconds(time) * 1000) / 1000; }

std::string dumped(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n'; }

Json object_of(const Alert& alert) {
  return {{"schema", 1},
          {"status", alert.ended ? "resolved" : "firing"},
          {"name", alert.name},
          {"cause", text_or_null(alert.cause)},
          {"severity", name_of(alert.severity)},
          {"host", text_or_null(alert.host)},
          {"gpus", alert.gpu_ids},
          {"gpus_label", text_or_null(alert.gpus)},
          {"owner", text_or_null(alert.owner)},
          {"user", text_or_null(alert.user)},
          {"summary", alert.summary},
          {"evidence", alert.evidence},
          {"advice", alert.advice},
          {"start", unix_time(alert.started)},
          {"end", alert.ended ? Json(unix_time(*alert.ended)) : Json()}};
}

Alert alert_from(const Json& json) {
  const auto text = [&](const char* key) { return json.at(key).is_null() ? "" : json.at(key).get<std::string>(); };
  const auto texts = [&](const char* key) { return json.at(key).get<std::vector<std::string>>(); };
  return {text("name"),      text("cause"),   severity_named(text("severity")).value_or(Severity::Warning),
          text("host"),      texts("gpus"),   text("gpus_label"),
          text("owner"),     text("user"),    text("summary"),
          texts("evidence"), texts("advice"), Time{from_seconds(json.at("start").get<double>())}};
}

// With these three escaped, no text can mention a channel or make a link.
std::string slack_text(const std::string& text) {
  return replaced(replaced(replaced(text, "&", "&amp;"), "<", "&lt;"), ">", "&gt;");
}

}  // namespace

std::string Alert::title() const {
  std::vector<std::string> where{host, gpus, owner};
  std::erase(where, "");
  return sprint("{} {}{}{}", ended ? "RESOLVED" : sprint("FIRING {}", name_of(severity)), name,
                where.empty() ? "" : " on ", join(where, ", "));
}

std::string alert_json(const Alert& alert) { return dumped(object_of(alert)); }

std::string alerts_json(const std::vector<Alert>& alerts) {
  Json root{{"schema", 1}, {"alerts", Json::array()}};
  for (const Alert& alert : alerts) root["alerts"].push_back(object_of(alert));
  return dumped(root);
}

std::vector<Alert> alerts_from_json(const std::string& text) {
  std::vector<Alert> alerts;
  try {
    const Json root = Json::parse(text);
    for (const Json& json : root.at("alerts")) alerts.push_back(alert_from(json));
    return alerts;
  } catch (const Json::exception&) {
    return alerts;
  }
}

std::string slack_message(const Alert& alert) {
  std::string body = alert.ended ? sprint("It lasted {}.", human_duration(to_seconds(*alert.ended - alert.started)))
                                 : sprint("{}\n{}", alert.summary, join(alert.evidence, " "));
  if (!alert.ended && !alert.advice.empty()) body += "\nTry: " + join(alert.advice, " ");
  const char* colour = alert.ended ? "good" : alert.severity == Severity::Critical ? "danger" : "warning";
  const Json attachment{{"color", colour}, {"text", slack_text(body)}, {"mrkdwn_in", Json::array()}};
  return dumped({{"text", slack_text(alert.title())}, {"mrkdwn", false}, {"attachments", Json::array({attachment})}});
}

std::string alertmanager_message(const std::vector<Alert>& alerts) {
  Json list = Json::array();
  for (const Alert& alert : alerts) {
    Json entry{
        {"labels", {{"alertname", alert.name}, {"severity", name_of(alert.severity)}, {"source", "gpuwhy"}}},
        {"annotations",
         {{"summary", alert.summary}, {"description", join(alert.evidence, " ")}, {"advice", join(alert.advice, " ")}}},
        {"startsAt", format_iso(alert.started) + "Z"}};
    const std::string gpus = alert.gpus.substr(alert.gpus.find(' ') + 1);
    for (const auto& [name, value] : {std::pair{"cause", &alert.cause},
                                      {"host", &alert.host},
                                      {"gpu", &gpus},
                                      {"owner", &alert.owner},
                                      {"user", &alert.user}}) {
      if (!value->empty()) entry["labels"][name] = *value;
    }
    if (alert.ended) entry["endsAt"] = format_iso(*alert.ended) + "Z";
    list.push_back(std::move(entry));
  }
  return dumped(list);
}

}  // namespace gpuwhy::publish
