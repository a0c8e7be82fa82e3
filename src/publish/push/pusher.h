#pragma once

#include <memory>
#include <string>
#include <vector>

#include "publish/outbox.h"
#include "publish/publication.h"

namespace gpuwhy::publish {

enum class PushProtocol : uint8_t { Otlp, RemoteWrite, Dogstatsd, Zabbix };

struct PushSettings {
  PushProtocol protocol = PushProtocol::Otlp;
  std::string address;               // a URL; HOST[:PORT] for DogStatsD and Zabbix; for OTLP, empty to go by OTEL_*
  std::optional<Duration> interval;  // none for the protocol's usual one
  std::vector<std::string> headers;  // "Name: value"
  std::string ca_file;
  Labels labels;     // for every series: labels, tags or resource attributes
  std::string host;  // this machine's name in Zabbix; empty for its own
  size_t queue_bytes = size_t{4} << 20;

  bool operator==(const PushSettings&) const = default;
};

// Sends publications to one receiver. Only drain() ever waits for it.
class Pusher {
 public:
  virtual ~Pusher() = default;

  // Called at every tick. It sends at its own interval, and whatever that is if this is the `last`.
  virtual void offer(const Publication& publication, bool last) = 0;

  // As Outbox's.
  virtual void drain(Duration deadline) = 0;
  virtual std::vector<DeliveryCounts> counts() const = 0;
};

// Fails on an address that cannot be right. It does not contact the receiver.
Result<std::unique_ptr<Pusher>> open_pusher(const PushSettings& settings, std::string_view version);

// Whether the OTEL_* variables name an endpoint, and do not turn export off.
bool environment_asks_for_otlp();

}  // namespace gpuwhy::publish
