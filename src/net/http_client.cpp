#include "net/http_client.h"

#include <curl/curl.h>
#include <mutex>
#include "base/text.h"
#include "net/url.h"
#include "os/clock.h"
#include "os/shared_library.h"
#include "os/signals.h"

namespace gpuwhy::net {
namespace {

constexpr size_t kLargestBody = size_t{16} << 20;
constexpr int kMillisecondsBetweenLooks = 20;  // at whether to stop

// Not to wait for a name lookup that was given up. A libcurl before 7.87 ignores it.
#if LIBCURL_VERSION_NUM >= 0x075700
constexpr CURLoption kQuickExit = CURLOPT_QUICK_EXIT;
#else
constexpr auto kQuickExit = static_cast<CURLoption>(322);
#endif

size_t append_to_body(char* data, size_t size, size_t count, void* destination) {
  auto& body = *static_cast<std::string*>(destination);
  if (body.size() + size * count > kLargestBody) return 0;
  body.append(data, size * count);
  return size * count;
}

size_t stream_body(char* data, size_t size, size_t count, void* request) {
  return static_cast<const HttpRequest*>(request)->take_body({data, size * count}) ? size * count : 0;
}

size_t append_header(char* data, size_t size, size_t count, void* destination) {
  constexpr size_t kMostHeaders = 1000;
  auto& headers = *static_cast<std::vector<std::string>*>(destination);
  const std::string_view line = trim({data, size * count});
  if (!line.empty() && headers.size() < kMostHeaders) headers.emplace_back(line);
  return size * count;
}

}  // namespace

struct HttpClient::Curl {
  CURL* (*init)() = nullptr;
  CURLcode (*set)(CURL*, CURLoption, ...) = nullptr;

  CURLcode (*query)(CURL*, CURLINFO, ...) = nullptr;
  const char* (*describe)(CURLcode) = nullptr;
  void (*cleanup)(CURL*) = nullptr;
  void (*reset)(CURL*) = nullptr;
  curl_slist* (*append)(curl_slist*, const char*) = nullptr;
  void (*free_list)(curl_slist*) = nullptr;
  CURLM* (*multi_init)() = nullptr;
  CURLMcode (*multi_add)(CURLM*, CURL*) = nullptr;
  CURLMcode (*multi_perform)(CURLM*, int*) = nullptr;
  CURLMcode (*multi_wait)(CURLM*, curl_waitfd*, unsigned, int, int*) = nullptr;
  CURLMsg* (*multi_message)(CURLM*, int*) = nullptr;
  CURLMcode (*multi_remove)(CURLM*, CURL*) = nullptr;
  CURLMcode (*multi_cleanup)(CURLM*) = nullptr;
  CURL* handle = nullptr;
  CURLM* multi = nullptr;  // which keeps the connection

  // As curl_easy_perform, which would take up to a second to notice `stopping`.
  CURLcode perform(const HttpRequest& request) const {
    const auto is_to_stop = [&] {
      return (request.stopping != nullptr && *request.stopping) ||
             (request.ends_with_the_process && os::stop_requested());
    };
    int running = multi_add(multi, handle) == CURLM_OK ? 1 : 0;
    while (running > 0 && !is_to_stop() && multi_perform(multi, &running) == CURLM_OK) {
      int ready = 0;
      if (running > 0) multi_wait(multi, nullptr, 0, kMillisecondsBetweenLooks, &ready);
      // With no socket yet, it does not wait at all.
      if (running > 0 && ready == 0) os::sleep_for(1ms);
    }
    int left = 0;
    const CURLMsg* message = multi_message(multi, &left);
    const CURLcode result =
        message != nullptr && message->msg == CURLMSG_DONE ? message->data.result : CURLE_ABORTED_BY_CALLBACK;
    multi_remove(multi, handle);
    return result;
  }
};

HttpClient::HttpClient() : curl_(std::make_unique<Curl>()) {}

HttpClient::~HttpClient() {
  if (curl_->handle != nullptr) curl_->cleanup(curl_->handle);
  if (curl_->multi != nullptr) curl_->multi_cleanup(curl_->multi);
}

Result<std::unique_ptr<HttpClient>> HttpClient::open() {
  static std::mutex first_use;  // an older libcurl sets itself up with no lock
  const std::scoped_lock lock(first_use);
  auto library = os::SharedLibrary::load("libcurl.so.4");
  if (!library) library = os::SharedLibrary::load("libcurl-gnutls.so.4");
  auto client = std::make_unique<HttpClient>();
  Curl& curl = *client->curl_;
  const bool loaded =
      library && library->resolve("curl_easy_init", curl.init) && library->resolve("curl_easy_setopt", curl.set) &&
      library->resolve("curl_multi_init", curl.multi_init) &&
      library->resolve("curl_multi_add_handle", curl.multi_add) &&
      library->resolve("curl_multi_perform", curl.multi_perform) &&
      library->resolve("curl_multi_wait", curl.multi_wait) &&
      library->resolve("curl_multi_info_read", curl.multi_message) &&
      library->resolve("curl_multi_remove_handle", curl.multi_remove) &&
      library->resolve("curl_multi_cleanup", curl.multi_cleanup) && library->resolve("curl_easy_getinfo", curl.query) &&
      library->resolve("curl_easy_strerror", curl.describe) && library->resolve("curl_easy_cleanup", curl.cleanup) &&
      library->resolve("curl_easy_reset", curl.reset) && library->resolve("curl_slist_append", curl.append) &&
      library->resolve("curl_slist_free_all", curl.free_list);
  if (loaded) curl.handle = curl.init();
  if (curl.handle != nullptr) curl.multi = curl.multi_init();
  if (curl.multi == nullptr) return fail("reading a URL needs libcurl.so.4; install curl");
  return client;
}

std::string header_of(const HttpResponse& response, std::string_view name) {
  for (const std::string_view line : response.headers) {
    const size_t colon = line.find(':');
    if (colon != std::string_view::npos && lowercase(line.substr(0, colon)) == name)
      return std::string(trim(line.substr(colon + 1)));
  }
  return "";
}

Result<HttpResponse> HttpClient::send(const HttpRequest& request) {
  if (!is_http_url(request.url)) return fail("it is not an http:// or https:// URL");
  const Curl& curl = *curl_;
  const auto set = [&](CURLoption option, auto value) { curl.set(curl.handle, option, value); };
  HttpResponse response;
  curl.reset(curl.handle);
  set(CURLOPT_URL, request.url.c_str());
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_TIMEOUT_MS, static_cast<long>(request.timeout.count() / 1000));
  set(CURLOPT_WRITEFUNCTION, &append_to_body);
  set(CURLOPT_WRITEDATA, &response.body);
  if (request.take_body) {
    set(CURLOPT_WRITEFUNCTION, &stream_body);
    set(CURLOPT_WRITEDATA, &request);
  }
  set(CURLOPT_HEADERFUNCTION, &append_header);
  set(CURLOPT_HEADERDATA, &response.headers);
  set(kQuickExit, 1L);
  curl_slist* headers = nullptr;
  for (const std::string& header : request.headers) headers = curl.append(headers, header.c_str());
  set(CURLOPT_HTTPHEADER, headers);
  if (request.body) {
    set(CURLOPT_POSTFIELDSIZE, static_cast<long>(request.body->size()));
    set(CURLOPT_POSTFIELDS, request.body->data());
  }
  if (!request.user.empty()) {
    set(CURLOPT_USERNAME, request.user.c_str());
    set(CURLOPT_PASSWORD, request.password.c_str());
  }
  if (!request.ca_file.empty()) set(CURLOPT_CAINFO, request.ca_file.c_str());
  if (!request.certificate_file.empty()) set(CURLOPT_SSLCERT, request.certificate_file.c_str());
  if (!request.key_file.empty()) set(CURLOPT_SSLKEY, request.key_file.c_str());
  if (!request.verify_tls) {
    set(CURLOPT_SSL_VERIFYPEER, 0L);
    set(CURLOPT_SSL_VERIFYHOST, 0L);
  }
  if (!request.use_proxy || !request.unix_socket.empty()) set(CURLOPT_PROXY, "");
  if (!request.unix_socket.empty()) set(CURLOPT_UNIX_SOCKET_PATH, request.unix_socket.c_str());
  if (request.plain_http2) {
    set(CURLOPT_HTTP_VERSION, static_cast<long>(CURL_HTTP_VERSION_2_PRIOR_KNOWLEDGE));
    // Some releases of libcurl fail when they use such a connection again.
    set(CURLOPT_FRESH_CONNECT, 1L);
    set(CURLOPT_FORBID_REUSE, 1L);
  }
  const CURLcode result = curl.perform(request);
  curl.free_list(headers);
  if (result == CURLE_WRITE_ERROR)
    return fail(Error{request.take_body ? "the answer cannot be read" : "the answer is larger than 16 MiB"});
  if (result != CURLE_OK) return fail(Error{curl.describe(result)});
  curl.query(curl.handle, CURLINFO_RESPONSE_CODE, &response.status);
  return response;
}

Result<std::string> HttpClient::get(const std::string& url, Duration timeout) {
  auto response = send({url, timeout});
  if (!response) return fail(response.error());
  if (response->status != 200) return fail("the server answered {}", response->status);
  return std::move(response->body);
}

}  // namespace gpuwhy::net
