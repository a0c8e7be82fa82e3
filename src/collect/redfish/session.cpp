#include "collect/redfish/session.h"

#include <algorithm>
#include "base/text.h"

namespace gpuwhy::collect::redfish {
namespace {

constexpr Duration kRequestTimeout = 15s;
constexpr int kMostRequests = 400;  // the dumps of a DGX and a GB200 take under 100
constexpr int kMostFailuresInARow = 3;
constexpr int kMostPages = 8;
constexpr size_t kLargestDocument = size_t{4} << 20;
constexpr size_t kMostMembers = 1000;

}  // namespace

bool Session::is_spent() const { return requests_ >= kMostRequests; }

void Session::falter(std::string problem) {
  problem_ = std::move(problem);
  has_faltered_ = true;
  given_up_ = ++failures_in_a_row_ >= kMostFailuresInARow;
}

std::optional<net::HttpResponse> Session::send(const std::string& path) {
  if (refused_ || given_up_ || stopping_ || is_spent()) return std::nullopt;
  ++requests_;
  // A proxy would be another host that sees the credentials.
  auto response = client_.send({.url = access_.origin + path,
                                .timeout = kRequestTimeout,
                                .headers = {"Accept: application/json", "OData-Version: 4.0"},
                                .user = access_.credentials.user,
                                .password = access_.credentials.password,
                                .ca_file = access_.ca_file,
                                .verify_tls = access_.verify_tls,
                                .use_proxy = false,
                                .stopping = &stopping_});
  if (response) return std::move(*response);
  const std::string& why = response.error().message;
  falter(contains(why, "certificate")
             ? sprint("its TLS certificate is not trusted ({}). Name its certificate or CA with --bmc-ca-file, or "
                      "accept any with --bmc-insecure",
                      why)
             : why);
  given_up_ = given_up_ || !answered_;
  return std::nullopt;
}

JsonItem Session::get(const std::string& link) {
  const auto path = path_on(access_.origin, link);
  auto response = path ? send(*path) : std::nullopt;
  // Once, as some BMCs do to add a slash.
  if (response && response->status / 100 == 3) {
    const auto moved = path_on(access_.origin, net::header_of(*response, "location"));
    if (!moved) problem_ = "it redirects to another address, which is not followed. Does its URL need https://?";
    response = moved ? send(*moved) : std::nullopt;
  }
  if (!response) return {};
  // Once it has let us in, 403 is about one resource.
  if (response->status == 401 || (response->status == 403 && !answered_)) {
    refused_ = true;
    problem_ =
        access_.credentials.user.empty()
            ? "it needs credentials. Give them with --bmc-credentials, or GPUWHY_BMC_USER and GPUWHY_BMC_PASSWORD"
            : sprint("it refused the credentials ({})", response->status);
    return {};
  }
  if (response->status >= 500 || response->status == 429) falter(sprint("it answered {}", response->status));
  if (response->status != 200) return {};
  auto document = parse_json(response->body.size() <= kLargestDocument ? response->body : std::string_view());
  if (!document || !document->is_object()) {
    falter("its answer is not Redfish JSON");
    return {};
  }
  answered_ = true;
  failures_in_a_row_ = 0;
  return std::move(*document);
}

std::vector<std::string> Session::members(const std::string& link) {
  std::vector<std::string> links;
  std::string next = link;
  for (int page = 0; page < kMostPages && !next.empty(); ++page) {
    const JsonItem collection = get(next);
    for (const JsonItem& member : collection["Members"].as_array()) {
      std::string found = link_of(member);
      while (found.ends_with('/')) found.pop_back();
      if (path_on(access_.origin, found) && links.size() < kMostMembers &&
          std::ranges::find(links, found) == links.end())
        links.push_back(std::move(found));
    }
    next = collection["Members@odata.nextLink"].as_string();
  }
  return links;
}

}  // namespace gpuwhy::collect::redfish
