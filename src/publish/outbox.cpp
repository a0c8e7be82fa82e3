#include "publish/outbox.h"

#include "base/safe_text.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/console.h"

namespace gpuwhy::publish {
namespace {

constexpr Duration kFirstDelay = 1s;
constexpr Duration kLongestDelay = 15s;
constexpr Duration kLongestAskedDelay = 5min;

// Only the form in seconds. For a date, our own delay applies.
std::optional<Duration> retry_after(const net::HttpResponse& response) {
  const auto seconds = parse_number(net::header_of(response, "retry-after"));
  return seconds ? std::optional(std::clamp(from_seconds(*seconds), kFirstDelay, kLongestAskedDelay)) : std::nullopt;
}

// From half of it to all of it, so that a fleet does not come back in step. The clock's last digits are random enough.
Duration jittered(Duration delay) { return delay / 2 + delay * (os::uptime().count() % 1000) / 2000; }

}  // namespace

Attempt attempt_from(const Result<net::HttpResponse>& response, bool (*is_passing)(long status)) {
  using enum Attempt::Outcome;
  if (!response) return {Retry, response.error().message};
  if (response->status / 100 == 2) return {};
  const std::string body = shortened(trim(response->body), 200);
  return {is_passing(response->status) ? Retry : Refused,
          sprint("it answered {}{}{}", response->status, body.empty() ? "" : ": ", body), retry_after(*response)};
}

Outbox::Outbox(std::string sink, size_t most_bytes, Send send)
    : most_bytes_(most_bytes),
      send_(std::move(send)),
      counts_{std::move(sink)},
      work_([this](const std::atomic<bool>& stopping) { return send_next(stopping); }) {}

void Outbox::put(std::string message) {
  {
    const std::scoped_lock lock(mutex_);
    message.shrink_to_fit();
    bytes_ += message.size();
    queue_.push_back(std::move(message));
    while (bytes_ > most_bytes_ && queue_.size() > 1) {
      bytes_ -= queue_.front().size();
      queue_.pop_front();
      ++counts_.dropped;
    }
  }
  if (!backing_off_) work_.hurry();
}

Duration Outbox::send_next(const std::atomic<bool>& stopping) {
  backing_off_ = false;
  std::unique_lock lock(mutex_);
  if (queue_.empty()) return 24h;
  std::string message = std::move(queue_.front());
  queue_.pop_front();
  bytes_ -= message.size();
  sending_ = true;
  lock.unlock();
  const Attempt attempt = send_(message, stopping);
  if (!stopping) tell_of(attempt);
  lock.lock();
  sending_ = false;
  if (attempt.outcome != Attempt::Outcome::Retry) {
    ++(attempt.outcome == Attempt::Outcome::Delivered ? counts_.delivered : counts_.dropped);
    delay_ = {};
    return {};
  }
  ++counts_.retries;
  bytes_ += message.size();
  queue_.push_front(std::move(message));
  delay_ = std::clamp(2 * delay_, kFirstDelay, kLongestDelay);
  backing_off_ = true;
  return attempt.retry_after.value_or(jittered(delay_));
}

void Outbox::tell_of(const Attempt& attempt) {
  const bool trouble = attempt.outcome != Attempt::Outcome::Delivered;
  if (std::exchange(in_trouble_, trouble) == trouble) return;
  if (!trouble) return os::tell(sprint("{} is delivering again.", counts_.sink));
  os::tell(sprint("{} cannot deliver: {} {}", counts_.sink, as_sentence(attempt.problem),
                  attempt.outcome == Attempt::Outcome::Retry ? "It will be tried again." : "That is dropped."));
}

void Outbox::drain(Duration deadline) {
  const uint64_t retries = counts().retries;
  work_.hurry();
  while (counts().queued > 0 && counts().retries == retries && os::uptime() < deadline) os::sleep_for(5ms);
}

DeliveryCounts Outbox::counts() const {
  const std::scoped_lock lock(mutex_);
  DeliveryCounts counts = counts_;
  counts.queued = queue_.size() + (sending_ ? 1 : 0);
  return counts;
}

}  // namespace gpuwhy::publish
