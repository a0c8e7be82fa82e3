#include "app/driver_release.h"

#include <algorithm>
#include <set>

#include "base/text.h"
#include "base/units.h"
#include "os/clock.h"
#include "os/console.h"
#include "os/foreground.h"
#include "os/signals.h"

namespace gpuwhy::app {
namespace {

using collect::DriverHolder;
using collect::ServeProcess;

constexpr Duration kLookEvery = 50ms;
constexpr Duration kTellOfWaitAfter = 3s;
constexpr int kQuietLooks = 3;  // in a row; a sampler that was being started at the request shows a moment later

std::string label_of(const ServeProcess& serve) { return sprint("gpuwhy serve (pid {})", serve.pid()); }

// `obstacle` says what is still awaited, or is empty.
Result<> wait_for(const std::function<std::string()>& obstacle, Duration patience) {
  const Duration began = os::uptime();
  bool has_told = false;
  for (int quiet = 0; quiet < kQuietLooks; os::sleep_for(kLookEvery)) {
    if (os::stop_requested()) return fail("stopped before the driver was released");
    const std::string awaited = obstacle();
    quiet = awaited.empty() ? quiet + 1 : 0;
    if (awaited.empty()) continue;
    const Duration waited = os::uptime() - began;
    if (waited >= patience) return fail("gave up after {}: {}", human_duration(to_seconds(patience)), awaited);
    if (waited >= kTellOfWaitAfter && !std::exchange(has_told, true)) os::tell("waiting: " + as_sentence(awaited));
  }
  return {};
}

std::string one_that_cannot_be_asked(const Serves& serves) {
  for (const auto& serve : serves) {
    if (serve->has_ended()) continue;
    if (!serve->takes_requests()) return label_of(*serve) + " is still starting";
    if (serve->is_stopped()) return label_of(*serve) + " is stopped";
  }
  return "";
}

std::string one_that_holds_on(const Serves& serves) {
  const std::vector<DriverHolder> holders = collect::driver_holders();
  for (const auto& serve : serves) {
    if (serve->has_ended()) continue;
    if (serve->has_unheard_request()) return label_of(*serve) + " does not respond";
    if (std::ranges::count(holders, serve->pid(), &DriverHolder::owner) > 0)
      return label_of(*serve) + " still holds the driver, in a call that has not returned";
  }
  return "";
}

void name_other_holders() {
  std::set<std::string> names;
  for (const DriverHolder& holder : collect::driver_holders()) names.insert(holder.name);
  if (names.empty()) return;
  os::tell(sprint("the driver is still held by {}. A reset fails until {} ended.", listed({names.begin(), names.end()}),
                  names.size() == 1 ? "it has" : "they have"));
}

// Before any is asked, so that a refusal changes nothing.
Result<> check_permissions(const Serves& serves) {
  for (const auto& serve : serves) {
    if (auto permitted = serve->check_permission(); !permitted) return permitted;
  }
  return {};
}

// Every request is made before anything is said, since writing can kill us.
void end_claims(const Serves& serves, bool in_vain) {
  std::vector<std::string> news;
  for (const auto& serve : serves) {
    if (serve->has_ended() || !serve->takes_requests()) continue;
    if (!serve->drop_claim()) {
      news.push_back(label_of(*serve) + " stays released until another 'gpuwhy release' has ended.");
    } else if (const auto asked = serve->ask_to_resume(in_vain); !asked) {
      news.push_back(asked.error().message);
    } else {
      news.push_back(label_of(*serve) + " uses the driver again.");
    }
  }
  for (const std::string& line : news) os::tell(line);
}

}  // namespace

Result<> release_driver(const Serves& serves, Duration patience) {
  os::stop_gracefully_on_signals();
  if (auto permitted = check_permissions(serves); !permitted) return permitted;
  Result<> done = wait_for([&] { return one_that_cannot_be_asked(serves); }, patience);
  if (!done) return done;
  for (const auto& serve : serves) {
    serve->claim();
    if (done) done = serve->ask_to_release();
  }
  if (done) done = wait_for([&] { return one_that_holds_on(serves); }, patience);
  if (!done) {
    end_claims(serves, true);
    return done;
  }
  for (const auto& serve : serves) os::tell(label_of(*serve) + " has released the driver.");
  name_other_holders();
  return {};
}

Result<> resume_driver(const Serves& serves) {
  if (auto permitted = check_permissions(serves); !permitted) return permitted;
  end_claims(serves, false);
  return {};
}

Result<os::JobEnd> run_with_driver_released(const Serves& serves, Duration patience, std::vector<std::string> command) {
  const auto guard = os::UndoOnDeath::start([&] { end_claims(serves, true); });
  if (!guard) return fail(guard.error());
  if (auto released = release_driver(serves, patience); !released)
    return fail("{} The command was not run.", as_sentence(released.error().message));
  const os::JobEnd end = os::run_in_foreground(std::move(command));
  end_claims(serves, end.shell_status() != 0);
  return end;
}

}  // namespace gpuwhy::app
