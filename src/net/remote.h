#pragma once

#include <memory>
#include <string>
#include <vector>

#include "net/http_client.h"

namespace gpuwhy::net {

// How to reach servers that are sources.
struct RemoteOptions {
  std::vector<std::string> headers;  // "Name: value"
  std::string ca_file;
  std::string matcher;                          // PromQL's, for a metrics server
  const std::atomic<bool>* stopping = nullptr;  // gives up at once when this is true
};

// One server, by its URL. Errors name it, without any password.
class Remote {
 public:
  static Result<Remote> open(const std::string& url, RemoteOptions options);

  // With a connection of its own, for another thread.
  Result<Remote> another() const { return open(url_, options_); }

  const std::string& name() const { return name_; }

  // `path` follows the URL's own. Any status is an answer, but those that ask for credentials.
  Result<HttpResponse> get(const std::string& path, Duration timeout = 10s);

  // The same for a long answer, which goes to `take` as it comes. With a form, it is a POST.
  Result<HttpResponse> stream(const std::string& path, std::optional<std::string> form, Duration timeout,
                              std::function<bool(std::string_view)> take);

  bool is_stopping() const { return options_.stopping != nullptr && *options_.stopping; }

  // "URL answered 500: ..."
  Error refusal(const HttpResponse& response) const;

 private:
  Remote() = default;

  std::string url_;
  std::string name_;
  RemoteOptions options_;
  std::shared_ptr<HttpClient> client_;
};

}  // namespace gpuwhy::net
