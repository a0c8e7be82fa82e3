#include "collect/redfish/access.h"

#include <sys/stat.h>

#include <algorithm>
#include <cstdlib>

#include "base/text.h"
#include "net/http_server.h"
#include "net/url.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/posix/descriptor.h"

namespace gpuwhy::collect::redfish {
namespace {

constexpr const char* kUserVariable = "GPUWHY_BMC_USER";
constexpr const char* kPasswordVariable = "GPUWHY_BMC_PASSWORD";
constexpr size_t kLongestPath = 512;

bool is_made_of(std::string_view text, std::string_view punctuation) {
  return std::ranges::all_of(
      text, [&](char c) { return is_letter(c) || is_digit(c) || punctuation.find(c) != std::string_view::npos; });
}

bool is_loopback(std::string_view origin) {
  const auto url = net::parse_url(origin);
  return url && net::names_loopback(url->host);
}

// The file's name is left out too, since a password given in its place is an easy mistake.
Result<Credentials> read_credentials(const std::string& path) {
  const auto text = os::read_file(path, 4096);
  if (!text) return fail("the BMC's credentials file cannot be read: {}", os::system_error_text());
  std::string_view line = *text;
  while (line.ends_with('\n') || line.ends_with('\r')) line.remove_suffix(1);
  const size_t colon = line.find(':');
  if (colon == 0 || colon == std::string_view::npos || contains(line, "\n"))
    return fail("the BMC's credentials file must hold one line, as USER:PASSWORD");
  return Credentials{std::string(line.substr(0, colon)), std::string(line.substr(colon + 1))};
}

bool anyone_may_read(const std::string& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 && (status.st_mode & S_IROTH) != 0;
}

}  // namespace

const Credentials& credentials_from_environment() {
  static const Credentials taken = [] {
    Credentials credentials{std::string(os::environment_variable(kUserVariable)),
                            std::string(os::environment_variable(kPasswordVariable))};
    for (const char* name : {kUserVariable, kPasswordVariable}) unsetenv(name);
    return credentials;
  }();
  return taken;
}

Result<std::string> origin_of(std::string_view url) {
  if (contains(url, "@"))
    return fail_usage("the BMC's URL must hold no user or password; put them in the file that --bmc-credentials names");
  const std::string whole = contains(url, "://") ? lowercase(url) : sprint("https://{}", lowercase(url));
  const auto parts = net::parse_url(whole);
  if (!parts || !net::is_http_url(whole) || parts->port == 0 || contains_any(whole, {"?", "#"}) ||
      !is_one_of(parts->path, {"", "/", "/redfish/v1", "/redfish/v1/"}))
    return fail_usage("the BMC's URL must have the form https://HOST or https://HOST:PORT");
  return parts->origin();
}

Result<Access> access_for(const BmcOptions& options) {
  const auto origin = origin_of(options.url);
  if (!origin) return fail(origin.error());
  Access access{*origin, credentials_from_environment(), options.ca_file, !options.insecure};
  if (!options.credentials_file.empty()) {
    const auto credentials = read_credentials(options.credentials_file);
    if (!credentials) return fail(credentials.error());
    access.credentials = *credentials;
    if (anyone_may_read(options.credentials_file))
      access.warning = "Every user may read the BMC's credentials file: chmod 600 it.";
  }
  if (access.credentials.user.empty() != access.credentials.password.empty())
    return fail("the BMC needs both a user and a password ({} and {}, or USER:PASSWORD in a file)", kUserVariable,
                kPasswordVariable);
  if (!access.credentials.user.empty() && origin->starts_with("http://") && !is_loopback(*origin) &&
      !options.allow_http)
    return fail_usage("the BMC's password would cross the network unencrypted; use https://, or --bmc-allow-http");
  if (!options.ca_file.empty() && !os::open_for_reading(options.ca_file))
    return fail("the BMC's CA file {} cannot be read: {}", options.ca_file, os::system_error_text());
  return access;
}

std::optional<std::string> path_on(std::string_view origin, std::string_view link) {
  if (lowercase(link).starts_with(origin)) link.remove_prefix(origin.size());
  link = link.substr(0, link.find('#'));
  if (!link.starts_with("/redfish/") || link.size() > kLongestPath || contains_any(lowercase(link), {"/..", "%2e"}) ||
      !is_made_of(link, "/-_.~:%?=&$+,() "))
    return std::nullopt;
  return replaced(std::string(link), " ", "%20");
}

}  // namespace gpuwhy::collect::redfish
