#include "publish/push/pusher.h"

#include <algorithm>
#include <deque>

#include "base/text.h"
#include "publish/push/protocol.h"

namespace gpuwhy::publish {
namespace {

using namespace push;

class QueuedPusher final : public Pusher {
 public:
  QueuedPusher(Protocol protocol, const PushSettings& settings)
      : interval_(settings.interval.value_or(protocol.usual_interval)), channels_(std::move(protocol.channels)) {
    for (Channel& channel : channels_)
      outboxes_.emplace_back(channel.sink, settings.queue_bytes, std::move(channel.send));
  }

  void offer(const Publication& publication, bool last) override {
    if (!last) {
      turn_ = turn_at(publication.time);
      return queue(publication, turn_);
    }
    // It has been offered before, so its changes have gone out, and its values too if they were due.
    Publication again = publication;
    again.changes.clear();
    if (turn_ != Turn::Due) queue(again, Turn::Due);
    queue(again, Turn::Shutdown);
  }

  void drain(Duration deadline) override {
    for (Outbox& outbox : outboxes_) outbox.drain(deadline);
  }

  std::vector<DeliveryCounts> counts() const override {
    std::vector<DeliveryCounts> all;
    all.reserve(outboxes_.size());
    for (const Outbox& outbox : outboxes_) all.push_back(outbox.counts());
    return all;
  }

 private:
  void queue(const Publication& publication, Turn turn) {
    for (size_t i = 0; i < channels_.size(); ++i) {
      for (std::string& message : channels_[i].encode(publication, turn)) outboxes_[i].put(std::move(message));
    }
  }

  // One turn in each interval, counted from the first, so the pace neither drifts nor stops when the clock is set back.
  Turn turn_at(Time now) {
    // The intervals begin a little early, so that a tick's jitter does not decide which one it is in.
    if (!origin_) origin_ = now - std::min<Duration>(interval_ / 2, 500ms);
    const int64_t slot = (now - *origin_) / interval_;
    return std::exchange(slot_, slot) == slot ? Turn::Between : Turn::Due;
  }

  Duration interval_;
  std::optional<Time> origin_;
  std::optional<int64_t> slot_;
  Turn turn_ = Turn::Between;  // of the latest publication
  std::vector<Channel> channels_;
  std::deque<Outbox> outboxes_;  // one for each channel
};

Result<Protocol> open_protocol(const PushSettings& settings, std::string_view version) {
  switch (settings.protocol) {
    case PushProtocol::Otlp:
      return open_otlp(settings, version);
    case PushProtocol::RemoteWrite:
      return open_remote_write(settings, version);
    case PushProtocol::Dogstatsd:
      return open_dogstatsd(settings);
    case PushProtocol::Zabbix:
      break;
  }
  return open_zabbix(settings);
}

}  // namespace

std::string push::dotted_name(const Family& family) {
  constexpr std::string_view kPrefix = "gpuwhy_";
  constexpr std::string_view kSuffix = "_total";
  std::string_view name = family.name;
  if (name.starts_with(kPrefix)) name.remove_prefix(kPrefix.size());
  if (family.type == Family::Type::Counter && name.ends_with(kSuffix)) name.remove_suffix(kSuffix.size());
  return sprint("gpuwhy.{}", name);
}

Result<std::unique_ptr<Pusher>> open_pusher(const PushSettings& settings, std::string_view version) {
  if (settings.interval && *settings.interval <= 0s) return fail("the interval must be longer than zero");
  const bool is_http = settings.protocol == PushProtocol::Otlp || settings.protocol == PushProtocol::RemoteWrite;
  if (!is_http && (!settings.headers.empty() || !settings.ca_file.empty()))
    return fail("this protocol is not encrypted, and does not use headers, a token or a ca_file");
  auto protocol = open_protocol(settings, version);
  if (!protocol) return fail(protocol.error());
  return std::make_unique<QueuedPusher>(std::move(*protocol), settings);
}

}  // namespace gpuwhy::publish
