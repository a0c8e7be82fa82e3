#pragma once

#include <vector>

#include "publish/alerts/alert.h"
#include "publish/alerts/rule.h"
#include "publish/publication.h"

namespace gpuwhy::publish {

// Where a rule holds now: a finding, or a reading past its threshold.
struct RuleMatch {
  std::vector<EntityPtr> gpus;
  Cause cause = Cause::None;
  const Finding* finding = nullptr;
  double reading = 0;
};

// Decides when alerts fire and resolve, each once. It reads no clock and does no I/O.
class Alerter {
 public:
  // Returns the alerts that have fired or resolved. One whose rule has gone resolves.
  std::vector<Alert> observe(const std::vector<AlertRule>& rules, const Publication& publication);

  // Takes over those that were firing when an earlier process ended.
  void restore(const std::vector<Alert>& alerts);

  // The findings start afresh at the next publication, so for a while their absence will mean nothing.
  void expect_fresh_findings() { watching_since_.reset(); }

  std::vector<Alert> firing() const;

 private:
  struct Entry {
    Alert alert;
    Time first_seen;
    Time last_seen;
    bool fired = false;
  };

  void take(const AlertRule& rule, const RuleMatch& match, const Publication& publication);
  bool cannot_tell(const AlertRule& rule, const Entry& entry, const Publication& publication) const;

  std::vector<Entry> entries_;
  std::optional<Time> watching_since_;
};

}  // namespace gpuwhy::publish
