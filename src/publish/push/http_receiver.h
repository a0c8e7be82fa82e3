#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <string_view>

#include "net/http_client.h"

namespace gpuwhy::publish::push {

// One URL that is posted to again and again. Copies share a connection, so only one thread may use them.
class HttpReceiver {
 public:
  // `request` is all but the body. No error quotes its URL or headers, which may hold secrets.
  static Result<HttpReceiver> open(net::HttpRequest request, std::string_view version);

  Result<net::HttpResponse> post(const std::string& body, const std::atomic<bool>& stopping) const;

  // "HOST:PORT", as the URL has it.
  const std::string& name() const { return name_; }

 private:
  net::HttpRequest request_;
  std::string name_;
  std::shared_ptr<net::HttpClient> client_;
};

}  // namespace gpuwhy::publish::push
