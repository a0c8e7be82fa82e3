#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/finding.h"

namespace gpuwhy::publish {

// As it was when it fired. Receivers know an alert by its labels, so they never change.
struct Alert {
  std::string name;
  std::string cause;
  Severity severity = Severity::Warning;
  std::string host;
  std::vector<std::string> gpu_ids;
  std::string gpus;   // "GPUs 0-3"; empty if it is no GPU's
  std::string owner;  // "slurm 4711.0"; may be empty
  std::string user;
  std::string summary;
  std::vector<std::string> evidence;
  std::vector<std::string> advice;
  Time started;
  std::optional<Time> ended;
  Facts facts;  // none for a threshold

  // "FIRING critical hang on node1, GPUs 0-3"
  std::string title() const;

  bool operator==(const Alert&) const = default;
};

// One object, for a webhook or a command.
std::string alert_json(const Alert& alert);

// {"schema", "alerts"}, for the API and the state folder. Reading passes over what it cannot understand.
std::string alerts_json(const std::vector<Alert>& alerts);
std::vector<Alert> alerts_from_json(const std::string& text);

std::string slack_message(const Alert& alert);
std::string alertmanager_message(const std::vector<Alert>& alerts);

}  // namespace gpuwhy::publish
