#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "net/http_client.h"
#include "publish/families.h"

// OpenTelemetry's standard variables. As its specification asks, a number that makes no sense is told of and ignored.
namespace gpuwhy::publish::otlp {

enum class Signal : uint8_t { Metrics, Logs, Traces };

std::string_view name_of(Signal signal);

// Where and how one signal is sent.
struct Destination {
  net::HttpRequest request;
  bool gzip = true;
};

// `base` with the signal's path.
std::string url_under(std::string_view base, Signal signal);

// Whether there is an endpoint for it, and nothing turns it off.
bool is_asked_for(Signal signal);
bool has_endpoint(Signal signal);

Result<Destination> destination_from_environment(Signal signal);
std::optional<Duration> interval_from_environment();

// OTEL_RESOURCE_ATTRIBUTES, and then OTEL_SERVICE_NAME.
Labels resource_from_environment();

}  // namespace gpuwhy::publish::otlp
