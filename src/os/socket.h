#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "os/clock.h"

namespace gpuwhy::os {

// When to stop waiting for the network.
struct Deadline {
  Duration at;  // by uptime()
  const std::atomic<bool>& stopping;

  bool has_passed() const { return stopping || uptime() >= at; }
};

// An address to connect to, in the system's own form.
struct Endpoint {
  std::string bytes;
};

// The addresses of a name or an IP address.
Result<std::vector<Endpoint>> look_up(const std::string& host, uint16_t port, const Deadline& deadline);

// Of a Unix socket, whose path may have this many bytes.
inline constexpr size_t kLongestSocketPath = 107;
Endpoint endpoint_at_path(const std::string& path);

// A client's connection. A failure has only the reason, and not the address.
class Socket {
 public:
  enum class Kind { Stream, Datagram };

  static Result<std::unique_ptr<Socket>> connect(const Endpoint& endpoint, Kind kind, const Deadline& deadline);
  virtual ~Socket() = default;

  virtual Result<> send_all(std::string_view bytes, const Deadline& deadline) = 0;

  // Waits for at least one byte. 0 once the other side has closed.
  virtual Result<size_t> receive(char* destination, size_t room, const Deadline& deadline) = 0;

  // Fails if, within `patience`, word comes that nothing listens for the datagrams that were sent.
  virtual Result<> wait_for_refusal(Duration patience) = 0;
};

// Closes a socket that a library has opened, such as Asio's native_handle(), in the programs that we start.
void keep_from_children(intptr_t library_socket);

}  // namespace gpuwhy::os
