#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "app/serve/snapshot_store.h"

namespace gpuwhy::app {

// Whose command lines and names a client may see. docs/operators/privacy.md gives the rules.
struct Access {
  bool all = false;
  bool running = false;  // anyone's, while they run, as `ps` shows them
  std::string user;      // this user's own, at any time; may be empty

  bool owns(const std::string& owner) const { return !user.empty() && owner == user; }
};

// Whether the request began on this machine, as far as can be told.
bool is_local(const net::ServerRequest& request);

// For requests that have given the token, if there is one. Any thread may ask.
class AccessRules {
 public:
  // It never waits, and has no answer if the client's user must be looked up first.
  std::optional<Access> known_access(const net::ServerRequest& request, const ServeConfig& config) const;

  Access access(const net::ServerRequest& request, const ServeSnapshot& snapshot);

 private:
  struct Known {
    Access access;
    Duration until;  // as uptime()
  };

  mutable std::mutex mutex_;
  std::map<uint32_t, Known> users_;
};

}  // namespace gpuwhy::app
