#include "net/socket_client.h"

#include <netdb.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <memory>
#include <thread>
#include <vector>

#include "base/safe_text.h"
#include "base/text.h"
#include "net/url.h"
#include "os/clock.h"

namespace gpuwhy::net {
namespace {

constexpr auto kBetweenLooks = 20ms;  // at whether to stop
constexpr size_t kLargestAnswer = size_t{64} << 10;

struct Endpoint {
  sockaddr_storage address{};
  socklen_t size = 0;
};

using Endpoints = std::vector<Endpoint>;

struct Deadline {
  Duration at;  // by uptime()
  const std::atomic<bool>& stopping;

  bool has_passed() const { return stopping || os::uptime() >= at; }
};

Result<Endpoints> ask_resolver(const SocketAddress& address, int flags) {
  const addrinfo hints{.ai_flags = flags, .ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (const int error = getaddrinfo(address.host.c_str(), std::to_string(address.port).c_str(), &hints, &first))
    return fail("{} cannot be looked up: {}", address.host, gai_strerror(error));
  Endpoints endpoints;
  for (const addrinfo* each = first; each != nullptr; each = each->ai_next) {
    Endpoint& endpoint = endpoints.emplace_back();
    endpoint.size = each->ai_addrlen;
    std::memcpy(&endpoint.address, each->ai_addr, each->ai_addrlen);
  }
  freeaddrinfo(first);
  return endpoints;
}

Result<Endpoints> endpoints_of(const SocketAddress& address, const Deadline& deadline) {
  if (address.is_unix()) {
    sockaddr_un path{.sun_family = AF_UNIX};
    address.host.copy(path.sun_path, sizeof path.sun_path - 1);
    Endpoint endpoint{.size = sizeof path};
    std::memcpy(&endpoint.address, &path, sizeof path);
    return Endpoints{endpoint};
  }
  if (auto numeric = ask_resolver(address, AI_NUMERICHOST)) return numeric;
  // The resolver cannot be interrupted, so it gets a thread that can be left behind.
  struct Lookup {
    Result<Endpoints> answer;
    std::atomic<bool> done = false;
  };
  const auto lookup = std::make_shared<Lookup>();
  std::thread([lookup, address] {
    lookup->answer = ask_resolver(address, 0);
    lookup->done = true;
  }).detach();
  while (!lookup->done) {
    if (deadline.has_passed()) return fail("{} could not be looked up in time", address.host);
    os::sleep_for(5ms);
  }
  return lookup->answer;
}

Result<> wait_for(const os::UniqueFd& socket, short events, const Deadline& deadline) {
  pollfd watched{socket.get(), events, 0};
  while (!deadline.has_passed()) {
    if (poll(&watched, 1, kBetweenLooks.count()) > 0) return {};
  }
  return fail("it did not answer in time");
}

Result<> pending_error(const os::UniqueFd& socket) {
  int error = 0;
  socklen_t size = sizeof error;
  if (getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &error, &size) == 0) errno = error;
  if (errno != 0) return fail(Error{os::system_error_text()});
  return {};
}

Result<os::UniqueFd> connect_to(const Endpoint& endpoint, int type, const Deadline& deadline) {
  os::UniqueFd made(socket(endpoint.address.ss_family, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!made || (connect(made.get(), reinterpret_cast<const sockaddr*>(&endpoint.address), endpoint.size) != 0 &&
                errno != EINPROGRESS))
    return fail(Error{os::system_error_text()});
  const auto connected = wait_for(made, POLLOUT, deadline).and_then([&] { return pending_error(made); });
  if (!connected) return fail(connected.error());
  return made;
}

// The first of a name's addresses that can be connected to, and on which `try_out` succeeds.
template <typename TryOut>
Result<os::UniqueFd> first_that_works(const SocketAddress& address, int type, const Deadline& deadline,
                                      TryOut try_out) {
  const auto endpoints = endpoints_of(address, deadline);
  if (!endpoints) return fail(endpoints.error());
  Error problem;
  auto left = std::ssize(*endpoints);
  for (const Endpoint& endpoint : *endpoints) {
    const Deadline share{os::uptime() + (deadline.at - os::uptime()) / left--, deadline.stopping};
    auto socket = connect_to(endpoint, type, share);
    const Result<> tried = socket ? try_out(*socket) : fail(socket.error());
    if (tried) return socket;
    problem = tried.error();
  }
  return fail(problem);
}

Result<> send_all(const os::UniqueFd& socket, std::string_view bytes, const Deadline& deadline) {
  while (!bytes.empty()) {
    if (auto ready = wait_for(socket, POLLOUT, deadline); !ready) return ready;
    const ssize_t sent = send(socket.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EAGAIN && errno != EINTR) return fail(Error{os::system_error_text()});
    bytes.remove_prefix(std::max<ssize_t>(sent, 0));
  }
  return {};
}

Result<> send_datagram(const os::UniqueFd& socket, std::string_view datagram, const Deadline& deadline) {
  return send_all(socket, datagram, deadline).and_then([&] {
    // The wait for a refusal also paces a backlog, which would otherwise overrun the receiver's buffer.
    pollfd refusal{socket.get(), 0, 0};
    poll(&refusal, 1, 2);
    return pending_error(socket);
  });
}

}  // namespace

std::string SocketAddress::text() const {
  if (is_unix()) return "unix://" + host;
  return sprint("{}:{}", with_brackets(host), port);
}

Result<SocketAddress> parse_socket_address(std::string_view text, uint16_t usual_port) {
  const auto wrong = fail("'{}' is not HOST, HOST:PORT, [IPV6]:PORT or unix:///PATH", printable(text));
  if (text.starts_with("unix:///")) {
    const std::string path(text.substr(std::string_view("unix://").size()));
    if (path.size() >= sizeof(sockaddr_un::sun_path) || printable(path) != path) return wrong;
    return SocketAddress{path};
  }
  const auto parts = parse_host_and_port(text);
  if (!parts || parts->port.value_or(usual_port) == 0) return wrong;
  return SocketAddress{without_brackets(parts->host), parts->port.value_or(usual_port)};
}

Result<std::string> exchange_once(const SocketAddress& address, std::string_view request, Duration patience,
                                  const std::atomic<bool>& stopping) {
  const Deadline deadline{os::uptime() + patience, stopping};
  const auto socket = first_that_works(address, SOCK_STREAM, deadline, [](const os::UniqueFd&) { return Result<>(); });
  if (!socket) return fail(socket.error());
  if (const auto sent = send_all(*socket, request, deadline); !sent) return fail(sent.error());
  std::string answer(kLargestAnswer, '\0');
  size_t size = 0;
  while (size < answer.size()) {
    if (const auto ready = wait_for(*socket, POLLIN, deadline); !ready) return fail(ready.error());
    const ssize_t got = recv(socket->get(), answer.data() + size, answer.size() - size, 0);
    if (got == 0) break;
    if (got < 0 && errno != EAGAIN && errno != EINTR) return fail(Error{os::system_error_text()});
    size += std::max<ssize_t>(got, 0);
  }
  answer.resize(size);
  return answer;
}

Result<> DatagramSender::send(std::string_view datagram, const std::atomic<bool>& stopping) {
  const Deadline deadline{os::uptime() + 10s, stopping};
  const auto send_on = [&](const os::UniqueFd& socket) { return send_datagram(socket, datagram, deadline); };
  if (socket_ && os::uptime() < look_up_again_at_) {
    auto sent = send_on(socket_);
    if (!sent) socket_.reset();
    return sent;
  }
  socket_.reset();
  look_up_again_at_ = os::uptime() + 5min;
  return first_that_works(address_, SOCK_DGRAM, deadline, send_on).map([&](os::UniqueFd socket) {
    socket_ = std::move(socket);
  });
}

}  // namespace gpuwhy::net
