#include "collect/redfish/poller.h"

#include <algorithm>

#include "base/text.h"
#include "base/units.h"

namespace gpuwhy::collect::redfish {
namespace {

constexpr Duration kUsualInterval = 30s;
constexpr Duration kShortestInterval = 1s;
constexpr Duration kLongestRetry = 5min;
// BMCs lock an account after three to five failed logins within some minutes.
constexpr Duration kAfterRefusal = 15min;
constexpr Duration kLongestAfterRefusal = 4h;
// Sensors come and go with the host's power and with repairs.
constexpr Duration kRediscovery = 1h;
constexpr int kRoundsBeforeSecondLook = 10;
constexpr Duration kLongestRound = 2min;
constexpr size_t kMostSensors = 600;

Duration doubled(Duration first, int times, Duration most) {
  return std::min(std::min(first, most) * (int64_t{1} << std::min(times, 10)), most);
}

}  // namespace

Poller::Poller(BmcOptions options, Access access)
    : options_(std::move(options)),
      interval_(std::clamp<Duration>(options_.interval.value_or(kUsualInterval), kShortestInterval, 24h)),
      access_(std::move(access)),
      shelf_life_(3 * interval_ + kLongestRound),
      work_([this](const std::atomic<bool>& stopping) {
        const Duration pause = round(stopping);
        has_finished_a_round_ = true;
        return pause;
      }) {}

Duration Poller::round(const std::atomic<bool>& stopping) {
  if (!client_) {
    auto opened = net::HttpClient::open();
    if (!opened) {
      note(sprint("No readings from the BMC: {}", as_sentence(opened.error().message)));
      return kRediscovery;
    }
    client_ = std::move(*opened);
  }
  // The file may have been mended since.
  if (refusals_ > 0) access_ = access_for(options_).value_or(access_);
  const Duration began = os::uptime();
  Session session(*client_, access_, stopping);
  answers_ = 0;
  ask(session);
  return stopping ? interval_ : pause_after(session, os::uptime() - began);
}

void Poller::ask(Session& session) {
  if (!resources_.empty() && os::uptime() < discover_at_) {
    for (const Resource& resource : resources_) {
      if (const JsonItem document = session.get(resource.link); !document.is_null())
        store(resource, sensors_in(resource, document));
    }
    return;
  }
  std::vector<Resource> found =
      discover(session, [this](const Resource& resource, SensorParts parts) { store(resource, std::move(parts)); });
  // A look that was cut short does not replace a fuller one.
  const bool whole = !session.has_faltered() && !session.refused();
  if (whole || found.size() > resources_.size()) resources_ = std::move(found);
  discover_at_ = os::uptime() + (whole ? kRediscovery : kRoundsBeforeSecondLook * interval_);
  if (session.is_spent())
    note("The BMC lists more items than gpuwhy reads in one pass, so some sensors may be missing.");
}

Duration Poller::pause_after(const Session& session, Duration took) {
  if (session.refused()) {
    const Duration pause = doubled(kAfterRefusal, refusals_++, kLongestAfterRefusal);
    note(sprint("No readings from the BMC: {} It is not asked again for {}, so that no account gets locked.",
                as_sentence(session.problem()), human_duration(to_seconds(pause))));
    return pause;
  }
  refusals_ = 0;
  if (answers_ == 0) {
    const std::string why = session.problem().empty() ? "it lists no sensors under /redfish/v1" : session.problem();
    note(sprint("No readings from the BMC: {}", why.ends_with('?') ? why : as_sentence(why)));
    // It may have restarted, with other firmware.
    if (failed_rounds_ >= 2) discover_at_ = {};
    return std::max(interval_, doubled(interval_, failed_rounds_++, kLongestRetry));
  }
  failed_rounds_ = 0;
  if (session.has_faltered()) {
    note(sprint("Some of the BMC's sensors could not be read: {}", as_sentence(session.problem())));
  } else {
    last_note_.clear();
  }
  // A slow BMC is left alone for at least half of the time.
  const Duration pause = std::max(interval_, took);
  const std::scoped_lock lock(mutex_);
  shelf_life_ = 3 * (pause + took);
  std::erase_if(latest_, [&](const auto& entry) { return os::uptime() - entry.second.at > shelf_life_; });
  return pause;
}

void Poller::store(const Resource& resource, SensorParts parts) {
  std::erase_if(parts, [](const SensorPart& part) { return part.values.empty(); });
  if (parts.size() > kMostSensors) parts.resize(kMostSensors);
  ++answers_;
  const std::scoped_lock lock(mutex_);
  latest_[resource.link] = {os::uptime(), std::move(parts)};
}

void Poller::note(const std::string& text) {
  if (std::exchange(last_note_, text) == text) return;
  const std::scoped_lock lock(mutex_);
  notes_.push_back(text);
}

std::vector<std::string> Poller::take_notes() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(notes_, {});
}

SensorParts Poller::sensors() const {
  SensorParts sensors;
  std::map<std::string_view, size_t> positions;
  const Duration now = os::uptime();
  const std::scoped_lock lock(mutex_);
  for (const auto& [link, answer] : latest_) {
    if (now - answer.at > shelf_life_) continue;
    for (const SensorPart& part : answer.parts) {
      if (const auto known = positions.find(part.key); known != positions.end()) {
        sensors[known->second].values.insert(part.values.begin(), part.values.end());
        sensors[known->second].details.insert(part.details.begin(), part.details.end());
      } else if (sensors.size() < kMostSensors) {
        positions.emplace(part.key, sensors.size());
        sensors.push_back(part);
      }
    }
  }
  return sensors;
}

}  // namespace gpuwhy::collect::redfish
