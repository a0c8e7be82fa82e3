#include "app/serve/receivers.h"

#include "base/text.h"
#include "base/units.h"
#include "os/clock.h"
#include "os/console.h"
#include "os/file.h"
#include "store/small_file.h"

namespace gpuwhy::app {
namespace {

constexpr Duration kTimeToFinish = 5s;

template <typename Settings, typename Receiver, typename Open>
Result<std::vector<std::pair<Settings, std::shared_ptr<Receiver>>>> renewed(
    std::vector<std::pair<Settings, std::shared_ptr<Receiver>>> old, const std::vector<Settings>& wanted, Open open) {
  decltype(old) all;
  for (const Settings& settings : wanted) {
    const auto kept =
        std::ranges::find_if(old, [&](const auto& entry) { return entry.second && entry.first == settings; });
    Result<std::shared_ptr<Receiver>> receiver = kept != old.end() ? std::move(kept->second) : open(settings);
    if (!receiver) return fail(receiver.error());
    all.emplace_back(settings, std::move(*receiver));
  }
  return all;
}

}  // namespace

Receivers::Receivers(const std::string& alerts_file, std::string version) : version_(std::move(version)) {
  if (alerts_file.empty()) return;
  alerter_.restore(publish::alerts_from_json(os::read_file(alerts_file, size_t{16} << 20).value_or("")));
  // With no room in it, the queue holds only the newest.
  keeper_ =
      std::make_unique<publish::Outbox>("the list of alerts", 0, [alerts_file](const std::string& text, const auto&) {
        const auto written = store::replace_file(alerts_file, text);
        return written ? publish::Attempt{}
                       : publish::Attempt{publish::Attempt::Outcome::Retry, written.error().message};
      });
}

Result<> Receivers::configure(const ServeConfig& config) {
  auto pushers = renewed(pushers_, config.push, [&](const publish::PushSettings& settings) {
    return Result<std::shared_ptr<publish::Pusher>>(publish::open_pusher(settings, version_));
  });
  if (!pushers) return fail(pushers.error());
  pushers_ = std::move(*pushers);
  notifiers_ = *renewed(notifiers_, config.notify, [](const publish::NotifySettings& settings) {
    return Result<std::shared_ptr<publish::Notifier>>(std::make_shared<publish::Notifier>(settings));
  });
  rules_ = config.rules;
  return {};
}

void Receivers::alert(const publish::Publication* publication) {
  const std::vector<publish::Alert> changes =
      publication ? alerter_.observe(rules_, *publication) : std::vector<publish::Alert>{};
  const std::vector<publish::Alert> firing = alerter_.firing();
  for (const publish::Alert& alert : changes) {
    os::tell(alert.ended
                 ? sprint("{}, after {}.", alert.title(), human_duration(to_seconds(*alert.ended - alert.started)))
                 : sprint("{}: {} {}", alert.title(), alert.summary, join(alert.evidence, " ")));
  }
  for (const auto& [settings, notifier] : notifiers_) notifier->offer(changes, firing);
  if (keeper_ && !changes.empty()) keeper_->put(publish::alerts_json(firing));
}

void Receivers::push(const publish::Publication& publication, bool last) {
  for (const auto& [settings, pusher] : pushers_) pusher->offer(publication, last);
}

std::vector<publish::DeliveryCounts> Receivers::counts() const {
  std::vector<publish::DeliveryCounts> all;
  for (const auto& [settings, notifier] : notifiers_) std::ranges::move(notifier->counts(), std::back_inserter(all));
  for (const auto& [settings, pusher] : pushers_) std::ranges::move(pusher->counts(), std::back_inserter(all));
  std::map<std::string, int> seen;
  for (publish::DeliveryCounts& sink : all) {
    if (const int number = ++seen[sink.sink]; number > 1) sink.sink += sprint("-{}", number);
  }
  return all;
}

void Receivers::add_counts(publish::FamilySet& families) const {
  for (const publish::DeliveryCounts& sink : counts()) {
    const auto add = [&](const char* name, const char* help, uint64_t count) {
      families.add(name, help, {{"sink", sink.sink}}, static_cast<double>(count));
    };
    add("gpuwhy_sink_delivered_total", "Messages that the receiver has taken.", sink.delivered);
    add("gpuwhy_sink_dropped_total", "Messages that it refused, or that a full queue lost.", sink.dropped);
    add("gpuwhy_sink_retries_total", "Tries that failed and were to be made again.", sink.retries);
    add("gpuwhy_sink_queued_messages", "Messages that wait for it.", sink.queued);
  }
}

void Receivers::finish() {
  const Duration deadline = os::uptime() + kTimeToFinish;
  if (keeper_) keeper_->drain(deadline);
  for (const auto& [settings, notifier] : notifiers_) notifier->drain(deadline);
  for (const auto& [settings, pusher] : pushers_) pusher->drain(deadline);
  for (const publish::DeliveryCounts& sink : counts()) {
    if (sink.queued > 0)
      os::tell(sprint("{} did not get {}.", sink.sink, counted(static_cast<double>(sink.queued), "message")));
  }
}

}  // namespace gpuwhy::app
