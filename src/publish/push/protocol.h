#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "publish/push/pusher.h"

// What each protocol gives the pusher, which does the timing and the queueing.
namespace gpuwhy::publish::push {

// Where a publication falls in the sending interval. Shutdown follows the last one's values, and adds none.
enum class Turn : uint8_t { Between, Due, Shutdown };

using Messages = std::vector<std::string>;

// Messages that must arrive in order.
struct Channel {
  std::string sink;                                          // its name in the log and in the counts
  std::function<Messages(const Publication&, Turn)> encode;  // sees every publication, on the caller's thread
  Outbox::Send send;
};

struct Protocol {
  Duration usual_interval;
  std::vector<Channel> channels;
};

Result<Protocol> open_otlp(const PushSettings& settings, std::string_view version);
Result<Protocol> open_remote_write(const PushSettings& settings, std::string_view version);
Result<Protocol> open_dogstatsd(const PushSettings& settings);
Result<Protocol> open_zabbix(const PushSettings& settings);

// "gpuwhy.busy_seconds" for gpuwhy_busy_seconds_total.
std::string dotted_name(const Family& family);

}  // namespace gpuwhy::publish::push
