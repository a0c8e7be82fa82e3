#include "collect/servers/server_listener.h"

#include <sys/stat.h>

#include <algorithm>

#include "base/text.h"

namespace gpuwhy::collect {
namespace {

tl::unexpected<Error> refuse(std::string_view why) {
  return fail(Error{sprint("{}. Name its address with --metrics-url", why), Error::Kind::Absent});
}

// By its user alone, a socket is taken as the server's only on a port that the server is sure to bind. The default of
// llama.cpp or Ollama is not sure, since a variable that we cannot see may have changed it.
Result<int> port_of(const TcpTable& table, const ServerAddress& address, const SocketOwner& owner) {
  const bool may_be_wrong = owner.has_only_http && !owner.inodes && address.is_default;
  if (address.port != 0 && !may_be_wrong) return address.port;
  if (!owner.has_only_http) return refuse("its command line does not name its port");
  std::set<int> ports;
  for (const ListeningSocket& socket : table.listeners) {
    if (owner.owns(socket) && !owner.ports_of_children.contains(socket.port)) ports.insert(socket.port);
  }
  if (ports.empty()) return fail("it does not listen yet");
  if (ports.size() == 1) return *ports.begin();
  return refuse(owner.inodes ? "it listens on several ports"
                             : "it belongs to another user, who listens on several ports");
}

}  // namespace

Result<ServerListener> choose_listener(const TcpTable& table, const ServerAddress& address, const SocketOwner& owner,
                                       bool has_ipv6_loopback) {
  const auto port = port_of(table, address, owner);
  if (!port) return fail(port.error());
  const std::vector<ListeningSocket> sockets = table.listeners_on(*port);
  std::vector<ListeningSocket> own = sockets;
  std::erase_if(own, [&](const ListeningSocket& socket) { return !owner.owns(socket); });
  if (own.empty()) return fail("it does not listen on port {}, and may still be loading", *port);
  // One user may have several programs on one port, each at an address of its own.
  if (!owner.inodes && own.size() > 1 && std::ranges::count(own, address.host, &ListeningSocket::host) == 1)
    std::erase_if(own, [&](const ListeningSocket& socket) { return socket.host() != address.host; });
  if (!owner.inodes && own.size() > 1) return refuse(sprint("its user has several sockets on port {}", *port));

  ServerListener listener{own.front(), own.front().host()};
  // Go listens on [::] for both families, also where IPv6 has no loopback address.
  if (listener.socket.is_wildcard() && !has_ipv6_loopback) listener.host = "127.0.0.1";
  // With SO_REUSEPORT, the kernel hands a connection to any of them.
  const bool is_shared = std::ranges::any_of(sockets, [&](const ListeningSocket& other) {
    const bool is_same_family = contains(other.host(), ":") == contains(listener.host, ":");
    return !owner.owns(other) && is_same_family && (other.is_wildcard() || other.host() == listener.host);
  });
  if (is_shared) return refuse(sprint("another program listens on port {} too", *port));
  return listener;
}

Result<std::string> find_unix_listener(const ProcFs& proc, int pid, const std::string& path, const SocketOwner& owner) {
  if (!owner.inodes)
    return fail(Error{"it belongs to another user, and listens on a Unix socket", Error::Kind::Absent});
  const std::set<int64_t> listeners = unix_listeners_at(proc.path(pid, "net"), path);
  std::string file = path_seen_by(proc, pid, path);
  // The file may since have been replaced, by another program's socket or by a link to one.
  struct stat status{};
  const bool is_its_own = listeners.size() == 1 && owner.inodes->contains(*listeners.begin()) &&
                          lstat(file.c_str(), &status) == 0 && S_ISSOCK(status.st_mode) && status.st_uid == owner.uid;
  if (!is_its_own) return fail("it does not listen on its Unix socket, and may still be loading");
  return file;
}

std::string path_seen_by(const ProcFs& proc, int pid, std::string_view path) {
  return proc.path(pid, sprint("{}{}", path.starts_with('/') ? "root" : "cwd/", path));
}

}  // namespace gpuwhy::collect
