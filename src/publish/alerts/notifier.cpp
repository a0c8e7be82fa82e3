#include "publish/alerts/notifier.h"

#include "base/text.h"
#include "os/clock.h"
#include "os/command.h"

namespace gpuwhy::publish {
namespace {

constexpr size_t kQueueBytes = size_t{1} << 20;
constexpr Duration kCommandPatience = 30s;
// Alertmanager forgets an alert that is not repeated, by default after five minutes. It notifies only once.
constexpr Duration kRemindEvery = 1min;
constexpr std::string_view kAlertmanagerPath = "/api/v2/alerts";

std::string sink_name(NotifyKind kind) {
  constexpr std::array kNames{"webhook", "slack", "alertmanager", "command"};
  return kNames[static_cast<size_t>(kind)];
}

}  // namespace

Notifier::Notifier(NotifySettings settings)
    : settings_(std::move(settings)),
      outbox_(
          sink_name(settings_.kind), kQueueBytes,
          [this](const std::string& message, const std::atomic<bool>& stopping) { return send(message, stopping); }) {
  settings_.headers.emplace_back("Content-Type: application/json");
  if (settings_.kind != NotifyKind::Alertmanager || contains(settings_.url, kAlertmanagerPath)) return;
  if (settings_.url.ends_with('/')) settings_.url.pop_back();
  settings_.url += kAlertmanagerPath;
}

void Notifier::offer(std::vector<Alert> changes, std::vector<Alert> firing) {
  for (std::vector<Alert>* alerts : {&changes, &firing})
    std::erase_if(*alerts, [&](const Alert& alert) { return alert.severity < settings_.least; });
  if (settings_.kind != NotifyKind::Alertmanager) {
    for (const Alert& alert : changes)
      outbox_.put(settings_.kind == NotifyKind::Slack ? slack_message(alert) : alert_json(alert));
    return;
  }
  if (!changes.empty()) outbox_.put(alertmanager_message(changes));
  if (os::uptime() < remind_at_ || outbox_.counts().queued > 0) return;
  remind_at_ = os::uptime() + kRemindEvery;
  if (!firing.empty()) outbox_.put(alertmanager_message(firing));
}

Attempt Notifier::send(const std::string& message, const std::atomic<bool>& stopping) {
  if (settings_.kind == NotifyKind::Command) {
    // A command that failed may have done half its work, so it is not run again.
    const auto done = os::run_with_input(settings_.command, message, kCommandPatience, stopping);
    return done ? Attempt{} : Attempt{Attempt::Outcome::Refused, done.error().message};
  }
  if (!client_) {
    auto opened = net::HttpClient::open();
    if (!opened) return {Attempt::Outcome::Refused, opened.error().message};
    client_ = std::move(*opened);
  }
  const net::HttpRequest request{.url = settings_.url,
                                 .headers = settings_.headers,
                                 .body = message,
                                 .ca_file = settings_.ca_file,
                                 .stopping = &stopping};
  return attempt_from(client_->send(request),
                      [](long status) { return status >= 500 || status == 429 || status == 408; });
}

}  // namespace gpuwhy::publish
