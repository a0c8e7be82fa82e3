#pragma once

#include <functional>
#include <memory>
#include <string>

#include <atomic>
#include <optional>
#include <vector>
#include "base/result.h"
#include "base/time.h"

namespace gpuwhy::net {

struct HttpRequest {
  std::string url;
  Duration timeout = 10s;
  std::vector<std::string> headers;  // "Name: value"
  std::optional<std::string> body;   // makes it a POST
  std::string user;                  // with the next, for basic authentication
  std::string password;
  std::string ca_file;  // trusted in place of the system's certificates
  bool verify_tls = true;
  bool use_proxy = true;                        // the one that the environment names
  std::string unix_socket;                      // to connect to in place of the URL's host
  bool plain_http2 = false;                     // as gRPC needs
  const std::atomic<bool>* stopping = nullptr;  // gives up at once when this is true
  std::string certificate_file;                 // with the next, the client's own, in PEM
  std::string key_file;
  bool ends_with_the_process = false;               // gives up once the user asks to stop
  std::function<bool(std::string_view)> take_body;  // gets it as it comes, in place of the response; false gives up
};

struct HttpResponse {
  long status = 0;
  std::string body;
  std::vector<std::string> headers;  // "Name: value", trailers included
};

// The value of the first header of that name, which is given in lower case. Empty if there is none.
std::string header_of(const HttpResponse& response, std::string_view name);

// HTTP and HTTPS through the system's libcurl. That is loaded here, on first use, so that start-up stays fast, the
// binary runs without it, and the distribution patches TLS.
class HttpClient {
 public:
  static Result<std::unique_ptr<HttpClient>> open();

  HttpClient();
  HttpClient(const HttpClient&) = delete;
  HttpClient& operator=(const HttpClient&) = delete;
  ~HttpClient();

  // Redirects are not followed, and the connection is kept for the next call. One thread at a time may use a client.
  Result<HttpResponse> send(const HttpRequest& request);

  // The body of a 200 answer.
  Result<std::string> get(const std::string& url, Duration timeout);

 private:
  struct Curl;
  std::unique_ptr<Curl> curl_;
};

}  // namespace gpuwhy::net
