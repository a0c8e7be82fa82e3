#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/result.h"
#include "collect/redfish/bmc_options.h"

// Where the BMC is, and who we are to it. No message from here repeats a URL or a credential.
namespace gpuwhy::collect::redfish {

struct Credentials {
  std::string user;  // empty for none
  std::string password;
};

// The first call removes them from the environment, so that no child inherits them. Make it before any thread starts.
const Credentials& credentials_from_environment();

struct Access {
  std::string origin;  // "https://10.0.0.5:8443"
  Credentials credentials;
  std::string ca_file;
  bool verify_tls = true;
  std::string warning;  // for the user, if any
};

// "https://host[:port]", from that, a bare host, or the URL of the service root.
Result<std::string> origin_of(std::string_view url);

Result<Access> access_for(const BmcOptions& options);

// The path to ask `origin` for. Nothing if the link leads to another host, or out of the Redfish tree.
std::optional<std::string> path_on(std::string_view origin, std::string_view link);

}  // namespace gpuwhy::collect::redfish
