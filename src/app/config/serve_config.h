#pragma once

#include <optional>
#include <string>
#include <vector>

#include "diagnose/resolve/summarize.h"
#include "net/http_server.h"
#include "publish/alerts/notifier.h"
#include "publish/alerts/rule.h"
#include "publish/push/pusher.h"
#include "store/history/retention.h"

namespace gpuwhy::app {

// What `serve` takes on its command line, which comes before the file.
struct ServeFlags {
  std::string config;
  std::optional<net::ListenAddress> listen;
  std::string state_dir;
  std::string token_file;
  bool dcgm_names = false;
  std::optional<std::string> dcgm_host_label;
  bool no_history = false;
  std::optional<double> price;
};

struct ServeConfig {
  net::ListenAddress listen;
  std::string state_dir;  // empty for the usual one
  std::string token;
  bool show_private = false;
  std::vector<std::string> allowed_hosts;
  bool dcgm_names = false;
  std::string dcgm_host_label = "Hostname";
  std::string dcgm_exporter;
  bool history = true;
  store::Retention retention;
  bool baselines = true;
  Duration baseline_stretch = 10min;
  std::vector<publish::AlertRule> rules = publish::default_rules();
  std::vector<publish::NotifySettings> notify;
  std::vector<publish::PushSettings> push;
  diagnose::Assumptions assumptions;
};

// Reads the file and those that it names, so it also serves for a reload.
Result<ServeConfig> load_serve_config(const ServeFlags& flags);

}  // namespace gpuwhy::app
