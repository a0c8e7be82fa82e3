#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "base/time.h"
#include "os/socket.h"

// Clients of protocols that are not HTTP. Each gives up at once when `stopping` is true.
namespace gpuwhy::net {

struct SocketAddress {
  std::string host;  // a name, an IP address, or with no port the path of a Unix socket
  uint16_t port = 0;

  bool is_unix() const { return port == 0; }
  std::string text() const;
};

// "HOST", "HOST:PORT", "[IPV6]", "[IPV6]:PORT" or "unix:///PATH".
Result<SocketAddress> parse_socket_address(std::string_view text, uint16_t usual_port);

// Connects, sends `request`, and returns all that comes back until the other side closes, up to 64 KiB.
Result<std::string> exchange_once(const SocketAddress& address, std::string_view request, Duration patience,
                                  const std::atomic<bool>& stopping);

class DatagramSender {
 public:
  explicit DatagramSender(SocketAddress address) : address_(std::move(address)) {}

  // Fails if nothing listens there, which is certain only on this machine: a refusal from further away may come late,
  // or not at all.
  Result<> send(std::string_view datagram, const std::atomic<bool>& stopping);

 private:
  SocketAddress address_;
  std::unique_ptr<os::Socket> socket_;
  Duration look_up_again_at_{};  // by uptime(), since nothing tells a sender that a name has moved
};

}  // namespace gpuwhy::net
