#include "os/datagram_server.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "os/posix/descriptor.h"
#include "os/socket.h"

namespace gpuwhy::os {
namespace {

constexpr size_t kLongestDatagram = 4096;

class PosixDatagramServer final : public DatagramServer {
 public:
  explicit PosixDatagramServer(UniqueFd socket) : socket_(std::move(socket)) {}

  std::optional<std::string> receive(Duration patience) override {
    pollfd watched{socket_.get(), POLLIN, 0};
    if (poll(&watched, 1, static_cast<int>(patience.count() / 1000)) <= 0) return std::nullopt;
    std::string bytes(kLongestDatagram, '\0');
    sender_size_ = sizeof sender_;
    const ssize_t got =
        recvfrom(socket_.get(), bytes.data(), bytes.size(), 0, reinterpret_cast<sockaddr*>(&sender_), &sender_size_);
    if (got < 0) return std::nullopt;
    bytes.resize(static_cast<size_t>(got));
    return bytes;
  }

  void reply(std::string_view bytes) override {
    sendto(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL, reinterpret_cast<const sockaddr*>(&sender_),
           sender_size_);
  }

 private:
  UniqueFd socket_;
  sockaddr_un sender_{};
  socklen_t sender_size_ = 0;
};

}  // namespace

Result<std::unique_ptr<DatagramServer>> DatagramServer::listen(const std::string& path) {
  UniqueFd own(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const Endpoint address = endpoint_at_path(path);
  if (!own || bind(own.get(), reinterpret_cast<const sockaddr*>(address.bytes.data()),
                   static_cast<socklen_t>(address.bytes.size())) != 0)
    return fail(Error{system_error_text()});
  return std::make_unique<PosixDatagramServer>(std::move(own));
}

}  // namespace gpuwhy::os
