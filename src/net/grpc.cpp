#include "net/grpc.h"

#include "base/safe_text.h"
#include "base/text.h"

namespace gpuwhy::net {
namespace {

// A flag for compression, then the length in four bytes, the highest first.
constexpr size_t kPrefixSize = 5;

std::string framed(std::string_view message) {
  std::string frame(1, '\0');
  for (const int shift : {24, 16, 8, 0}) frame += static_cast<char>(message.size() >> shift);
  return frame.append(message);
}

}  // namespace

Result<std::string> grpc_message_of(const HttpResponse& response) {
  if (response.status != 200) return fail("the server answered {}", response.status);
  // Some releases of libcurl drop trailers, so a whole message with no status counts.
  if (const std::string status = header_of(response, "grpc-status"); !status.empty() && status != "0") {
    const std::string reason = replaced(shortened(header_of(response, "grpc-message"), 200), "%20", " ");
    return fail("it answered with gRPC status {}{}{}", shortened(status, 8), reason.empty() ? "" : ": ", reason);
  }
  const std::string& body = response.body;
  if (body.size() < kPrefixSize) return fail("the answer holds no gRPC message");
  size_t size = 0;
  for (size_t i = 1; i < kPrefixSize; ++i) size = size << 8 | static_cast<unsigned char>(body[i]);
  if (body[0] != 0 || size != body.size() - kPrefixSize) return fail("the answer is not one whole, plain gRPC message");
  return body.substr(kPrefixSize);
}

Result<std::string> call_grpc(HttpClient& client, const GrpcCall& call) {
  return client
      .send({.url = "http://localhost" + call.method,
             .timeout = call.timeout,
             .headers = {"content-type: application/grpc", "te: trailers"},
             .body = framed(call.message),
             .unix_socket = call.unix_socket,
             .plain_http2 = true,
             .stopping = call.stopping})
      .and_then(grpc_message_of);
}

}  // namespace gpuwhy::net
