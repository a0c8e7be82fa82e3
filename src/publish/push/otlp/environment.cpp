#include "publish/push/otlp/environment.h"

#include <algorithm>
#include <array>

#include "base/safe_text.h"
#include "base/text.h"
#include "net/url.h"
#include "os/console.h"
#include "os/environment.h"

namespace gpuwhy::publish::otlp {
namespace {

struct Variable {
  std::string name;
  std::string_view value;

  explicit Variable(std::string called)
      : name(std::move(called)), value(trim(os::environment_variable(name.c_str()))) {}
};

std::string_view capitals_of(Signal signal) {
  return std::array{"METRICS", "LOGS", "TRACES"}[static_cast<size_t>(signal)];
}

Variable own_option(Signal signal, std::string_view what) {
  return Variable(sprint("OTEL_EXPORTER_OTLP_{}_{}", capitals_of(signal), what));
}

// The signal's own, or else the general one.
Variable option(Signal signal, std::string_view what) {
  const Variable own = own_option(signal, what);
  return own.value.empty() ? Variable(sprint("OTEL_EXPORTER_OTLP_{}", what)) : own;
}

std::optional<Duration> milliseconds_in(const Variable& variable) {
  if (variable.value.empty()) return std::nullopt;
  const auto count = parse_integer(variable.value);
  if (count > 0 && count <= INT32_MAX) return *count * 1ms;
  os::tell(sprint("{} is ignored: it is not a number of milliseconds above zero.", variable.name));
  return std::nullopt;
}

// The error does not quote the value, which may be a secret.
Result<Labels> pairs_in(const Variable& variable) {
  Labels pairs;
  for (const std::string_view item : split(variable.value, ',')) {
    if (trim(item).empty()) continue;
    const size_t equals = item.find('=');
    const std::string_view name = trim(item.substr(0, equals));
    if (equals == std::string_view::npos || name.empty())
      return fail("{} is not a list of NAME=VALUE with commas between", variable.name);
    pairs.emplace_back(net::percent_decoded(name), net::percent_decoded(trim(item.substr(equals + 1))));
  }
  return pairs;
}

}  // namespace

std::string_view name_of(Signal signal) { return std::array{"metrics", "logs", "traces"}[static_cast<size_t>(signal)]; }

std::string url_under(std::string_view base, Signal signal) {
  return sprint("{}{}v1/{}", base, base.ends_with('/') ? "" : "/", name_of(signal));
}

bool has_endpoint(Signal signal) { return !option(signal, "ENDPOINT").value.empty(); }

bool is_asked_for(Signal signal) {
  if (!has_endpoint(signal) || lowercase(Variable("OTEL_SDK_DISABLED").value) == "true") return false;
  const std::string exporters = lowercase(Variable(sprint("OTEL_{}_EXPORTER", capitals_of(signal))).value);
  return exporters.empty() ||
         std::ranges::any_of(split(exporters, ','), [](std::string_view name) { return trim(name) == "otlp"; });
}

Result<Destination> destination_from_environment(Signal signal) {
  const Variable protocol = option(signal, "PROTOCOL");
  if (!is_one_of(lowercase(protocol.value), {"", "http/protobuf"}))
    return fail(
        "{} is {}, which gpuwhy does not support. Set it to http/protobuf, and the endpoint to the receiver's HTTP "
        "port, usually 4318",
        protocol.name, printable(protocol.value));
  const Variable compression = option(signal, "COMPRESSION");
  if (!is_one_of(lowercase(compression.value), {"", "gzip", "none"}))
    os::tell(sprint("{} is ignored: it is neither gzip nor none.", compression.name));
  const auto headers = pairs_in(option(signal, "HEADERS"));
  if (!headers) return fail(headers.error());

  Destination destination{.gzip = lowercase(compression.value) != "none"};
  net::HttpRequest& request = destination.request;
  request.url = own_option(signal, "ENDPOINT").value;
  if (request.url.empty()) request.url = url_under(option(signal, "ENDPOINT").value, signal);
  request.timeout = milliseconds_in(option(signal, "TIMEOUT")).value_or(10s);
  request.ca_file = option(signal, "CERTIFICATE").value;
  request.certificate_file = option(signal, "CLIENT_CERTIFICATE").value;
  request.key_file = option(signal, "CLIENT_KEY").value;
  for (const auto& [name, value] : *headers) request.headers.push_back(sprint("{}: {}", name, value));
  return destination;
}

std::optional<Duration> interval_from_environment() { return milliseconds_in(Variable("OTEL_METRIC_EXPORT_INTERVAL")); }

Labels resource_from_environment() {
  const auto pairs = pairs_in(Variable("OTEL_RESOURCE_ATTRIBUTES"));
  if (!pairs) os::tell(sprint("{}, and is ignored.", pairs.error().message));
  Labels resource = pairs.value_or(Labels());
  if (const Variable service("OTEL_SERVICE_NAME"); !service.value.empty())
    resource.emplace_back("service.name", service.value);
  return resource;
}

}  // namespace gpuwhy::publish::otlp
