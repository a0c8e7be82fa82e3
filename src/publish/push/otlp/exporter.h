#pragma once

#include <atomic>
#include <functional>
#include <protozero/pbf_writer.hpp>
#include <string>

#include "publish/outbox.h"
#include "publish/push/http_receiver.h"
#include "publish/push/otlp/environment.h"

namespace gpuwhy::publish::otlp {

// Wraps one signal's items in a request, and sends requests by OTLP's rules.
class Exporter {
 public:
  // Of two attributes of one name in `resource`, the later holds.
  static Result<Exporter> open(Destination destination, Labels resource, std::string_view version);

  // The field of a scope that holds its metrics, log records or spans.
  static constexpr uint32_t kItem = 2;

  // Ready to send. `add_items` is given the scope to write to.
  std::string request(const std::string& host, const std::function<void(protozero::pbf_writer&)>& add_items) const;

  Attempt send(const std::string& request, const std::atomic<bool>& stopping) const;

  const std::string& receiver_name() const { return receiver_.name(); }

 private:
  push::HttpReceiver receiver_;
  bool gzip_ = true;
  Labels resource_;
  std::string version_;
};

}  // namespace gpuwhy::publish::otlp
