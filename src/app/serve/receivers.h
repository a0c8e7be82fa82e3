#pragma once

#include <memory>
#include <string>
#include <vector>

#include "app/config/serve_config.h"
#include "publish/alerts/alerter.h"
#include "publish/metrics/family_set.h"

namespace gpuwhy::app {

// Everyone whom `serve` tells without being asked: the log, those notified of alerts, and those pushed to.
class Receivers {
 public:
  // Firing alerts are kept in `alerts_file`, unless that is empty, so that a restart does not fire them again.
  Receivers(const std::string& alerts_file, std::string version);

  // A receiver whose settings are as before keeps its queue. On failure nothing changes.
  Result<> configure(const ServeConfig& config);

  publish::Alerter& alerter() { return alerter_; }

  // At every tick. With no publication, alerts stay as they are.
  void alert(const publish::Publication* publication);
  void push(const publish::Publication& publication, bool last);

  void add_counts(publish::FamilySet& families) const;

  // Gives the queues a few seconds, and tells what is left in them.
  void finish();

 private:
  std::vector<publish::DeliveryCounts> counts() const;

  std::string version_;
  std::vector<publish::AlertRule> rules_;
  publish::Alerter alerter_;
  std::unique_ptr<publish::Outbox> keeper_;
  std::vector<std::pair<publish::NotifySettings, std::shared_ptr<publish::Notifier>>> notifiers_;
  std::vector<std::pair<publish::PushSettings, std::shared_ptr<publish::Pusher>>> pushers_;
};

}  // namespace gpuwhy::app
