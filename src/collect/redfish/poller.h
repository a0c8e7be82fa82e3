#pragma once

#include <mutex>
#include <optional>

#include "collect/redfish/discovery.h"
#include "os/background.h"
#include "os/clock.h"

namespace gpuwhy::collect::redfish {

// Asks the BMC on a thread of its own, and keeps the latest answers. No other call waits for the network.
class Poller {
 public:
  Poller(BmcOptions options, Access access);

  // Each sensor once, with what every resource has said of it lately.
  SensorParts sensors() const;

  // What the user should know, each given once.
  std::vector<std::string> take_notes();

  bool has_finished_a_round() const { return has_finished_a_round_; }

 private:
  struct Answer {
    Duration at;  // since boot
    SensorParts parts;
  };

  Duration round(const std::atomic<bool>& stopping);
  void ask(Session& session);
  Duration pause_after(const Session& session, Duration took);
  void store(const Resource& resource, SensorParts parts);
  void note(const std::string& text);

  const BmcOptions options_;
  const Duration interval_;

  // The thread's own.
  Access access_;
  std::unique_ptr<net::HttpClient> client_;
  std::vector<Resource> resources_;
  Duration discover_at_{};
  int answers_ = 0;  // in this round
  int failed_rounds_ = 0;
  int refusals_ = 0;
  std::string last_note_;

  mutable std::mutex mutex_;
  std::map<std::string, Answer> latest_;  // by link
  Duration shelf_life_;
  std::vector<std::string> notes_;
  std::atomic<bool> has_finished_a_round_ = false;

  os::RepeatedWork work_;  // last, so that it starts after the rest and ends before it
};

}  // namespace gpuwhy::collect::redfish
