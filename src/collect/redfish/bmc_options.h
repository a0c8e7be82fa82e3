#pragma once

#include <optional>
#include <string>

#include "base/time.h"

namespace gpuwhy::collect {

// How to reach this machine's BMC. It holds no secret.
struct BmcOptions {
  std::string url;               // empty: there is none
  std::string credentials_file;  // empty: from the environment, if it has them
  std::string ca_file;
  bool insecure = false;    // any certificate will do
  bool allow_http = false;  // credentials may cross the network in the clear
  std::optional<Duration> interval;
  bool asked_for = false;  // on the command line, so that a mistake in it is fatal
  bool wait = false;       // for its first readings, even if there is a driver
};

}  // namespace gpuwhy::collect
