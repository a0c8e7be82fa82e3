#pragma once

#include <memory>
#include <string>
#include <vector>

#include "publish/alerts/alert.h"
#include "publish/outbox.h"

namespace gpuwhy::publish {

enum class NotifyKind : uint8_t { Webhook, Slack, Alertmanager, Command };

struct NotifySettings {
  NotifyKind kind = NotifyKind::Webhook;
  std::string url;
  std::vector<std::string> command;
  std::vector<std::string> headers;  // "Name: value"
  std::string ca_file;
  Severity least = Severity::Info;

  bool operator==(const NotifySettings&) const = default;
};

// Tells one receiver of alerts.
class Notifier {
 public:
  explicit Notifier(NotifySettings settings);

  // Called at every tick, with the alerts that have just fired or resolved.
  void offer(std::vector<Alert> changes, std::vector<Alert> firing);

  // As Outbox's.
  void drain(Duration deadline) { outbox_.drain(deadline); }
  std::vector<DeliveryCounts> counts() const { return {outbox_.counts()}; }

 private:
  Attempt send(const std::string& message, const std::atomic<bool>& stopping);

  NotifySettings settings_;
  std::unique_ptr<net::HttpClient> client_;
  Duration remind_at_{};
  Outbox outbox_;
};

}  // namespace gpuwhy::publish
