#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <string>

#include "net/http_client.h"
#include "os/background.h"

namespace gpuwhy::publish {

// How one try at sending a message went.
struct Attempt {
  enum class Outcome : uint8_t { Delivered, Retry, Refused };

  Outcome outcome = Outcome::Delivered;
  std::string problem;                  // for the log
  std::optional<Duration> retry_after;  // as the receiver asked
};

// A 2xx is delivered. A failed connection, and a status that `is_passing` accepts, are tried again.
Attempt attempt_from(const Result<net::HttpResponse>& response, bool (*is_passing)(long status));

struct DeliveryCounts {
  std::string sink;
  uint64_t delivered = 0;
  uint64_t dropped = 0;  // refused by the receiver, or pushed out of a full queue
  uint64_t retries = 0;
  size_t queued = 0;
};

// Sends messages in order on a thread of its own, and holds them while the receiver is away. When it is full, the
// oldest go. A receiver's trouble is told once, and so is its return.
class Outbox {
 public:
  using Send = std::function<Attempt(const std::string& message, const std::atomic<bool>& stopping)>;

  Outbox(std::string sink, size_t most_bytes, Send send);

  // Never waits for the receiver.
  void put(std::string message);

  // Tries what is queued at once, and waits until it has gone, a try fails, or uptime() reaches `deadline`.
  void drain(Duration deadline);

  DeliveryCounts counts() const;

 private:
  Duration send_next(const std::atomic<bool>& stopping);
  void tell_of(const Attempt& attempt);

  size_t most_bytes_;
  Send send_;
  mutable std::mutex mutex_;  // over the next four
  std::deque<std::string> queue_;
  size_t bytes_ = 0;
  bool sending_ = false;
  DeliveryCounts counts_;
  std::atomic<bool> backing_off_ = false;
  Duration delay_{};
  bool in_trouble_ = false;
  os::RepeatedWork work_;  // last, since it uses the rest
};

}  // namespace gpuwhy::publish
