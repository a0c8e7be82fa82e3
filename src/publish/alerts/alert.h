#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/json_reader.h"
#include "base/json_writer.h"
#include "model/finding.h"
#include "publish/alerts/alert_jobs.h"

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
  std::vector<AlertJob> jobs;  // on its GPUs; `owner` and `user` are the first one's
  std::string summary;
  std::vector<std::string> evidence;
  std::vector<std::string> advice;
  Time started;
  std::optional<Time> ended;
  Facts facts;        // none for a threshold
  Duration lasted{};  // once it has ended; true even if the clock was set meanwhile

  // The rest is stored, but not sent. It lets a later process tell whether the trouble is over.
  std::vector<std::string> gpu_labels;
  std::optional<int> gpus_listed;  // by the driver, in all
  // For a fault that stands until a reset, the publication's when it fired. Empty if that is not yet known.
  std::optional<std::string> driver_load;

  // A GPU that was lost before the driver was asked has no UUID, and is known by its index alone.
  bool covers(const Entity& gpu) const;

  // The id of the model server that it is about, or empty.
  std::string server() const { return facts.text(Fact::ServerId); }

  bool has_the_labels_of(const Alert& other) const;

  // "FIRING critical hang on node1, GPUs 0-3, slurm 4711.0, user ann"
  std::string title() const;

  bool operator==(const Alert&) const = default;
};

// One object, for a webhook or a command.
std::string alert_json(const Alert& alert);

// {"schema", "alerts"}, for the API.
std::string alerts_json(const std::vector<Alert>& alerts);

Json alert_to_store(const Alert& alert);
std::optional<Alert> stored_alert(const JsonItem& json);

std::string slack_message(const Alert& alert);

// No time in it is later than `now`.
std::string alertmanager_message(const std::vector<Alert>& alerts, Time now);

}  // namespace gpuwhy::publish
