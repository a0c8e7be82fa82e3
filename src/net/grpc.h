#pragma once

#include <string>
#include <string_view>

#include "net/http_client.h"

namespace gpuwhy::net {

struct GrpcCall {
  std::string unix_socket;
  std::string method;   // "/v1.PodResourcesLister/List"
  std::string message;  // protobuf
  Duration timeout = 10s;
  const std::atomic<bool>* stopping = nullptr;
};

// One request and its one answer, with no TLS and no compression.
Result<std::string> call_grpc(HttpClient& client, const GrpcCall& call);

// The message in an answer, or the server's reason for sending none.
Result<std::string> grpc_message_of(const HttpResponse& response);

}  // namespace gpuwhy::net
