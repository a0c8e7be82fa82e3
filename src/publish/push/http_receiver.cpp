#include "publish/push/http_receiver.h"

#include <algorithm>

#include "base/safe_text.h"
#include "base/text.h"
#include "net/url.h"
#include "os/file.h"

namespace gpuwhy::publish::push {
namespace {

// A line end in a value would start another header.
bool is_header(std::string_view header) {
  const std::string_view name = header.substr(0, header.find(':'));
  const auto fits = [](char c) { return is_letter(c) || is_digit(c) || contains("!#$%&'*+-.^_`|~", {&c, 1}); };
  return !name.empty() && name != header && std::ranges::all_of(name, fits) && printable(header) == header;
}

}  // namespace

Result<HttpReceiver> HttpReceiver::open(net::HttpRequest request, std::string_view version) {
  const auto url = net::parse_url(request.url);
  if (!url || !net::is_http_url(request.url) || printable(request.url) != request.url)
    return fail("the address is not an http:// or https:// URL");
  HttpReceiver receiver;
  receiver.name_ = url->host_and_port();
  if (!std::ranges::all_of(request.headers, is_header))
    return fail("a header has a malformed name, or a control character in its value");
  for (const std::string* file : {&request.ca_file, &request.certificate_file, &request.key_file}) {
    if (file->empty()) continue;
    if (const auto readable = os::check_readable(*file); !readable)
      return fail("cannot read {}: {}", *file, readable.error().message);
  }
  const auto is_agent = [](const std::string& header) { return lowercase(header).starts_with("user-agent:"); };
  if (std::ranges::none_of(request.headers, is_agent))
    request.headers.push_back(sprint("User-Agent: gpuwhy/{}", version));
  request.headers.emplace_back("Content-Type: application/x-protobuf");
  request.headers.emplace_back("Expect:");  // or libcurl would ask before it sends a large body
  auto client = net::HttpClient::open();
  if (!client) return fail(client.error());
  receiver.request_ = std::move(request);
  receiver.client_ = std::move(*client);
  return receiver;
}

Result<net::HttpResponse> HttpReceiver::post(const std::string& body, const std::atomic<bool>& stopping) const {
  net::HttpRequest request = request_;
  request.body = body;
  request.stopping = &stopping;
  return client_->send(request);
}

}  // namespace gpuwhy::publish::push
