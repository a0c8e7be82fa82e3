#include "collect/nccl/client.h"

#include <array>

namespace gpuwhy::collect::nccl {
namespace {

constexpr Duration kTimeForLine = 1s;
constexpr Duration kTimeForReport = 15s;  // NCCL waits 5 s for each hop between its ranks, and 5 s more for all
constexpr int kMostConnections = 6;
constexpr size_t kLongestLine = 256;
constexpr size_t kLongestReport = size_t{8} << 20;  // in JSON, some 14,000 places in communicators

class Connection {
 public:
  Connection(std::unique_ptr<os::Socket> socket, const std::atomic<bool>& stopping)
      : socket_(std::move(socket)), stopping_(&stopping) {}

  Result<std::string> line_in_reply_to(std::string_view command) {
    return exchange(command, kTimeForLine,
                    [](const std::string& reply) { return reply.ends_with('\n') || reply.size() > kLongestLine; });
  }

  // Without VERBOSE, the text names no more than 10 ranks.
  Result<std::string> report() {
    return exchange("VERBOSE STATUS\n", kTimeForReport,
                    [](const std::string& reply) { return reply.size() > kLongestReport; });
  }

 private:
  Result<std::string> exchange(std::string_view command, Duration patience, bool (*is_enough)(const std::string&)) {
    const os::Deadline deadline{os::uptime() + patience, *stopping_};
    if (auto sent = socket_->send_all(command, deadline); !sent) return fail(sent.error());
    std::string reply;
    std::array<char, 16384> chunk;
    while (!is_enough(reply)) {
      const auto size = socket_->receive(chunk.data(), chunk.size(), deadline);
      if (!size) return fail(size.error());
      if (*size == 0) break;
      reply.append(chunk.data(), *size);
    }
    return reply;
  }

  std::unique_ptr<os::Socket> socket_;
  const std::atomic<bool>* stopping_;
};

// The kernel may hand a connection to a rank that is stopped, and the next one to another.
Result<std::pair<Connection, std::string>> greet(const os::Endpoint& endpoint, const std::atomic<bool>& stopping) {
  for (int attempt = 1;; ++attempt) {
    auto socket = os::Socket::connect(endpoint, os::Socket::Kind::Stream, {os::uptime() + kTimeForLine, stopping});
    if (!socket) return fail(socket.error());
    Connection connection(std::move(*socket), stopping);
    auto greeting = connection.line_in_reply_to("CLIENT PROTOCOL 2\n");
    if (greeting && !greeting->empty()) return std::pair(std::move(connection), std::move(*greeting));
    if (attempt == kMostConnections || stopping) return fail("it did not answer in time");
  }
}

}  // namespace

Result<Report> Client::report_from(const os::Endpoint& endpoint, const std::atomic<bool>& stopping) {
  auto greeted = greet(endpoint, stopping);
  if (!greeted) return fail(greeted.error());
  auto& [connection, greeting] = *greeted;
  is_another_service_ = !greeting.starts_with("SERVER PROTOCOL ");
  if (is_another_service_) return fail("another service of the job answers on its port");
  if (wants_json_) {
    const auto answer = connection.line_in_reply_to("SET FORMAT json\n");
    if (!answer || answer->empty()) return fail("it did not answer in time");
    wants_json_ = answer->starts_with("OK");
  }
  const auto reply = connection.report();
  if (!reply) return fail(reply.error());
  auto report = reply->size() > kLongestReport ? fail("its reply is longer than {} MiB", kLongestReport >> 20)
                : wants_json_                  ? parse_json_report(*reply)
                                               : parse_text_report(*reply);
  // The text is far shorter.
  if (!report && !reply->empty()) wants_json_ = false;
  return report;
}

Result<std::optional<NcclStatus>> Client::ask(const ProcFs& proc, const std::vector<EntityPtr>& ranks,
                                              const std::atomic<bool>& stopping) {
  if (is_another_service_) return fail("another service of the job answers on its port");
  const auto listener = find_listener(proc, ranks);
  if (!listener) return fail(listener.error());
  if (!*listener) return std::nullopt;
  const auto report = report_from((*listener)->endpoint, stopping);
  if (!report) return fail(report.error());
  if (!is_about(*report, (*listener)->job)) return fail("its reply is about other processes");
  return status_of(*report, (*listener)->job);
}

}  // namespace gpuwhy::collect::nccl
