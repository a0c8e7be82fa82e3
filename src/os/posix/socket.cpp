#include "os/socket.h"

#include <fcntl.h>
#include <netdb.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <cerrno>
#include <thread>

#include "os/posix/descriptor.h"

namespace gpuwhy::os {
namespace {

constexpr auto kBetweenLooks = 20ms;  // at whether to stop

Result<std::vector<Endpoint>> ask_resolver(const std::string& host, uint16_t port, int flags) {
  const addrinfo hints{.ai_flags = flags, .ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (const int error = getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &first))
    return fail("{} cannot be looked up: {}", host, gai_strerror(error));
  std::vector<Endpoint> endpoints;
  for (const addrinfo* each = first; each != nullptr; each = each->ai_next)
    endpoints.push_back({std::string(reinterpret_cast<const char*>(each->ai_addr), each->ai_addrlen)});
  freeaddrinfo(first);
  return endpoints;
}

Result<> wait_for(const UniqueFd& socket, short events, const Deadline& deadline) {
  pollfd watched{socket.get(), events, 0};
  while (!deadline.has_passed()) {
    if (poll(&watched, 1, kBetweenLooks.count()) > 0) return {};
  }
  return fail("it did not answer in time");
}

Result<> pending_error(const UniqueFd& socket) {
  int error = 0;
  socklen_t size = sizeof error;
  if (getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &error, &size) == 0) errno = error;
  if (errno != 0) return fail(Error{system_error_text()});
  return {};
}

class PosixSocket final : public Socket {
 public:
  explicit PosixSocket(UniqueFd socket) : socket_(std::move(socket)) {}

  Result<> send_all(std::string_view bytes, const Deadline& deadline) override {
    while (!bytes.empty()) {
      if (auto ready = wait_for(socket_, POLLOUT, deadline); !ready) return ready;
      const ssize_t sent = send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
      if (sent < 0 && errno != EAGAIN && errno != EINTR) return fail(Error{system_error_text()});
      bytes.remove_prefix(std::max<ssize_t>(sent, 0));
    }
    return {};
  }

  Result<size_t> receive(char* destination, size_t room, const Deadline& deadline) override {
    while (true) {
      if (const auto ready = wait_for(socket_, POLLIN, deadline); !ready) return fail(ready.error());
      const ssize_t got = recv(socket_.get(), destination, room, 0);
      if (got >= 0) return static_cast<size_t>(got);
      if (errno != EAGAIN && errno != EINTR) return fail(Error{system_error_text()});
    }
  }

  Result<> wait_for_refusal(Duration patience) override {
    pollfd refusal{socket_.get(), 0, 0};
    poll(&refusal, 1, static_cast<int>(patience.count() / 1000));
    return pending_error(socket_);
  }

 private:
  UniqueFd socket_;
};

}  // namespace

Result<std::vector<Endpoint>> look_up(const std::string& host, uint16_t port, const Deadline& deadline) {
  if (auto numeric = ask_resolver(host, port, AI_NUMERICHOST)) return numeric;
  // The resolver cannot be interrupted, so it gets a thread that can be left behind.
  struct Lookup {
    Result<std::vector<Endpoint>> answer;
    std::atomic<bool> done = false;
  };
  const auto lookup = std::make_shared<Lookup>();
  std::thread([lookup, host, port] {
    lookup->answer = ask_resolver(host, port, 0);
    lookup->done = true;
  }).detach();
  while (!lookup->done) {
    if (deadline.has_passed()) return fail("{} could not be looked up in time", host);
    sleep_for(5ms);
  }
  return lookup->answer;
}

Endpoint endpoint_at_path(const std::string& path) {
  static_assert(kLongestSocketPath < sizeof(sockaddr_un::sun_path));
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, kLongestSocketPath);
  return {std::string(reinterpret_cast<const char*>(&address), sizeof address)};
}

Result<std::unique_ptr<Socket>> Socket::connect(const Endpoint& endpoint, Kind kind, const Deadline& deadline) {
  sockaddr_storage address{};
  const auto size = static_cast<socklen_t>(endpoint.bytes.copy(reinterpret_cast<char*>(&address), sizeof address));
  const int type = kind == Kind::Stream ? SOCK_STREAM : SOCK_DGRAM;
  UniqueFd made(socket(address.ss_family, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!made || (::connect(made.get(), reinterpret_cast<const sockaddr*>(&address), size) != 0 && errno != EINPROGRESS))
    return fail(Error{system_error_text()});
  const auto connected = wait_for(made, POLLOUT, deadline).and_then([&] { return pending_error(made); });
  if (!connected) return fail(connected.error());
  return std::make_unique<PosixSocket>(std::move(made));
}

void keep_from_children(intptr_t library_socket) { fcntl(static_cast<int>(library_socket), F_SETFD, FD_CLOEXEC); }

}  // namespace gpuwhy::os
