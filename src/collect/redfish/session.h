#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "collect/redfish/access.h"
#include "collect/redfish/document.h"
#include "net/http_client.h"

namespace gpuwhy::collect::redfish {

// One round of requests to one BMC: only GETs, one at a time, and only so many. It uses basic authentication, which
// leaves no login behind among the few that a BMC allows.
class Session {
 public:
  Session(net::HttpClient& client, const Access& access, const std::atomic<bool>& stopping)
      : client_(client), access_(access), stopping_(stopping) {}

  // Empty if the link is empty or leads elsewhere, the resource is not there, or the round is over.
  JsonItem get(const std::string& link);

  // The links to a collection's members, from all its pages.
  std::vector<std::string> members(const std::string& link);

  bool refused() const { return refused_; }            // our credentials
  bool has_faltered() const { return has_faltered_; }  // something failed that may work next time
  bool is_spent() const;                               // it has made all the requests that it may

  // The last thing that went wrong, for the user.
  const std::string& problem() const { return problem_; }

 private:
  std::optional<net::HttpResponse> send(const std::string& path);
  void falter(std::string problem);

  net::HttpClient& client_;
  const Access& access_;
  const std::atomic<bool>& stopping_;
  int requests_ = 0;
  int failures_in_a_row_ = 0;
  bool answered_ = false;
  bool refused_ = false;
  bool given_up_ = false;
  bool has_faltered_ = false;
  std::string problem_;
};

}  // namespace gpuwhy::collect::redfish
