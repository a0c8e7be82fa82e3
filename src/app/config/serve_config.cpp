#include "app/config/serve_config.h"

#include "app/config/config.h"
#include "app/config/table_reader.h"
#include "base/byte_size.h"
#include "net/url.h"

namespace gpuwhy::app {
namespace {

std::vector<std::pair<std::string, Severity>> severities() {
  std::vector<std::pair<std::string, Severity>> all;
  all.reserve(kSeverities.size());
  for (const Severity severity : kSeverities) all.emplace_back(name_of(severity), severity);
  return all;
}

Result<Metric> parse_gpu_metric(const std::string& name) {
  const auto metric = metric_named(name.starts_with("gpuwhy_") ? name.substr(name.find('_') + 1) : name);
  if (metric && info(*metric).scope == EntityKind::Gpu) return *metric;
  return fail("'{}' is not a metric of a GPU; 'gpuwhy status --all --json' lists them", name);
}

bool is_plain_name(std::string_view name) {
  return !name.empty() && name.size() <= 80 &&
         std::ranges::all_of(name, [](char c) { return is_letter(c) || is_digit(c) || c == '-' || c == '_'; });
}

Result<> read_serve(const Setting& root, ServeConfig& config) {
  TableReader reader(root.find("serve"));
  reader.parsed("listen", net::parse_listen_address, config.listen);
  reader.file("state_dir", config.state_dir);
  reader.secret("token_file", config.token);
  reader.flag("show_private", config.show_private);
  reader.texts("allowed_hosts", config.allowed_hosts);
  reader.flag("dcgm_names", config.dcgm_names);
  reader.choice<std::string>("dcgm_host_label", {{"Hostname", "Hostname"}, {"hostname", "hostname"}},
                             config.dcgm_host_label);
  if (reader.text("dcgm_exporter", config.dcgm_exporter))
    reader.require(net::is_http_url(config.dcgm_exporter), "dcgm_exporter", "needs an http:// or https:// URL");
  for (std::string& host : config.allowed_hosts) host = lowercase(host);
  return reader.finish();
}

Result<> read_history(const Setting& root, ServeConfig& config) {
  TableReader reader(root.find("history"));
  reader.flag("enabled", config.history);
  reader.duration("max_age", config.retention.age);
  reader.parsed("max_size", parse_size, config.retention.bytes);
  reader.duration("full_detail", config.retention.full_detail);
  return reader.finish();
}

Result<> read_baselines(const Setting& root, ServeConfig& config) {
  TableReader reader(root.find("baselines"));
  reader.flag("enabled", config.baselines);
  reader.duration("stretch", config.baseline_stretch, 2s);
  return reader.finish();
}

bool read_threshold(TableReader& reader, publish::AlertRule& rule) {
  using enum publish::Comparator;
  publish::Threshold threshold;
  const bool has_metric = reader.parsed("metric", parse_gpu_metric, threshold.metric);
  const bool has_comparison = reader.choice<publish::Comparator>(
      "comparison", {{">", Above}, {">=", AtLeast}, {"<", Below}, {"<=", AtMost}, {"==", Equal}, {"!=", Unequal}},
      threshold.comparator);
  const bool has_value = reader.number("value", threshold.value);
  reader.require(has_metric || (!has_comparison && !has_value), "metric", "is missing");
  if (!has_metric) return false;
  reader.require(has_comparison, "comparison", "is missing; write it as \">\"");
  reader.require(has_value, "value", "is missing");
  reader.require(!info(threshold.metric).name.ends_with("_ratio") || threshold.value <= 1, "value",
                 "must be from 0 to 1 for a ratio: 90% is 0.9");
  rule.threshold = threshold;
  return true;
}

// One with the name of a built-in rule changes that rule.
Result<> read_alert(const Setting& table, std::vector<publish::AlertRule>& rules, std::vector<std::string>& named) {
  TableReader reader(&table);
  std::string name;
  reader.text("name", name);
  reader.require(is_plain_name(name), "name", "is needed, and may have only a to z, A to Z, digits, - and _");
  reader.require(std::ranges::count(named, name) == 0, "name", "is the name of an earlier [[alert]]");
  named.push_back(name);
  const auto built_in = std::ranges::find(rules, name, &publish::AlertRule::name);
  const bool is_new = built_in == rules.end();
  publish::AlertRule& rule =
      is_new ? rules.emplace_back(publish::AlertRule{.name = name, .least = Severity::Info}) : *built_in;
  const bool has_threshold = read_threshold(reader, rule);
  std::string finding;
  const bool has_finding = reader.text("finding", finding);
  if (has_finding) rule.finding = finding_named(finding);
  reader.require(!has_finding || rule.finding, "finding", "is not the id of a finding");
  reader.require(is_new || (!has_threshold && !has_finding), "name", "is the name of a built-in alert; choose another");
  reader.require(!is_new || has_threshold != has_finding, "name",
                 "is not the name of a built-in alert, so this needs either 'metric' or 'finding'");
  reader.duration("for", rule.lasting, 0s);
  reader.duration("clear_after", rule.clear_after, 0s);
  reader.choice("severity", severities(), rule.severity);
  reader.flag("enabled", rule.enabled);
  return reader.finish();
}

void read_headers(TableReader& reader, std::vector<std::string>& headers) {
  publish::Labels given;
  reader.pairs("headers", given);
  if (std::string token; reader.secret("token_file", token)) given.emplace_back("Authorization", "Bearer " + token);
  for (const auto& [name, value] : given) {
    reader.require(is_plain_name(name) && !contains_any(value, {"\r", "\n"}), "headers",
                   "has a header that HTTP does not allow");
    headers.push_back(sprint("{}: {}", name, value));
  }
}

Result<> read_notify(const Setting& table, std::vector<publish::NotifySettings>& all) {
  using enum publish::NotifyKind;
  TableReader reader(&table);
  publish::NotifySettings& notify = all.emplace_back();
  const bool has_kind = reader.choice<publish::NotifyKind>(
      "kind", {{"webhook", Webhook}, {"slack", Slack}, {"alertmanager", Alertmanager}, {"command", Command}},
      notify.kind);
  reader.require(has_kind, "kind", "is missing: \"webhook\", \"slack\", \"alertmanager\" or \"command\"");
  reader.text("url", notify.url);
  const bool in_file = reader.secret("url_file", notify.url);
  reader.texts("command", notify.command);
  read_headers(reader, notify.headers);
  reader.file("ca_file", notify.ca_file);
  reader.choice("severity", severities(), notify.least);
  if (notify.kind == Command) {
    reader.require(!notify.command.empty(), "command", "is needed, as [\"/path/to/program\", \"argument\"]");
  } else {
    reader.require(net::is_http_url(notify.url), in_file ? "url_file" : "url", "needs an http:// or https:// URL");
  }
  return reader.finish();
}

Result<> read_push(const Setting& table, std::vector<publish::PushSettings>& all) {
  using enum publish::PushProtocol;
  TableReader reader(&table);
  publish::PushSettings& push = all.emplace_back();
  const bool has_protocol = reader.choice<publish::PushProtocol>(
      "protocol", {{"otlp", Otlp}, {"remote-write", RemoteWrite}, {"dogstatsd", Dogstatsd}, {"zabbix", Zabbix}},
      push.protocol);
  reader.require(has_protocol, "protocol", "is missing: \"otlp\", \"remote-write\", \"dogstatsd\" or \"zabbix\"");
  reader.text("address", push.address);
  if (Duration interval; reader.duration("interval", interval)) push.interval = interval;
  read_headers(reader, push.headers);
  reader.file("ca_file", push.ca_file);
  reader.pairs("labels", push.labels);
  reader.text("host", push.host);
  if (double bytes = 0; reader.parsed("queue", parse_size, bytes))
    push.queue_bytes = static_cast<size_t>(std::min(bytes, 0x1p40));
  if (auto read = reader.finish(); !read) return read;
  const auto opened = publish::open_pusher(push, "");
  reader.require(opened.has_value(), table.find("address") != nullptr ? "address" : "protocol",
                 opened ? "" : "is wrong: " + opened.error().message);
  return reader.finish();
}

Result<> read_lists(const Setting& root, ServeConfig& config) {
  Setting lists{root.file};
  std::ranges::copy_if(root.parts, std::back_inserter(lists.parts),
                       [](const Setting& part) { return is_one_of(part.key, {"alert", "notify", "push"}); });
  TableReader reader(&lists);
  std::vector<std::string> named;
  reader.tables("alert", [&](const Setting& table) { return read_alert(table, config.rules, named); });
  reader.tables("notify", [&](const Setting& table) { return read_notify(table, config.notify); });
  reader.tables("push", [&](const Setting& table) { return read_push(table, config.push); });
  std::erase_if(config.rules, [](const publish::AlertRule& rule) { return !rule.enabled; });
  return reader.finish();
}

Result<> apply_flags(const ServeFlags& flags, ServeConfig& config) {
  config.listen = flags.listen.value_or(config.listen);
  if (!flags.state_dir.empty()) config.state_dir = flags.state_dir;
  config.dcgm_names = config.dcgm_names || flags.dcgm_names || flags.dcgm_host_label;
  config.dcgm_host_label = flags.dcgm_host_label.value_or(config.dcgm_host_label);
  config.history = config.history && !flags.no_history;
  config.assumptions.prices.every_gpu = flags.price;
  if (flags.token_file.empty()) return {};
  return read_secret(flags.token_file).map([&](const std::string& token) { config.token = token; });
}

}  // namespace

Result<ServeConfig> load_serve_config(const ServeFlags& flags) {
  const auto root = load_settings(flags.config);
  if (!root) return fail(root.error());
  ServeConfig config;
  if (auto done = apply_config(*root, config.assumptions); !done) return fail(done.error());
  for (const auto read : {read_serve, read_history, read_baselines, read_lists}) {
    if (auto done = read(*root, config); !done) return fail(done.error());
  }
  if (publish::environment_asks_for_otlp() &&
      std::ranges::count(config.push, publish::PushProtocol::Otlp, &publish::PushSettings::protocol) == 0)
    config.push.emplace_back();
  return apply_flags(flags, config).map([&] { return std::move(config); });
}

}  // namespace gpuwhy::app
